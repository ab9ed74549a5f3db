import { expect, test } from "vitest";
import { nfsShare } from "../../sandbox/scene.ts";
import { DAY, formatDay, MINUTE } from "../../shared/util/time.ts";
import { allDeadEnds, finishedJob, stoppedDeployment } from "../support/dead-ends.ts";
import { ownedBy } from "../support/forecast.ts";
import { auditedStack, buttonsOn } from "../support/history.ts";
import { KEEP_LABEL } from "../support/judge.ts";
import { QUARANTINE_ON, quarantineStack } from "../support/quarantine.ts";
import { ACTIONS_ON, actionsOn } from "../support/stack.ts";

const ANYWAY = "Approve: delete anyway";
const REASON = { reason: "the team is <gone>" };
const DEFAULT_TIMING = { audit: {}, ...actionsOn({ gracePeriod: "7d" }) };
const paused = (s, options) => [s.statefulSet("shop/db", 0), s.bound("shop/data-db-0", options)][1];
const survivors = ({ made, ec2 }) => made.filter(({ id }) => ec2.volumes.has(id)).map(({ path }) => path);

test("every dead end is deleted from its page, which records who overruled what", async () => {
  const stack = await auditedStack(allDeadEnds, DEFAULT_TIMING);

  for (const { path } of stack.made) {
    const page = await stack.finding(path);
    expect(page.text).toContain("What speaks against the delete");
    expect((await page.submit(ANYWAY)).status).toBe(400);
    const action = await stack.press(page, ANYWAY, REASON);
    expect(action.text, path).toContain("holds the data");
    expect(action.text).toContain("Approved by a tester, with the reason “the team is <gone>”, overruling these signs");
    expect((await page.submit(ANYWAY, REASON)).url).toBe(action.url);
  }
  expect(survivors(stack)).toEqual([]);
  expect((await stack.audit()).filter(({ urgent }) => urgent)).toEqual([]);
  expect((await stack.open("/trail")).text).toContain("An override: “the team is <gone>”.");
  expect((await stack.open("/")).text).toContain("Deleted (6) $48.00");
});

test("every dead end on NFS goes into quarantine in one batch, and is freed at its end", async () => {
  const stack = await quarantineStack((s) => allDeadEnds(s, true), { ...QUARANTINE_ON, audit: {} });
  const draft = await (await stack.open("/findings")).submit("Review batch", { kind: "override" });
  expect(draft.text).toContain("for 6 items");
  expect((await draft.submit(/^Approve/)).status).toBe(400);

  expect((await stack.press(draft, /^Approve/, REASON)).text).toContain("6 done");
  await stack.tick();
  expect((await stack.open("/")).text).toContain("Deleted, and still in quarantine (6)");
  expect((await stack.pass(16)).join()).not.toMatch(/wanted again|has not ended|Do you still need/);
  expect(stack.destroyed).toHaveLength(6);
});

test("every dead end is kept until a date in one batch", async () => {
  const stack = await auditedStack(allDeadEnds, DEFAULT_TIMING);
  const until = formatDay(Date.now() + 90 * DAY);
  const draft = await (await stack.open("/findings")).submit("Review batch", { kind: "keep" });
  await stack.press(draft, /^Approve/, { until });

  expect((await stack.open("/")).text).toContain(
    `Kept until a date (6, the first until ${until}) $48.00 Undecided (0)`,
  );
  expect(buttonsOn(await stack.finding("batch/scratch"))).not.toContain(ANYWAY);
});

test.each([
  [
    "a CronJob names the PVC",
    "CronJob shop/report names it",
    ({ add }) => add((s) => s.workload("CronJob", "shop/report", ["a"])),
  ],
  [
    "the overruled Deployment is scaled up",
    "Deployment shop/web names it",
    ({ cluster, made: [web] }) => cluster.state.apply({ ...web, spec: { ...web.spec, replicas: 1 } }),
  ],
  [
    "other software marks it",
    "by Helm",
    ({ cluster }) =>
      Object.assign(cluster.state.claim("shop/a").metadata, { annotations: { "helm.sh/resource-policy": "keep" } }),
  ],
  [
    "a person marks it keep",
    "A person marked",
    ({ cluster }) => Object.assign(cluster.state.claim("shop/a").metadata, KEEP_LABEL),
  ],
  ["a pod mounts it", "Pod shop/app", ({ add }) => add((s) => s.pod("shop/app", ["a"]))],
])("an override stops if, during its hold, %s", async (_, words, change) => {
  const stack = await auditedStack(
    (s) => [stoppedDeployment(s, "shop/web", "a"), s.bound("shop/a")],
    actionsOn({ hold: "10m" }),
  );
  const action = await (await stack.finding()).submit(ANYWAY, REASON);
  await change(stack);
  stack.skip(11 * MINUTE);
  await stack.act();

  expect((await action.reload()).text).toMatch(new RegExp(`Needs a person.*${words}`));
  expect(stack.changes()).toEqual([]);
});

test("a page from before a new sign cannot approve, and an audit in the middle of an override does not stop it", async () => {
  const stack = await auditedStack((s) => [stoppedDeployment(s, "shop/web", "a"), s.bound("shop/a")]);
  const old = await stack.finding();
  await stack.add((s) => stoppedDeployment(s, "shop/admin", "a"));
  await stack.audit();
  expect((await old.submit(ANYWAY, REASON)).status).toBe(409);

  const action = await (await stack.finding()).submit(ANYWAY, REASON);
  await stack.untilSnapshot();
  expect(await stack.audit()).toEqual([]);
  stack.skip(61 * MINUTE);
  await stack.act();
  expect((await action.reload()).text).toContain("holds the data");
});

test("a finished pod leaves only its command on the page, and a forged form is refused", async () => {
  const stack = await auditedStack((s) => [finishedJob(s, "shop/import", "a"), s.bound("shop/a")]);
  const before = await stack.finding();
  await stack.add((s) => s.pod("shop/import-x", ["a"], "Failed"));
  await stack.audit();
  const page = await stack.finding();

  expect(page.text).toContain("kubectl delete -n shop pod/import-x");
  expect(buttonsOn(page)).not.toContain(ANYWAY);
  expect((await before.submit(ANYWAY, REASON)).status).toBe(409);
  expect((await (await stack.open("/findings")).submit("Review batch", { kind: "override" })).text).toContain(
    "1 held by a finished run",
  );
});

test("a page says why nobody may override, and with actions off gives the command", async () => {
  const arrange = (s) => [paused(s), s.bound("shop/held", { claim: KEEP_LABEL })];
  const stack = await auditedStack(arrange, { access: ACTIONS_ON.access });

  expect((await stack.finding("shop/held")).text).toContain("even if you ask. A person marked the storage to be kept");
  expect((await stack.finding("shop/data-db-0")).text).toContain(
    `fix ${stack.made[0].name} --action delete --override --reason WHY`,
  );
});

test("a batch takes only the ticked rows, on every page, of the filter that is on the screen", async () => {
  const stack = await auditedStack((s) => [
    ...Array.from({ length: 103 }, (_, n) => ({ path: `old/a${n}`, ...s.orphan(`old/a${n}`, { gib: 500 - n }) })),
    s.bound("shop/a"),
  ]);
  const list = await stack.open("/findings");
  expect((await list.submit("Review batch", { where: "size>lots" })).status).toBe(400);
  const first = await list.submit("Review batch", { kind: "keep", where: "namespace=ol* size>100" });
  const second = await first.submit("Next page", { "tick-1": null });
  expect(second.text).toContain("102 of 103");
  const batch = await second.submit(/^Approve/, { "tick-102": null });

  expect(batch.text).toContain("Keep 101 items");
  expect(batch.text).toContain("2 not ticked");
  expect((await second.submit(/^Approve/, { "tick-102": null })).url).toBe(batch.url);
  await stack.act();
  const isKept = ({ Tags }) => Tags.some(({ Key }) => Key === "pv-auditor/keep");
  const unkept = stack.made.slice(0, 103).filter(({ VolumeId }) => !isKept(stack.ec2.volumes.get(VolumeId)));
  expect(unkept.map(({ path }) => path)).toEqual(["old/a1", "old/a102"]);
});

test.each(["a page", "the command line"])(
  "storage that was restored from %s is not ticked for 30 days",
  async (from) => {
    const stack = await auditedStack((s) => [s.bound("shop/a", { gib: 200 }), s.bound("shop/b")]);
    const shell = stack.shell();
    if (from === "a page") await stack.press(await stack.delete("shop/a"), "Approve: restore");
    else
      for (const words of [
        ["fix", "shop/a", "--action", "delete"],
        ["restore", "shop/a"],
      ])
        await shell.cli([...words, "--yes"]);
    await stack.settle();
    const draft = async () => (await stack.open("/findings")).submit("Review batch", { kind: "delete" });
    const ticksOf = ({ forms }) => Object.keys(forms.at(-1).fields).filter((name) => name.startsWith("tick-"));

    expect(ticksOf(await draft())).toEqual(["tick-1"]);
    expect((await draft()).text).toContain("restored this storage in the last 30 days");
    expect((await (await draft()).submit(/^Approve/, { "tick-1": null })).text).toContain("Nothing is ticked");
    stack.skip(31 * DAY);
    await stack.audit();
    expect(ticksOf(await draft())).toEqual(["tick-0", "tick-1"]);
  },
);

test("a batch refuses a filter whose != could leave nothing out, and an orphan has its old namespace's labels", async () => {
  const stack = await auditedStack((s) => [
    s.namespace("shop", { labels: { env: "prod", team: "payments" } }),
    s.orphan("shop/old"),
    s.bound("ci/a"),
  ]);
  const draft = async (where) => (await stack.open("/findings")).submit("Review batch", { kind: "delete", where });

  for (const where of [
    "namespace!=shpo",
    "owner!=payments,data",
    "owner!=payments size > 5",
    'owner!="payments"',
    "owner!=payments and size>1",
  ])
    expect((await draft(where)).status, where).toBe(400);
  for (const where of ["owner!=payments size>1", "label.env!=prod"])
    expect((await draft(where)).text, where).toContain("Delete 1 item");
});

test("the command that removes a finished run never takes a PVC that the run owns", async () => {
  const stack = await auditedStack((s) => {
    const job = finishedJob(s, "shop/import", "a");
    s.pod("shop/import-x", ["a"], "Succeeded", ownedBy(job));
    s.bound("shop/a");
    s.bound("shop/results", { claim: { ...KEEP_LABEL, ...ownedBy(job) } });
  });

  expect((await stack.finding()).text).toContain("kubectl delete -n shop pod/import-x --cascade=orphan");
});

test("a PV that the command line restored from quarantine is not ticked", async () => {
  const stack = await quarantineStack((s) => [stoppedDeployment(s, "shop/web", "a"), s.bound("shop/a", nfsShare("a"))]);
  const { cli } = stack.shell();
  await cli(["fix", "shop/a", "--action", "delete", "--override", "--reason", "a test", "--yes"]);
  await stack.audit();
  await cli(["restore", "shop/a", "--yes"]);
  await stack.settle();

  const draft = await (await stack.open("/findings")).submit("Review batch", { kind: "override" });
  expect(draft.text).toContain("restored this storage in the last 30 days");
});
