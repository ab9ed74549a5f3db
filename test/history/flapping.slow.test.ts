import { expect, test } from "vitest";
import { Scene } from "../../sandbox/scene.ts";
import { failure } from "../../sandbox/stand-ins/kubernetes.ts";
import { DAY, HOUR } from "../../shared/util/time.ts";
import { ACTIONS_ON, stackWith } from "../support/stack.ts";

const titles = (alerts) => alerts.map(({ title }) => title);
const OPENED_AND_CLOSED = [
  "Storage news: part of a cluster or cloud could not be read",
  "Storage news: an earlier read problem is over",
];

test("a neighbour that is down every other day is a gap, and never makes a leak deletable again", async () => {
  const stack = await stackWith((s) => [s.bound("shop/a"), s.orphan("shop/b")], ACTIONS_ON);
  const lab = await stack.sandbox.show(new Scene("lab"));
  await stack.audit();
  const alerts = [];
  for (const down of [true, true, false, true, false]) {
    lab.intercept = down ? () => failure(401, `Unauthorized, request ${alerts.length}`) : undefined;
    stack.skip(DAY);
    alerts.push(...(await stack.audit()));
  }

  expect(titles(alerts)).toEqual([...OPENED_AND_CLOSED, ...OPENED_AND_CLOSED]);
});

test("an unaudited cluster's disk that changes node is no news", async () => {
  const stack = await stackWith((s) => s.orphan("theirs/db", { attachedTo: "i-1" }));
  await stack.audit();
  stack.ec2.volumes.get(stack.made.VolumeId).Attachments[0].InstanceId = "i-2";

  expect(await stack.audit()).toEqual([]);
});

test.each(["/nodes", "/persistentvolumes", "/persistentvolumeclaims", "/pods", "/namespaces"])(
  "%s that cannot be read for one audit is that gap, and nothing else",
  async (collection) => {
    const stack = await stackWith((s) => {
      s.orphan("theirs/db", { attachedTo: "i-1" });
      s.bound("shop/left");
      s.bound("shop/stuck", { claim: { deletionTimestamp: s.at, finalizers: ["a.example/held"] } });
      s.add("storage.k8s.io/v1", "VolumeAttachment", "csi-1", {
        spec: { nodeName: "node-9", source: { persistentVolumeName: s.released("shop/old").name } },
        status: { attached: true },
      });
    }, ACTIONS_ON);
    await stack.audit();
    stack.cluster.intercept = (call, proceed) => (call.collection === collection ? failure(403, "no") : proceed());
    const alerts = await stack.audit();
    stack.cluster.intercept = undefined;
    alerts.push(...(await stack.audit()));

    expect(titles(alerts)).toEqual(OPENED_AND_CLOSED);
  },
);

test("a nightly backup is no news, and a delete waits for it", async () => {
  const stack = await stackWith((s) => s.bound("shop/a"), ACTIONS_ON);
  const [{ findings }] = await stack.audit();
  const { SnapshotId } = await stack.add((s) => s.snapshot({}, { VolumeId: stack.made.id, State: "pending" }));
  expect(await stack.audit()).toEqual([]);

  await stack.approve(findings[0].links.review);
  stack.aws.intercept = (call, proceed) => {
    if (call.action === "DescribeSnapshots") stack.skip(10_000);
    return proceed();
  };
  expect(await stack.act()).toEqual([]);
  expect(stack.changes()).toEqual([]);
  stack.ec2.snapshots.get(SnapshotId).State = "completed";
  stack.skip(HOUR);
  expect(titles(await stack.act())).toEqual(["Deleted shop/a in prod"]);
});

test("a leak that only changes, or is ignored, is not told as resolved", async () => {
  const stack = await stackWith((s) => [s.bound("shop/a", { policy: "Retain" }), s.bound("ci/b"), s.bound("shop/c")]);
  await stack.audit();
  stack.cluster.state.remove(stack.made[0].claim);
  Object.assign(stack.cluster.state.claim("shop/c").metadata, { deletionTimestamp: new Date(Date.now()) });
  await stack.sandbox.configure({ audit: { minAge: "1h", ignore: { namespaces: ["ci"] } } });

  expect(await stack.audit()).toEqual([]);
  expect((await stack.store.scopes.all())[0].totals.leak).toEqual({ count: 2, monthlyCost: 16 });
});

test("a Slack answer that is lost brings one repeat, which says so, and no more", async () => {
  const stack = await stackWith((s) => s.bound("shop/a"));
  stack.slack.intercept = (_call, proceed) => proceed().then(() => "reset");
  await stack.audit();
  for (let minutes = 0; minutes < 5; minutes++) await stack.act();

  expect(stack.slack.received.map(({ text }) => text)).toEqual([
    "First storage audit: 1 storage leak costing $8.00 a month",
    "First storage audit: 1 storage leak costing $8.00 a month (may be a repeat)",
  ]);
});

test("a Slack that cannot be reached at all loses nothing, however long that lasts", async () => {
  const stack = await stackWith((s) => s.bound("shop/a"));
  await stack.slack.stop();
  await stack.audit();
  for (let minutes = 0; minutes < 3; minutes++) await stack.act();
  await stack.slack.start(Number(new URL(stack.slack.url).port));
  await stack.act();

  expect(stack.slack.received).toHaveLength(1);
});
