import { expect, test } from "vitest";
import { SCOPE } from "../../sandbox/sandbox.ts";
import { json } from "../../sandbox/stand-ins/server.ts";
import { DAY, formatDay, MINUTE } from "../../shared/util/time.ts";
import { ACTIONS_ON, actionsOn, stackWith } from "../support/stack.ts";

async function approved(config, arrange = (s) => s.bound("shop/a")) {
  const stack = await stackWith(arrange, config);
  const [{ findings }] = await stack.audit();
  const pages = [];
  for (const { links } of findings) pages.push(await stack.approve(links.review));
  const [action] = await stack.store.actions.due(Number.MAX_SAFE_INTEGER);
  return { ...stack, findings, page: pages[0], id: action.id };
}

test("nothing happens during the hold, and then the delete is carried out and announced once", async () => {
  const stack = await approved(actionsOn({ hold: "10m" }));
  expect(await stack.act()).toEqual([]);
  expect(stack.changes()).toEqual([]);

  stack.skip(10 * MINUTE);
  const [notice, ...others] = [...(await stack.act()), ...(await stack.act())];
  expect(notice.title).toBe("Deleted shop/a in prod");
  expect(others).toEqual([]);
  expect(notice.lines).toContain(
    "That saves $8.00 a month, minus up to $5.00 a month for the snapshot while it is kept.",
  );
  expect((await stack.browser().open(notice.link)).forms.map(({ label }) => label)).toEqual(["Approve: restore"]);
});

test("a cancel during the hold ends it with nothing changed", async () => {
  const stack = await approved(actionsOn({ hold: "10m" }));
  expect((await stack.page.submit("Cancel")).text).toContain("Nothing was changed");

  stack.skip(10 * MINUTE);
  expect((await stack.act())[0].title).toBe("Cancelled: delete shop/a in prod");
  expect(stack.changes()).toEqual([]);
});

test("a cancel half-way says what was changed and how to put it back", async () => {
  const stack = await approved(ACTIONS_ON);
  stack.aws.intercept = async (call, proceed) => {
    if (call.changes) await stack.page.submit("Cancel");
    return proceed();
  };
  const [{ lines }] = await stack.act();

  expect(lines.join(" ")).toMatch(/Already changed: .*Deleted PVC shop\/a.*choose Restore/);
  expect(stack.ec2.volumes.has(stack.made.id)).toBe(true);
});

test.each([
  ["The approval expired", (stack) => stack.skip(7 * DAY)],
  ["Actions have been turned off", (stack) => stack.sandbox.configure({})],
  [
    "does not match what was approved",
    (stack) => stack.store.actions.edit(stack.id, ({ plan }) => Object.assign(plan.target.disk, { id: "vol-other" })),
  ],
  [
    "does not match what was approved",
    (stack) => stack.store.actions.edit(stack.id, ({ approval }) => Object.assign(approval, { startsAt: 0 })),
  ],
  [
    "not validly signed",
    (stack) =>
      stack.store.actions.edit(stack.id, ({ approval }) =>
        Object.assign(approval, { token: stack.findings[0].links.review.split("/l/")[1] }),
      ),
  ],
  ["no longer finds this leak", (stack) => stack.add((s) => s.workload("CronJob", "shop/nightly", ["a"]))],
  ["Velero Restore velero/all is running", (stack) => stack.add((s) => s.add("velero.io/v1", "Restore", "velero/all"))],
  ["larger than actions.dailyGiB", (stack) => stack.sandbox.configure(actionsOn({ dailyGiB: 99 }))],
])("it stops, changing nothing: %s", async (reason, meanwhile) => {
  const stack = await approved(ACTIONS_ON);
  await meanwhile(stack);
  const [{ title, lines, urgent }] = await stack.act();

  expect(title).toBe("Needs a person: delete shop/a in prod stopped");
  expect(urgent).toBe(true);
  expect(stack.changes()).toEqual([]);
  expect(lines.join(" ")).toMatch(new RegExp(`${reason}.*Nothing was changed`));
});

test("a record that skips to the last step still deletes nothing", async () => {
  const stack = await approved(ACTIONS_ON, (s) => s.orphan("shop/a"));
  await stack.store.actions.edit(stack.id, (action) =>
    Object.assign(action, { state: "running", step: "delete-disk" }),
  );
  expect((await stack.act())[0].urgent).toBe(true);
  expect(stack.changes()).toEqual([]);
});

test("one action has a PV at a time, but keep can always get in the way", async () => {
  const stack = await approved(actionsOn({ hold: "10m" }));
  stack.skip(7 * DAY - 20 * MINUTE);
  const [
    {
      findings: [{ links }],
    },
  ] = await stack.audit();
  const second = await stack.browser().open(links.review, { method: "POST" });
  expect(second.status).toBe(409);
  expect(second.text).toContain("Another action is under way");

  await stack.approve(links.keep);
  expect((await stack.act()).map(({ title }) => title).sort()).toEqual([
    "Cancelled: delete shop/a in prod",
    "Kept shop/a in prod",
  ]);
});

test.each([{ dailyDeletes: 2 }, { dailyGiB: 250 }])("a cap of %j makes the rest wait for tomorrow", async (cap) => {
  const stack = await approved(actionsOn(cap), (s) => ["a", "b", "c"].map((name) => s.orphan(`shop/${name}`)));
  expect((await stack.act()).length).toBe(2);
  expect(stack.ec2.snapshots.size).toBe(2);
  stack.skip(DAY);
  expect((await stack.act()).length).toBe(1);
  expect(stack.ec2.volumes.size).toBe(1);
});

test("the pause switch holds an action between any two steps, until it is lifted", async () => {
  const stack = await approved(ACTIONS_ON);
  const browser = await stack.signIn();
  stack.cluster.intercept = async (call, proceed) => {
    if (call.changes) await (await browser.open("/")).submit("Pause all");
    return proceed();
  };
  await stack.act();
  stack.cluster.intercept = undefined;
  stack.skip(DAY);
  expect(await stack.act()).toEqual([]);
  expect(stack.changes().length).toBe(1);

  await (await browser.open("/")).submit("Resume");
  expect((await stack.act())[0].title).toBe("Deleted shop/a in prod");
  expect((await browser.open("/trail")).text).toMatch(
    /Resumed actions a tester.*Paused all actions a tester.*Delete shop\/a in prod Done/,
  );
});

test("two act functions at once make one snapshot and one announcement", async () => {
  const stack = await approved(ACTIONS_ON);
  await Promise.all([stack.sandbox.invoke("act", {}), stack.sandbox.invoke("act", {})]);
  expect(stack.ec2.snapshots.size).toBe(1);
  expect((await stack.act()).length).toBe(1);
});

test("a safety snapshot expires after a warning, no other is touched, and savings are net of it", async () => {
  const stack = await approved(ACTIONS_ON, (s) => s.snapshot({ Name: "backup" }, { VolumeId: s.bound("shop/a").id }));
  const savings = async () => (await stack.audit()) && (await stack.store.scopes.get(SCOPE)).savings;
  await stack.act();
  expect(await savings()).toMatchObject({ monthly: 3, snapshotsMonthly: 5 });

  // Even when act has been down past the date, the warning comes first.
  stack.skip(40 * DAY);
  expect((await stack.act())[0].title).toMatch(/^The safety snapshot of shop\/a in prod expires on/);
  expect(stack.ec2.snapshots.size).toBe(2);
  stack.skip(2 * DAY);
  await stack.act();
  expect(stack.ec2.snapshots.size).toBe(2);
  stack.skip(DAY);
  await stack.act();
  expect([...stack.ec2.snapshots.keys()]).toEqual([stack.made.SnapshotId]);
  expect(await savings()).toMatchObject({ monthly: 8, snapshotsMonthly: 0, soFar: 4.24 });
});

test.each([
  ["before its warning", 10],
  ["after its warning", 28],
])("a snapshot is kept for the longer period when snapshotRetention is raised %s", async (_, raisedOnDay) => {
  const stack = await approved(ACTIONS_ON);
  await stack.act();
  const { endedAt } = await stack.store.actions.load(stack.id);
  const actOnDay = (days) => {
    stack.skip(endedAt + days * DAY + 1000 - Date.now());
    return stack.act();
  };
  await actOnDay(raisedOnDay);
  await stack.sandbox.configure(actionsOn({ snapshotRetention: "90d" }));
  const newDate = formatDay(endedAt + 90 * DAY);

  expect((await (await stack.signIn()).open(`/actions/${stack.id}`)).text).toContain(`kept until ${newDate}`);
  for (const days of [31, 60, 86]) expect(await actOnDay(days)).toEqual([]);
  expect(await actOnDay(87)).toMatchObject([{ title: expect.stringContaining(`expires on ${newDate}`) }]);
  expect(stack.ec2.snapshots.size).toBe(1);
  await actOnDay(90.1);
  expect(stack.ec2.snapshots.size).toBe(0);
});

test("lowering snapshotRetention does not bring forward a date that people were given", async () => {
  const stack = await approved(ACTIONS_ON);
  await stack.act();
  await stack.sandbox.configure(actionsOn({ snapshotRetention: "2d" }));
  for (const days of [3, 3, 21, 2]) {
    stack.skip(days * DAY);
    await stack.act();
  }

  expect(stack.ec2.snapshots.size).toBe(1);
});

test("a cancel that the table refuses says that the approval still stands", async () => {
  const stack = await approved(actionsOn({ hold: "1h" }));
  const page = await (await stack.signIn()).open(`/actions/${stack.id}`);
  const denial = { __type: "com.amazon.coral.service#AccessDeniedException", message: "denied" };
  stack.aws.intercept = (call, proceed) => (call.action === "PutItem" ? json(400, denial) : proceed());

  expect((await page.submit("Cancel")).text).toMatch(/The action was not cancelled.*the approval still stands/);
});

test.each([
  ["is marked keep", (stack) => [...stack.ec2.snapshots.values()][0].Tags.push({ Key: "pv-auditor/keep", Value: "" })],
  [
    "is being restored",
    async (stack) => {
      await (await (await stack.signIn()).open(`/actions/${stack.id}`)).submit("Approve: restore");
      const [restore] = await stack.store.actions.due(Date.now());
      await stack.store.actions.edit(restore.id, (action) => Object.assign(action, { dueAt: Date.now() + 10 * DAY }));
    },
  ],
])("a safety snapshot that %s does not expire", async (_, meanwhile) => {
  const stack = await approved(ACTIONS_ON);
  for (const days of [0, 27]) {
    stack.skip(days * DAY);
    await stack.act();
  }
  await meanwhile(stack);
  stack.skip(4 * DAY);
  await stack.act();
  expect(stack.ec2.snapshots.size).toBe(1);
});

test("the snapshot of a delete that did not finish is kept, and told of, once something else has removed the disk", async () => {
  const stack = await approved(ACTIONS_ON);
  const [disk] = [...stack.ec2.volumes.values()].filter(({ State }) => State === "available");
  stack.aws.intercept = (call, proceed) => {
    if (call.action === "CreateSnapshot" && call.changes) disk.Size++;
    return proceed();
  };
  expect(await stack.act()).toMatchObject([{ action: { stop: "disk-resized" } }]);
  expect(stack.ec2.volumes.has(disk.VolumeId)).toBe(true);

  stack.ec2.volumes.delete(disk.VolumeId);
  stack.skip(40 * DAY);
  expect((await stack.act())[0].lines[0]).toContain("the delete did not finish, and its disk is gone");
  expect(stack.ec2.snapshots.size).toBe(1);
});
