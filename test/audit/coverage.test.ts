import { expect, test } from "vitest";
import { inventoryOf, judge, newScene, textOf, verdicts, withUnread } from "../support/judge.ts";

function threeLeaks() {
  const scene = newScene();
  scene.mounted("web/uploads");
  scene.orphan("shop/a", { gib: 300 });
  scene.bound("shop/b", { gib: 200 });
  scene.released("shop/c", { gib: 100 });
  return scene;
}

const byRule = ({ findings }) =>
  Object.fromEntries(
    findings.filter(({ claim }) => claim !== "web/uploads").map(({ rule, verdict }) => [rule, verdict]),
  );

test.each([
  ["pods", "unknown", "unknown", "unknown"],
  ["workloads", "unknown", "unknown", "unknown"],
  ["namespaces", "unknown", "unknown", "unknown"],
  ["nodes", "unknown", "leak", "leak"],
  ["classes", "leak", "leak", "leak"],
  ["snapshots", "unknown", "unknown", "unknown"],
  ["clusters", "unknown", "leak", "leak"],
  ["disks", undefined, "unknown", "unknown"],
])("with %s unread, the orphan is %s, the PVC %s and the Released PV %s", (list, orphan, claim, released) => {
  const report = judge(withUnread(inventoryOf(threeLeaks()), list));

  expect(byRule(report)).toEqual({ "orphaned-disk": orphan, "abandoned-claim": claim, "released-volume": released });
  expect(report.coverage).toEqual({
    complete: false,
    gaps: [expect.stringContaining(`listing ${list} failed`)],
    codes: [expect.objectContaining({ code: expect.stringMatching(/^(cluster|cloud)-unread$/), list })],
  });
});

test("with no cluster at all, nothing is an orphan", () => {
  const report = judge({ ...inventoryOf(threeLeaks()), clusters: [] }, { allClusters: true });
  expect(new Set(verdicts(report.findings))).toEqual(new Set(["unknown orphaned-disk"]));
});

test("another EKS cluster makes orphans unknown unless --all-clusters says otherwise, and other findings repeat the gap", () => {
  const inventory = inventoryOf(threeLeaks());
  inventory.cloud.otherClusters = [{ name: "staging", location: "us-east-1" }];
  const report = judge(inventory);

  expect(byRule(report)).toMatchObject({ "orphaned-disk": "unknown", "released-volume": "leak" });
  for (const finding of report.findings) expect(textOf(finding)).toContain("EKS also lists staging");
  expect(judge(inventory, { allClusters: true })).toMatchObject({
    coverage: { complete: true },
    totals: { leak: { count: 3 } },
  });
});

test("a PV's disk on a stranger's instance shows another cluster, whatever the flag says", () => {
  const scene = threeLeaks();
  scene.orphan("theirs/db", { attachedTo: "i-stranger" });
  const report = judge(inventoryOf(scene), { allClusters: true });

  expect(byRule(report)["orphaned-disk"]).toBe("unknown");
  expect(report.coverage.gaps).toEqual([expect.stringContaining("i-stranger")]);
});

test("disks from another account are a gap, with no orphan, no missing disk and no delete", () => {
  const { clusters } = inventoryOf(threeLeaks());
  const elsewhere = newScene("elsewhere");
  elsewhere.orphan("shop/a");
  const { findings, coverage } = judge({ clusters, cloud: inventoryOf(elsewhere).cloud }, { allClusters: true });

  expect(verdicts(findings).sort()).toEqual(["leak abandoned-claim", "leak released-volume", "unknown orphaned-disk"]);
  expect(findings.flatMap(({ actions }) => actions)).not.toContain("delete");
  expect(coverage.gaps).toEqual([expect.stringContaining("none of the disks that its pods mount")]);
});

test("a disk that a pod mounts inline also shows whether the list belongs", () => {
  const scene = newScene();
  scene.orphan("shop/a");
  scene.pod("shop/legacy", []).spec.volumes.push({ awsElasticBlockStore: { volumeID: "vol-0123abcd" } });
  expect(verdicts(judge(inventoryOf(scene)).findings)).toEqual(["unknown orphaned-disk"]);
});

test("a disk in a region that was not read is not missing", () => {
  const scene = threeLeaks();
  scene.zone = "eu-west-1a";
  scene.mounted("shop/far");
  scene.disks.pop();
  expect(verdicts(judge(inventoryOf(scene)).findings)).not.toContain("broken missing-disk");
});

test("with no cloud, cluster rules still speak, with no price and no EBS delete", () => {
  const { findings, coverage, pricing } = judge({ clusters: inventoryOf(threeLeaks()).clusters });

  expect(
    findings.map(({ verdict, monthlyCost, actions }) => [verdict, monthlyCost, actions.includes("delete")]),
  ).toEqual([
    ["leak", null, false],
    ["leak", null, false],
  ]);
  expect(coverage.complete).toBe(true);
  expect(pricing.unpriced).toBe(2);
});

test("while another cluster's PVs are unread, a chain is judged by its own cluster but offers no delete", () => {
  const { findings } = judge(withUnread(inventoryOf(threeLeaks(), newScene("staging")), "volumes", 1));

  expect(byRule({ findings })).toEqual({
    "orphaned-disk": "unknown",
    "abandoned-claim": "leak",
    "released-volume": "leak",
  });
  expect(findings.flatMap(({ actions }) => actions)).not.toContain("delete");
});

test("a leak that offers no delete says why, as a code", () => {
  const scene = threeLeaks();
  const codesOf = (inventory) => judge(inventory).findings.flatMap(({ withheld }) => withheld.map(({ code }) => code));

  expect(codesOf(inventoryOf(scene))).toEqual([]);
  expect(codesOf({ clusters: inventoryOf(scene).clusters })).toEqual(["disk-not-read", "disk-not-read"]);
  expect(codesOf(withUnread(inventoryOf(scene, newScene("staging")), "volumes", 1))).toEqual([
    "coverage-gap",
    "coverage-gap",
  ]);
});
