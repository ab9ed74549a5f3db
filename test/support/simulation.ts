import fc from "fast-check";
import { expect } from "vitest";
import { Scene } from "../../sandbox/scene.ts";
import { inAws } from "../../sandbox/sites.ts";
import { awsFailure, HOME_ACCOUNT } from "../../sandbox/stand-ins/aws.ts";
import { failure } from "../../sandbox/stand-ins/kubernetes.ts";
import { AwsError } from "../../sandbox/stand-ins/query.ts";
import { changesOf, hasEnded, isRestorable } from "../../shared/actions/action.ts";
import { DAY, HOUR, MINUTE } from "../../shared/util/time.ts";
import { expectButtonsAccepted, expectFiguresAgree, expectStandInsAgree } from "./agreement.ts";
import { finishedJob } from "./dead-ends.ts";
import { HABITS, startOwners } from "./owners.ts";
import { actionsOn, stackWith } from "./stack.ts";

const REGIONS = { prod: "us-east-1", staging: "us-east-1", europe: "eu-west-1" };
const CONFIG = {
  ...actionsOn({ gracePeriod: "1d", hold: "10m", dailyDeletes: 2, snapshotRetention: "8d", concurrency: 1 }),
  accounts: [{ id: HOME_ACCOUNT, regions: ["us-east-1", "eu-west-1"] }],
  audit: { livePrices: false, quietPeriod: "1d" },
};
const LISTS = ["/nodes", "/persistentvolumes", "/persistentvolumeclaims", "/pods", "/namespaces"];

/**
 * Simulates several clusters for `days` days, with random user actions, workload changes and API faults. Returns how
 * many times each outcome occurred.
 */
export async function simulate(seed, days) {
  const numbers = fc.sample(fc.noBias(fc.nat(9999)), { seed, numRuns: 400 * days });
  const chance = (share) => numbers.pop() < share * 10_000;
  const pick = (choices) => choices[numbers.pop() % choices.length];

  const stack = await stackWith(() => {}, CONFIG);
  const { sandbox, store, aws } = stack;
  const { open } = await stack.signIn();
  const scenes = { prod: stack.scene };
  for (const name of ["staging", "europe"]) {
    scenes[name] = new Scene(name, undefined, inAws(`${REGIONS[name]}a`));
    scenes[name].mounted("web/uploads");
    await sandbox.show(scenes[name], `${HOME_ACCOUNT}:${REGIONS[name]}`);
  }

  /** Each item tracks the data of one simulated PVC, with the id of every disk and snapshot that has held that data. */
  const items = [];
  const actionIds = [];
  const seen = {};
  const count = (what) => Object.assign(seen, { [what]: (seen[what] ?? 0) + 1 });
  const actions = () => Promise.all(actionIds.map((id) => store.actions.load(id)));
  const itemOf = (diskId) => items.find(({ holders }) => holders.has(diskId));
  const disksOf = ({ ec2, holders }) => [...holders].filter((id) => ec2.volumes.has(id));

  /** Every page that was opened and every link sent in an alert are kept, so that they can be used again when stale. */
  const oldPages = [];
  const oldLinks = [];

  async function press(page, label) {
    const answer = await page.submit(label, { reason: "the simulation says so" });
    const [id] = answer.text.match(/\b(delete|restore|keep|unkeep|rebind)-[0-9a-f]{16}\b/) ?? [];
    if (id && answer.status === 200 && !actionIds.includes(id)) actionIds.push(id);
    return { ...answer, id };
  }

  async function submit(address, label) {
    const page = await open(address);
    if (address !== "/") oldPages.push(await open(address));
    if (!page.forms.some((form) => form.label.match(label))) return undefined;
    const { id, status, text } = await press(page, label);
    expect(status, text).toBe(200);
    return id;
  }

  /** Presses a random button on a page. The checkbox that agrees to restore older data is never ticked. */
  async function pressAnyOn(page, what) {
    const form = page && pick(page.forms.filter(({ label }) => !/Sign out|rebind/.test(label)));
    if (!form) return;
    for (const item of items.filter(({ path, holders }) => [path, ...holders].some((it) => page.text.includes(it))))
      touch(item);
    const { status, text } = await press(page, `^${form.label}$`);
    expect([200, 409, 410], text).toContain(status);
    count(`${what} ${status === 200 ? "accepted" : "refused"}`);
  }
  const pageOf = (item) => `/findings/${encodeURIComponent(item.scope)}/${disksOf(item).at(-1)}`;
  /** Marks a simulated PVC as changed by a user or a workload, so that further alerts about it are allowed. */
  const touch = (item) => Object.assign(item, { touched: true });
  const withItem = (test, change) => () => {
    const item = pick(items.filter((it) => it.habit !== "never answers" && test(it)));
    return item && change(item);
  };

  /** Adds unused storage to a random cluster. If the storage has an owner, `habit` says how that owner answers. */
  async function addItem(make, habit = undefined) {
    const cluster = pick(Object.keys(scenes));
    const path = `app${items.length}/data`;
    const scope = `${HOME_ACCOUNT}:${REGIONS[cluster]}`;
    const made = make(scenes[cluster], path);
    const { state } = await sandbox.show(scenes[cluster], scope);
    const holders = new Set([made.id ?? made.VolumeId]);
    const ec2 = aws.ec2(scope);
    const data = ec2.contents.read([...holders][0]);
    items.push({ path, scope, cluster, state, ec2, holders, habit, data, told: new Map() });
  }
  const leftByJob = (scene, path) => [finishedJob(scene, `${path}-run`, "data"), scene.bound(path)][1];
  const owners = startOwners({ items, press, count, open: (link) => stack.browser().open(link) });
  let today = 0;

  const EVENTS = {
    leak: () => addItem((scene, path) => scene[pick(["bound", "bound", "released", "orphan"])](path)),
    approve: withItem(
      (item) => disksOf(item).length > 0 && !item.pod,
      (item) => submit(pageOf(item), "Approve: snapshot and delete"),
    ),
    keep: withItem(
      (item) => disksOf(item).length > 0,
      (item) =>
        submit(pageOf(touch(item)), pick(["Approve: keep", "Approve: stop keeping", "Snooze", "End the snooze"])),
    ),
    workloadReturns: withItem(
      ({ state, path, pod }) =>
        !pod && state.claim(path)?.status.phase === "Bound" && !state.claim(path).metadata.deletionTimestamp,
      async (item) => {
        const scene = scenes[item.cluster];
        touch(item).pod = scene.pod(`${item.path}-pod`, ["data"]);
        await sandbox.show(scene, item.scope);
        item.mounted = item.state.volume(item.state.claim(item.path).spec.volumeName).spec.csi.volumeHandle;
        const Attachments = [{ InstanceId: scene.instanceId, State: "attached" }];
        Object.assign(item.ec2.volumes.get(item.mounted), { State: "in-use", Attachments });
        expect(item.ec2.contents.read(item.mounted), `what a pod finds in ${item.path}`).toBe(item.data);
        item.data = `written at ${Date.now()}`;
        item.ec2.contents.write(item.mounted, item.data);
      },
    ),
    workloadLeaves: withItem(
      ({ pod }) => pod,
      (item) => {
        item.state.remove(item.pod);
        Object.assign(item.ec2.volumes.get(item.mounted), { State: "available", Attachments: [] });
        Object.assign(touch(item), { pod: undefined, mounted: undefined });
      },
    ),
    async cancel() {
      const action = pick((await actions()).filter((it) => !hasEnded(it)));
      if (action) await submit(`/actions/${action.id}`, "Cancel");
    },
    cancelHalfWay: withItem(
      (item) => disksOf(item).length > 0 && !item.pod,
      async (item) => {
        const id = await submit(pageOf(item), "Approve: snapshot and delete");
        if (!id) return;
        item.ec2.snapshotMs = HOUR;
        stack.skip(11 * MINUTE);
        await run("act", false);
        await submit(`/actions/${id}`, "Cancel");
      },
    ),
    oldPage: () => pressAnyOn(pick(oldPages), "old page"),
    async oldLink() {
      const link = pick(oldLinks);
      await pressAnyOn(link && (await stack.browser().open(link)), "old link");
    },
    async restore() {
      const action = pick((await actions()).filter(isRestorable));
      if (action) await submit(`/actions/${action.id}`, "Approve: restore");
    },
    pause: () => submit("/", chance(0.35) ? "Pause all" : "Resume"),
    backup: withItem(
      (item) => disksOf(item).length > 0,
      (item) => {
        const tags = { "TagSpecification.1.Tag.1.Key": "dlm:managed" };
        Object.assign(item.ec2, { snapshotMs: 2 * HOUR }).answer("CreateSnapshot", {
          VolumeId: disksOf(item)[0],
          ...tags,
        });
      },
    ),
  };
  const MIX = {
    leak: 3,
    approve: 7,
    keep: 1,
    workloadReturns: 2,
    workloadLeaves: 2,
    cancel: 2,
    cancelHalfWay: 2,
    oldPage: 3,
    oldLink: 2,
    restore: 4,
    pause: 2,
    backup: 1,
  };
  const events = Object.entries(MIX).flatMap(([name, weight]) => Array(weight).fill(name));

  const onWrite = (fault) => {
    let skip = pick([0, 1, 2]);
    return (call, proceed) => (call.changes && skip-- === 0 ? fault(proceed) : proceed());
  };
  const anyCluster = () => sandbox.clusters.get(pick(Object.keys(scenes)));
  const FAULTS = {
    clusterDown: () => [anyCluster(), () => failure(401, "Unauthorized")],
    listForbidden(list = pick(LISTS)) {
      return [
        anyCluster(),
        (call, proceed) => (call.collection === list && !call.name ? failure(403, "no") : proceed()),
      ];
    },
    clusterAnswerLost: () => [anyCluster(), onWrite((proceed) => proceed().then(() => "reset"))],
    ec2AnswerLost: () => [aws, onWrite((proceed) => proceed().then(() => "reset"))],
    ec2Refuses: () => [aws, onWrite(() => awsFailure("ec2", new AwsError("SnapshotLimitExceeded")))],
  };

  /**
   * Runs the `audit` or `act` job, sometimes with a fault injected. Each API call moves the fake clock on by a second,
   * so that the job never waits in real time.
   */
  async function run(job, mayFail) {
    const [server, fault] = mayFail && chance(0.3) ? FAULTS[pick(Object.keys(FAULTS))]() : [];
    for (const each of [aws, ...sandbox.clusters.values()]) {
      each.calls = [];
      each.intercept = (call, proceed) => {
        stack.skip(1000);
        return each === server ? fault(call, proceed) : proceed();
      };
    }
    const alerts = await stack[job]();
    for (const each of [aws, ...sandbox.clusters.values()]) each.intercept = undefined;
    await check(alerts);
    await expectFiguresAgree(open, job === "audit" ? alerts : [], store);
    return Object.assign(alerts, { hadFault: Boolean(server) });
  }

  const checkedRestores = new Set();

  async function check(alerts) {
    for (const { link, findings = [] } of alerts)
      oldLinks.push(...[link, ...findings.flatMap(({ links }) => Object.values(links))].filter(Boolean));
    owners.receive(alerts, today);
    const all = await actions();
    for (const item of items) {
      const { ec2, holders, path } = item;
      for (const { SnapshotId, VolumeId, Tags } of ec2.snapshots.values())
        if (holders.has(VolumeId) && Tags[0].Key !== "dlm:managed") holders.add(SnapshotId);
      for (const { SnapshotId, VolumeId } of ec2.volumes.values()) if (holders.has(SnapshotId)) holders.add(VolumeId);
      const own = all.filter(({ plan }) => holders.has(plan.target.disk.id));
      if (own.some(({ plan }) => plan.kind !== "delete")) touch(item);

      if (item.habit === "never answers") {
        expect(own, `the actions on ${path}, whose owner is silent`).toEqual([]);
        expect(disksOf(item), path).toHaveLength(1);
      }

      // Check that no wanted data is lost: mounted and kept disks still exist, and any other data is on a disk or
      // snapshot unless its snapshot expired after a warning.
      if (item.pod) {
        expect(ec2.volumes.has(item.mounted), path).toBe(true);
        expect(Boolean(item.state.claim(path)), path).toBe(true);
      }
      for (const { plan, state } of own)
        if (plan.kind === "keep" && state === "done" && !own.some((it) => it.plan.kind === "unkeep"))
          expect(ec2.volumes.has(plan.target.disk.id), [path, "kept"].join(" ")).toBe(true);
      const isHeld =
        disksOf(item).length > 0 || [...holders].some((id) => ec2.snapshots.get(id)?.State === "completed");
      const wasLetGo = own.some(
        ({ state, afterwards }) => state === "done" && afterwards?.warnedAt && afterwards.snapshotGoneAt,
      );
      expect(isHeld || wasLetGo, path).toBe(true);

      for (const { id, plan, state, saved } of own)
        if (plan.kind === "restore" && state === "done" && !checkedRestores.has(id)) {
          checkedRestores.add(id);
          expect(ec2.contents.read(saved.restored.diskId), `what ${id} brought back to ${path}`).toBe(item.data);
        }

      for (const { plan, state, outcome, trail } of own) {
        if (plan.kind === "delete" && state === "done") expect(ec2.volumes.has(plan.target.disk.id)).toBe(false);
        // Whenever an action's record says that a snapshot "holds the data", that snapshot must exist and be complete.
        for (const [, id] of JSON.stringify([outcome, trail]).matchAll(/Snapshot (\S+) holds the data/g))
          expect(ec2.snapshots.get(id)?.State, id).toBe("completed");
      }
    }
    for (const { news, disk } of alerts.flatMap(({ findings = [] }) => findings)) if (news) checkNews(news, disk);
  }

  function checkNews(news, disk) {
    count(news);
    const item = itemOf(disk);
    const before = item.told.get(disk);
    // An alert may call a finding resolved only if its disk has been deleted or is mounted again.
    if (news === "resolved") expect(!item.ec2.volumes.has(disk) || item.mounted === disk, disk).toBe(true);
    // Storage that nobody has changed may get only two alerts: first "new", and then "deletable".
    else if (!item.touched)
      expect({ before, news }, disk).toEqual(before ? { before: "new", news: "deletable" } : { news: "new" });
    item.told.set(disk, news);
  }

  async function checkButtonsOf(item) {
    const own = (await actions()).filter(({ plan }) => item.holders.has(plan.target.disk.id));
    const addresses = [...(disksOf(item).length > 0 ? [pageOf(item)] : []), ...own.map(({ id }) => `/actions/${id}`)];
    for (const address of addresses) await expectButtonsAccepted(await open(address), aws);
  }

  for (; today < days; today++) {
    if (today % 20 === 0) for (const habit of HABITS) await addItem(leftByJob, habit);
    const { hadFault } = await run("audit", true);
    if (!hadFault && (await actions()).every(({ afterwards }) => afterwards && !afterwards.findingOpen)) {
      await expectStandInsAgree(items, store);
      count("stand-ins agreed");
    }
    await owners.read(today);
    for (let turn = 0; turn < 3; turn++) {
      for (let event = 0; event < 2; event++) {
        await EVENTS[items.length < HABITS.length + 3 ? "leak" : pick(events)]();
        await checkButtonsOf(pick([...items.filter(({ touched }) => touched), ...items]));
      }
      for (const { ec2 } of items) ec2.snapshotMs = chance(0.5) ? 0 : 15 * MINUTE;
      stack.skip(11 * MINUTE);
      await run("act", true);
      if (chance(0.15)) await run("audit", true);
    }
    stack.skip(20 * MINUTE);
    if (chance(0.8)) await run("act", false);
    stack.skip(DAY - 2 * HOUR);
  }

  await submit("/", "Resume");
  const settle = async () => {
    for (let round = 0; (await actions()).some((action) => !hasEnded(action)); round++) {
      expect(round).toBeLessThan(30);
      stack.skip(round < 5 ? 20 * MINUTE : DAY);
      await run("act", false);
    }
  };
  await settle();

  // Check that every delete that stopped halfway can be undone, unless a later delete removed the disk.
  for (const action of await actions()) {
    count(
      `${action.plan.kind} ${action.state}${action.state !== "done" && changesOf(action).length > 0 ? " half-way" : ""}`,
    );
    if (action.plan.override && action.state === "done") count("override done");
    const item = itemOf(action.plan.target.disk.id);
    if (action.plan.kind !== "delete" || action.state === "done" || changesOf(action).length === 0) continue;
    if (!item.ec2.volumes.has(action.plan.target.disk.id)) continue;
    if ((await store.history.of(action.plan)).restoreOf(action)) continue;
    const id = await submit(`/actions/${action.id}`, "Approve: restore");
    await settle();
    const { state, outcome } = await store.actions.load(id);
    expect(state, outcome).toBe("done");
    if (action.plan.target.claim) expect(item.state.claim(item.path).status.phase).toBe("Bound");
  }

  stack.skip(2 * DAY);
  await run("audit", false);
  await expectStandInsAgree(items, store);
  expect((await run("audit", false)).filter(({ type }) => !/weekly|question/.test(type))).toEqual([]);
  const deletes = (await actions()).filter(({ plan }) => plan.kind === "delete");
  for (const item of items)
    if (deletes.filter(({ plan }) => item.holders.has(plan.target.disk.id)).length > 1) count("deleted twice");
  return seen;
}
