import { expect, test } from "vitest";
import { failure } from "../../sandbox/stand-ins/kubernetes.ts";
import { DAY, HOUR, MINUTE } from "../../shared/util/time.ts";
import { auditedStack, buttonsOn } from "../support/history.ts";
import { actionsOn } from "../support/stack.ts";

const DELETE = "Approve: snapshot and delete";
const oneLeak = (s) => s.bound("shop/a");

test("a kept leak is kept at once, says who kept it and why, and enters no batch", async () => {
  const stack = await auditedStack(oneLeak);
  const oldPage = await stack.finding();
  const list = await stack.open("/findings");
  await (await stack.finding()).submit("Approve: keep", { reason: "legal hold" });
  expect((await list.submit("Review batch", { kind: "delete" })).text).toContain("nothing to delete");

  await stack.act();
  expect((await stack.scope()).totals).toMatchObject({ leak: { count: 0 }, kept: { count: 1 } });
  expect((await stack.finding()).text).toMatch(/Kept by a tester on \S+, with no end date: legal hold/);
  expect((await oldPage.submit(DELETE)).status).toBe(409);
});

test("an action's change is audited within a minute, whatever events.interval is", async () => {
  const stack = await auditedStack(oneLeak);
  await stack.tick();
  const keep = await stack.press(await stack.finding(), "Approve: keep");
  await stack.press(keep, "stop keeping");

  expect((await stack.scope()).totals).toMatchObject({ leak: { count: 1 }, kept: { count: 0 } });
});

test("after a put-back, delete is offered only once it would work", async () => {
  const stack = await auditedStack(oneLeak);
  await stack.press(await stack.deleteHalfWay(), "Approve: restore");
  expect(buttonsOn(await stack.finding())).not.toContain(DELETE);

  stack.skip(HOUR);
  expect((await stack.delete()).text).toContain("holds the data");
});

test("a cancelled delete of a Released PV changes neither its unused time nor its grace period", async () => {
  const stack = await auditedStack((s) => s.released("shop/a"), actionsOn({ gracePeriod: "7d" }));
  const dates = async () => (await stack.records()).map(({ finding, leakSince }) => [finding.unusedSince, leakSince]);
  const before = await dates();

  const cancelled = await stack.deleteHalfWay();
  expect(await dates()).toEqual(before);
  expect(cancelled.text).toContain("a restore makes none unless you type a name");
  await stack.press(cancelled, "Approve: restore");
  for (const _ of [1, 2]) {
    await stack.settle();
    expect(await dates()).toEqual(before);
  }
  expect(buttonsOn(await stack.finding())).toContain(DELETE);
});

test("a PV that is used and released again after a put-back starts a new grace period", async () => {
  const stack = await auditedStack((s) => s.released("shop/a"), actionsOn({ gracePeriod: "7d" }));
  await stack.press(await stack.deleteHalfWay(), "Approve: restore");
  stack.skip(HOUR);
  const volume = stack.cluster.state.volume(stack.made.name);
  volume.spec.claimRef.uid = "a-later-claim";
  volume.status.lastPhaseTransitionTime = new Date(Date.now()).toISOString();
  await stack.settle();

  expect(buttonsOn(await stack.finding())).not.toContain(DELETE);
});

test.each([
  ["keep", "Approve: keep"],
  ["snooze", "Snooze"],
])("a %s during a running delete says that the PVC is already deleted", async (link, label) => {
  const stack = await auditedStack(oneLeak);
  const page = await stack.browser().open(stack.firstAlert.findings[0].links[link]);
  await (await stack.finding()).submit(DELETE);
  await stack.untilSnapshot();

  expect((await page.submit(label)).text).toMatch(/has already changed this storage: .*Deleted PVC shop\/a/);
  await stack.tick();
  expect((await stack.finding()).text).toContain("A delete stopped half-way");
});

test("a delete that a pod stopped does not advise deleting again", async () => {
  const stack = await auditedStack(oneLeak);
  const page = await (await stack.finding()).submit(DELETE);
  await stack.add((s) => s.pod("shop/app", ["a"]));
  await stack.act();

  const { text } = await page.reload();
  expect(text).toContain("do not delete it again");
  expect(text).not.toContain("Try again");
  expect(buttonsOn(await stack.finding())).not.toContain(DELETE);
});

test("a second snooze by the same link changes its length", async () => {
  const stack = await auditedStack(oneLeak);
  const page = await stack.browser().open(stack.firstAlert.findings[0].links.snooze);
  await page.submit("Snooze", { days: "7" });
  await page.submit("Snooze", { days: "90" });

  const until = new Date(Date.now() + 90 * DAY).toISOString().slice(0, 10);
  expect((await stack.finding()).text).toMatch(
    new RegExp(`Snoozed until ${until} by.*History.*Snoozed until.*Snoozed until`),
  );
});

test("an unreachable audit each week pauses the grace period, and does not restart it", async () => {
  const stack = await auditedStack(oneLeak, actionsOn({ gracePeriod: "7d" }));
  const offeredOn = [];
  for (let day = 1; day <= 9; day++) {
    stack.skip(DAY);
    stack.cluster.intercept = day === 4 ? () => failure(401, "Unauthorized") : undefined;
    await stack.audit();
    if (buttonsOn(await stack.finding()).includes(DELETE)) offeredOn.push(day);
  }

  expect(offeredOn).toEqual([8, 9]);
});

test("a running delete outlasts a restart of the API server, and an audit during it", async () => {
  const stack = await auditedStack(oneLeak);
  const page = await (await stack.finding()).submit(DELETE);
  await stack.untilSnapshot();
  stack.cluster.intercept = () => failure(401, "Unauthorized");
  await stack.audit();
  for (let minute = 0; minute < 8; minute++) {
    stack.skip(31_000);
    await stack.act();
  }
  stack.cluster.intercept = undefined;
  stack.skip(HOUR);
  await stack.act();

  expect((await page.reload()).text).toContain("holds the data");
});

test("a Review link that was sent in the grace period still works for a week after delete opens", async () => {
  const stack = await auditedStack(oneLeak, actionsOn({ gracePeriod: "7d" }));
  await stack.auditDaily(13);
  stack.skip(DAY - MINUTE);
  await stack.audit();

  expect(buttonsOn(await stack.browser().open(stack.firstAlert.findings[0].links.review))).toEqual([DELETE]);
});

test("a finding that becomes deletable is in the weekly digest, ahead of costlier ones that only stand", async () => {
  const stack = await auditedStack(
    (s) => [s.bound("shop/a", { gib: 1 }), ...Array.from({ length: 25 }, (_, n) => s.released(`old/data-${n}`))],
    actionsOn({ gracePeriod: "7d" }),
  );
  const weekly = (await stack.auditDaily(7)).at(-1);

  expect(weekly.type).toBe("weekly");
  expect(weekly.findings[0]).toMatchObject({ claim: "shop/a", news: "deletable" });
});

test("a batch of keeps cancels a running delete, and says what that has already changed", async () => {
  const stack = await auditedStack(oneLeak);
  const running = await (await stack.finding()).submit(DELETE);
  await stack.untilSnapshot();
  const list = await (await stack.open("/findings")).submit("Review batch", { kind: "keep" });
  expect(list.text).toContain("has already changed this storage");

  expect((await stack.press(list, /^Approve/)).text).toContain("changed this storage");
  expect((await running.reload()).text).toContain("who chose to keep it");
});

test("days on which no audit ran do not count towards the grace period", async () => {
  const stack = await auditedStack(oneLeak, actionsOn({ gracePeriod: "7d" }));
  stack.skip(12 * DAY);
  expect((await stack.finding()).text).toContain("No audit has run for days");
  await stack.audit();
  expect(buttonsOn(await stack.finding())).not.toContain(DELETE);

  await stack.auditDaily(7);
  expect(buttonsOn(await stack.finding())).toContain(DELETE);
});

test("a weekly schedule's gaps are not a blind spell", async () => {
  const stack = await auditedStack(oneLeak, { ...actionsOn({ gracePeriod: "7d" }), schedule: "rate(7 days)" });
  stack.skip(7 * DAY);
  await stack.audit();

  expect(buttonsOn(await stack.finding())).toContain(DELETE);
});
