import { expect, test } from "vitest";
import { findingsOf, inventoryOf, judge, KEEP_LABEL, newScene, verdicts, withUnread } from "../support/judge.ts";

const NAME = "pvc-7498981f-d441-45c2-9f0f-3d6c2cd064f7";
const GIB = 2 ** 30;
const LAST_POD = "2026-10-02T16:05:00.000Z";

const longhorn = (scene, { spec, status, metadata } = {}, name = NAME) =>
  scene.add("longhorn.io/v1beta2", "Volume", `longhorn-system/${name}`, {
    metadata,
    spec: { size: String(800 * GIB), frontend: "blockdev", ...spec },
    status: {
      state: "detached",
      kubernetesStatus: { namespace: "lab", pvcName: "trial", lastPodRefAt: LAST_POD },
      ...status,
    },
  });

const onHandle = (volumeHandle) => ({ source: { csi: { driver: "any", volumeHandle } } });

test("a Longhorn volume with no PV is a leak with its last use, a command, and no action", () => {
  expect(findingsOf(longhorn)).toMatchObject([
    {
      rule: "orphaned-volume",
      verdict: "leak",
      volume: NAME,
      claim: "lab/trial",
      sizeGiB: 800,
      unusedSince: LAST_POD,
      unusedSinceSource: "longhorn",
      remedy: expect.stringContaining(`kubectl delete volumes.longhorn.io -n longhorn-system ${NAME}`),
      actions: [],
      withheld: [{ code: "no-volume" }],
    },
  ]);
});

test.each([
  ["zfs.openebs.io/v1", "ZFSVolume", `openebs/${NAME}`, { spec: { capacity: String(5 * GIB) } }, NAME.toUpperCase()],
  ["local.openebs.io/v1alpha1", "LVMVolume", `openebs/${NAME}`, { spec: { capacity: String(5 * GIB) } }, NAME],
  ["topolvm.io/v1", "LogicalVolume", NAME, { spec: { size: "5Gi" }, status: { volumeID: "lv-1" } }, "lv-1"],
  ["directpv.min.io/v1beta1", "DirectPVVolume", NAME, { status: { totalCapacity: 5 * GIB } }, NAME],
])("a volume of %s is a leak unless a PV has its handle", (apiVersion, kind, path, fields, handle) => {
  const add = (s) => s.add(apiVersion, kind, path, fields);

  expect(findingsOf(add)).toMatchObject([{ rule: "orphaned-volume", verdict: "leak", sizeGiB: 5 }]);
  expect(findingsOf((s) => [add(s), s.mounted("shop/a", onHandle(handle))])).toEqual([]);
});

const content = (s) =>
  s.add("snapshot.storage.k8s.io/v1", "VolumeSnapshotContent", "content", {
    spec: { source: { snapshotHandle: `snap://${NAME}/one` } },
  });
const zfs = (s, name, snapname) => s.add("zfs.openebs.io/v1", "ZFSVolume", `openebs/${name}`, { spec: { snapname } });
const topoLvm = (s, group) => s.add(`${group}/v1`, "LogicalVolume", NAME, { status: { volumeID: "lv" } });
const waiting = (s) =>
  s.add("v1", "PersistentVolumeClaim", "lab/trial", {
    metadata: { uid: NAME.slice("pvc-".length) },
    status: { phase: "Pending" },
  });

test.each([
  ["attached", [], (s) => longhorn(s, { status: { state: "attached" } })],
  ["about to get its PV", [], (s) => [longhorn(s), waiting(s)]],
  ["a standby", ["idle"], (s) => longhorn(s, { spec: { Standby: true } })],
  ["served over iSCSI", ["idle"], (s) => longhorn(s, { spec: { frontend: "iscsi" } })],
  ["made by hand", ["idle"], (s) => longhorn(s, {}, "build-disk")],
  ["without a former PVC", ["idle"], (s) => longhorn(s, { status: { kubernetesStatus: {} } })],
  ["the source of a snapshot", ["idle"], (s) => [longhorn(s), content(s)]],
  ["a TopoLVM snapshot", ["idle"], (s) => s.add("topolvm.io/v1", "LogicalVolume", NAME, { spec: { source: "pvc-1" } })],
  ["asked for by a workload", ["idle"], (s) => [longhorn(s), s.workload("Deployment", "lab/app", ["trial"])]],
  [
    "the origin of a clone in use",
    ["idle"],
    (s) => [zfs(s, NAME), zfs(s, "pvc-clone", `${NAME}@one`), s.mounted("lab/a", onHandle("pvc-clone"))],
  ],
  [
    "in both of TopoLVM's API groups",
    [],
    (s) => [topoLvm(s, "topolvm.io"), topoLvm(s, "topolvm.cybozu.com"), s.mounted("lab/a", onHandle("lv"))],
  ],
  ["marked to be kept", ["kept"], (s) => longhorn(s, { metadata: KEEP_LABEL })],
])("a volume that is %s is no leak", (_, expected, arrange) => {
  expect(findingsOf(arrange).map(({ verdict }) => verdict)).toEqual(expected);
});

test("a volume is unknown while the PVs are unread", () => {
  const scene = newScene();
  longhorn(scene);

  expect(verdicts(judge(withUnread(inventoryOf(scene), "volumes")).findings)).toEqual(["unknown orphaned-volume"]);
});

test("Longhorn dates a PVC's last use, and its attachment keeps the PVC from being a leak", () => {
  const arrange = (status) => (s) => [longhorn(s, { status }), s.bound("lab/trial", onHandle(NAME))];

  expect(findingsOf(arrange({}))).toMatchObject([{ rule: "abandoned-claim", unusedSince: LAST_POD }]);
  expect(findingsOf(arrange({ state: "attached" }))).toMatchObject([{ verdict: "idle", outlook: "likely-wanted" }]);
});
