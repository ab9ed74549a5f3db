import { expect, test } from "vitest";
import { kubeconfigFor } from "../../sandbox/environment.ts";
import { SCOPE } from "../../sandbox/sandbox.ts";
import { localPath, Scene } from "../../sandbox/scene.ts";
import { HOME_ACCOUNT } from "../../sandbox/stand-ins/aws.ts";
import { failure } from "../../sandbox/stand-ins/kubernetes.ts";
import { ACTIONS_ON, actionsOn, stackWith } from "../support/stack.ts";

/** Beside prod, a cluster with a Released disk and a mounted local volume, audited once. */
async function withSecondCluster({ onEks }) {
  const stack = await stackWith(() => {});
  const scene = new Scene("lab");
  scene.released("shop/db");
  scene.mounted("shop/files", { ...localPath("/files"), policy: "Retain" });
  const lab = await stack.sandbox.show(scene);
  if (!onEks) stack.aws.eks.pop();
  stack.aws.secrets.set("/lab", kubeconfigFor({ lab }));
  const configure = async (account) => {
    await stack.sandbox.configure({
      ...ACTIONS_ON,
      accounts: [{ id: HOME_ACCOUNT, regions: ["us-east-1"], ...account }],
    });
    await stack.audit();
    const open = (await stack.records()).filter(({ resolvedAt }) => !resolvedAt);
    const [{ gaps }] = await stack.store.scopes.all();
    return { gaps, findings: open.map(({ finding }) => `${finding.verdict} ${finding.rule}`).sort() };
  };
  await configure(onEks ? {} : { clusters: [{ name: "lab", kubeconfig: "ssm:/lab" }] });
  return { stack, configure };
}

const GONE = { gaps: [], findings: ["broken backing-data-left", "leak orphaned-disk"] };
const DROPPED = { gaps: [expect.stringContaining("lab was audited before")], findings: ["unknown released-volume"] };

test("a cluster that is dropped from the config is a gap until a person says that it is gone", async () => {
  const { configure } = await withSecondCluster({ onEks: false });

  expect(await configure({})).toEqual(DROPPED);
  expect(await configure({ allClusters: true, discover: false, clusters: [{ name: "prod" }] })).toEqual(DROPPED);
  expect(await configure({ goneClusters: ["lab"] })).toEqual(GONE);
  expect(await configure({})).toEqual(GONE);
});

test("one that EKS listed is gone once EKS no longer lists it, and not before", async () => {
  const { stack, configure } = await withSecondCluster({ onEks: true });

  expect(await configure({ allClusters: true, discover: false, clusters: [{ name: "prod" }] })).toEqual(DROPPED);
  stack.aws.eks.pop();
  expect(await configure({})).toEqual(GONE);
});

test("one that was only renamed is the same cluster", async () => {
  const { configure } = await withSecondCluster({ onEks: false });

  expect(await configure({ clusters: [{ name: "research", kubeconfig: "ssm:/lab" }] })).toEqual({
    gaps: [],
    findings: ["leak released-volume"],
  });
});

const threeLeaks = (s) => [s.bound("shop/a"), s.released("shop/b"), s.orphan("shop/c")];
const offered = async (stack) => (await stack.records()).map(({ finding }) => `${finding.verdict} ${finding.actions}`);

/** Approves a delete of each leak, lets `meanwhile` happen, and says how each ended. */
async function deleteAll(stack, meanwhile) {
  const [{ findings }] = await stack.audit();
  for (const { links } of findings) await stack.approve(links.review);
  meanwhile();
  return (await stack.act()).map(({ action }) => action.state);
}

test.each(["CREATING", "FAILED"])(
  "a %s cluster with no endpoint withholds no delete, and stops none",
  async (status) => {
    const stack = await stackWith(threeLeaks, ACTIONS_ON);
    stack.aws.eks.push({ scope: SCOPE, name: "next", status });
    const { coverage, totals } = await stack.shell().report();

    expect(coverage.gaps).toEqual([]);
    expect(totals.leak.count).toBe(3);
    expect(await deleteAll(stack, () => stack.aws.eks.push({ scope: SCOPE, name: "later", status }))).toEqual([
      "done",
      "done",
      "done",
    ]);
  },
);

test("a cluster with no endpoint is still a gap if it was once audited, or is being deleted", async () => {
  const { stack, configure } = await withSecondCluster({ onEks: true });
  Object.assign(stack.aws.eks[1], { endpoint: undefined, status: "FAILED" });
  expect(await configure({})).toEqual(DROPPED);

  stack.aws.eks[1].status = "DELETING";
  expect(await configure({})).toMatchObject({
    gaps: [expect.stringContaining("no endpoint")],
    findings: DROPPED.findings,
  });
});

async function besideOffice(outsideAws, arrange = (_scene) => {}) {
  const clusters = [{ name: "office", kubeconfig: "ssm:/office", outsideAws }];
  const stack = await stackWith(threeLeaks, {
    ...ACTIONS_ON,
    accounts: [{ id: HOME_ACCOUNT, regions: ["us-east-1"], clusters }],
  });
  const scene = new Scene("office");
  arrange(scene);
  const office = await stack.sandbox.show(scene);
  stack.aws.eks.pop();
  stack.aws.secrets.set("/office", kubeconfigFor({ office }));
  return { stack, goDown: () => Object.assign(office, { intercept: () => failure(403, "down") }) };
}

test("a cluster outside AWS that is down is a gap, but withholds and stops no delete of a disk", async () => {
  const { stack, goDown } = await besideOffice(true);
  await stack.audit();
  goDown();
  stack.skip(7 * 86_400_000);

  expect(await deleteAll(stack, () => {})).toEqual(["done", "done", "done"]);
  expect((await stack.store.scopes.all())[0].gaps).toEqual([expect.stringContaining("cluster office")]);
});

test.each([
  ["the config does not say so", false, () => {}],
  ["it was seen with a disk all the same", true, (s) => s.mounted("hr/files")],
])("a cluster outside AWS does withhold them if %s", async (_, outsideAws, arrange) => {
  const { stack, goDown } = await besideOffice(outsideAws, arrange);
  await stack.audit();
  goDown();
  await stack.audit();

  expect((await offered(stack)).sort()).toEqual(["leak keep", "leak rebind,keep", "unknown keep"]);
});

test("by default, a disk without Kubernetes' tags is still a leak, but its delete is not offered", async () => {
  const stack = await stackWith(
    (s) => [s.bound("shop/tagged", { gib: 200 }), Object.assign(s.bound("shop/by-hand").disk, { Tags: [] })],
    actionsOn({}),
  );
  await stack.audit();
  const byClaim = Object.fromEntries((await stack.records()).map(({ finding }) => [finding.claim, finding]));

  expect(byClaim["shop/tagged"].actions).toContain("delete");
  expect(byClaim["shop/by-hand"]).toMatchObject({
    verdict: "leak",
    actions: ["keep"],
    withheld: [{ code: "not-tagged" }],
    remedy: expect.stringContaining("your own cloud credentials"),
  });
});

test("a delete stops if a cluster that was said to be outside AWS, but has a disk, goes down meanwhile", async () => {
  const { stack, goDown } = await besideOffice(true, (s) => s.mounted("hr/files"));
  stack.aws.intercept = (call, proceed) => {
    if (call.action === "CreateSnapshot" && call.changes) goDown();
    return proceed();
  };
  await deleteAll(stack, () => {});

  expect(stack.ec2.snapshots.size).toBeGreaterThan(0);
  expect(stack.ec2.volumes.size).toBe(5);
});
