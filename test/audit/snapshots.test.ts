import { expect, test } from "vitest";
import { DAY } from "../../shared/util/time.ts";
import { findingsOf, inventoryOf, judge, KEEP_LABEL, newScene, verdicts, withUnread } from "../support/judge.ts";

const API = "snapshot.storage.k8s.io/v1";

/** A snapshot of claim web/uploads, with its content object and, unless `gone`, its VolumeSnapshot. */
function snapshotIn(
  s,
  { gone = false, deletionPolicy = "Retain", metadata = {}, ref = {}, source = { volumeHandle: "vol-1" } } = {},
) {
  const { SnapshotId } = s.snapshot({ CSIVolumeSnapshotName: "a" });
  const object = s.add(API, "VolumeSnapshot", "web/weekly", {
    spec: { source: { persistentVolumeClaimName: "uploads" } },
  });
  s.add(API, "VolumeSnapshotContent", "content", {
    metadata,
    spec: {
      deletionPolicy,
      source,
      volumeSnapshotRef: { namespace: "web", name: "weekly", uid: object.metadata.uid, ...ref },
    },
    status: { snapshotHandle: SnapshotId, readyToUse: true, restoreSize: 100 * 2 ** 30 },
  });
  if (gone) s.drop(object);
  return SnapshotId;
}

test.each([
  ["its VolumeSnapshot and PVC exist", {}, []],
  ["its VolumeSnapshot is gone", { gone: true }, ["leak orphaned-snapshot"]],
  ["its VolumeSnapshot was made again", { ref: { uid: "older" } }, ["leak orphaned-snapshot"]],
  ["it is marked keep", { gone: true, metadata: KEEP_LABEL }, ["kept orphaned-snapshot"]],
  ["the driver will delete it", { gone: true, deletionPolicy: "Delete" }, []],
  ["it is an import that waits to be bound", { gone: true, ref: { uid: undefined }, source: {} }, []],
])("a content object, when %s", (_, options, expected) => {
  const findings = findingsOf((s) => [s.mounted("web/uploads"), snapshotIn(s, options)], { snapshotAgeMs: 200 * DAY });

  expect(verdicts(findings)).toEqual(expected);
});

test("a retained snapshot is priced, never deletable, and no leak where Velero runs or little was read", () => {
  const scene = newScene();
  const snapshot = snapshotIn(scene, { gone: true });
  const changed = (change) => {
    const inventory = inventoryOf(scene);
    change(inventory.clusters[0], inventory);
    return judge(inventory).findings;
  };

  expect(changed(() => {})).toMatchObject([{ snapshot, namespace: "web", monthlyCost: 5, actions: ["keep"] }]);
  expect(changed((_, inventory) => delete inventory.cloud)).toMatchObject([{ snapshot, sizeGiB: 100, actions: [] }]);
  expect(changed((cluster) => Object.assign(cluster, { runsVelero: true }))).toMatchObject([{ verdict: "unknown" }]);
  expect(changed((cluster) => delete cluster.volumeSnapshots)).toEqual([]);
  expect(changed((_, { cloud }) => cloud.snapshots.pop())).toEqual([]);
});

test("a snapshot that another cluster has imported is no leak, and is counted once", () => {
  const prod = newScene();
  const staging = newScene("staging");
  const snapshotHandle = snapshotIn(prod, { gone: true });
  staging.add(API, "VolumeSnapshotContent", "import", { spec: { source: { snapshotHandle } } });

  expect(verdicts(judge(inventoryOf(prod, staging)).findings)).toEqual(["idle orphaned-snapshot"]);
});

test("a VolumeSnapshot whose PVC is gone is idle, with its cost", () => {
  const scene = newScene();
  snapshotIn(scene);

  expect(judge(inventoryOf(scene)).findings).toMatchObject([
    { rule: "unused-snapshot", verdict: "idle", monthlyCost: 5 },
  ]);
  expect(judge(withUnread(inventoryOf(scene), "claims")).findings).toEqual([]);
});

test("a snapshot of a PVC that exists is idle once it is older than audit.snapshotAge", () => {
  const arrange = (s) => [s.mounted("web/uploads"), snapshotIn(s)];

  expect(findingsOf(arrange, { snapshotAgeMs: 90 * DAY })).toMatchObject([
    {
      rule: "old-snapshot",
      verdict: "idle",
      monthlyCost: 5,
      remedy: expect.stringContaining("kubectl delete volumesnapshot"),
    },
  ]);
  expect(findingsOf(arrange, { snapshotAgeMs: 200 * DAY })).toEqual([]);
});

test("an old snapshot of Velero's is idle only if Backups were read and none is its own", () => {
  const veleroFindings = (backups, options) => {
    const scene = newScene();
    scene.snapshot({ "velero.io/backup": "nightly-1" });
    const inventory = inventoryOf(scene);
    Object.assign(inventory.clusters[0], {
      runsVelero: true,
      backups: backups?.map((name) => ({ namespace: "velero", name })),
    });
    return verdicts(judge(inventory, options).findings);
  };

  expect(veleroFindings(["nightly-2"])).toEqual(["idle old-snapshot"]);
  expect(veleroFindings(["nightly-1"])).toEqual([]);
  expect(veleroFindings(undefined)).toEqual([]);
  expect(veleroFindings([], { snapshotAgeMs: 200 * DAY })).toEqual([]);
});
