import { expect, test } from "vitest";
import { localPath } from "../../sandbox/scene.ts";
import {
  findingsOf,
  inventoryOf,
  judge,
  KEEP_LABEL,
  LONG_AGO,
  newScene,
  textOf,
  withUnread,
} from "../support/judge.ts";

const storageClass = (s, name, fields) => s.add("storage.k8s.io/v1", "StorageClass", name, fields);
const failed = ({ volume }) => Object.assign(volume.status, { phase: "Failed" });
const whenScaled = { persistentVolumeClaimRetentionPolicy: { whenScaled: "Delete" } };

test.each([
  [
    "a Retain PV in a Delete StorageClass",
    (s) => s.released("shop/a"),
    'StorageClass "gp3" has the reclaim policy Delete',
    'Use StorageClass "gp3" only for data',
  ],
  [
    "a Retain PV in a Retain StorageClass",
    (s) => [storageClass(s, "safe", { reclaimPolicy: "Retain" }), s.released("shop/a", { className: "safe" })],
    'Use StorageClass "safe" only for data',
    "the PV's policy was changed",
  ],
  [
    "a Released PV whose namespace is gone",
    (s) => [s.released("shop/a"), s.drop(s.objects.find(({ metadata }) => metadata.name === "shop"))],
    "make namespace shop again",
    'data again, use the action "rebind"',
  ],
  [
    "an attachment that blocks a reclaim",
    (s) =>
      s.add("storage.k8s.io/v1", "VolumeAttachment", "csi-1", {
        spec: { nodeName: "node-1", source: { persistentVolumeName: s.released("shop/a", { policy: "Delete" }).name } },
        status: { attached: true },
      }),
    "kubectl describe volumeattachment csi-1",
    "Do not delete this storage while",
  ],
  [
    "a kept PV that its driver may still delete",
    (s) => s.released("shop/a", { policy: "Delete", volume: KEEP_LABEL }),
    "protect the PV first",
    "Nothing to do",
  ],
  [
    "a Failed PV that is Retain by now",
    (s) => failed(s.released("shop/a")),
    "since been set to Retain",
    "may still remove",
  ],
  [
    "a Failed PV made by hand",
    (s) => failed(s.released("shop/a", { ...localPath("/a"), provisioner: null, policy: "Delete" })),
    "yourself",
    "will then remove the data",
  ],
  [
    "a set that is parked",
    (s) => [s.bound("shop/data-db-0"), s.statefulSet("shop/db", 0)],
    "Keep the PVC",
    "whenScaled",
  ],
  [
    "a set that already deletes",
    (s) => [s.bound("shop/data-db-2"), s.statefulSet("shop/db", 2, whenScaled)],
    "already has",
    "Set persistent",
  ],
  [
    "an operator's set",
    (s) => [
      s.bound("shop/data-db-2"),
      s.statefulSet("shop/db", 2, {}, { ownerReferences: [{ kind: "Db", name: "a" }] }),
    ],
    "through Db a",
    "whenScaled: Delete on",
  ],
  ["a PVC on a Retain PV", (s) => s.bound("shop/data-db-0", { policy: "Retain" }), "or its data", "would destroy"],
  [
    "a chart's own PVC",
    (s) => s.bound("shop/files", { claim: { annotations: { "meta.helm.sh/release-name": "web" } } }),
    "release web made the PVC",
    "StatefulSet",
  ],
  [
    "a PV made by hand, against its StorageClass",
    (s) => [
      storageClass(s, "safe", { reclaimPolicy: "Retain" }),
      s.mounted("shop/a", { className: "safe", provisioner: null }),
    ],
    "made by hand",
    "replace the driver",
  ],
  [
    "a Retain PV deleted in use",
    (s) => s.mounted("shop/a", { policy: "Retain", claim: { deletionTimestamp: LONG_AGO } }),
    "saves the manifests",
    "use a StorageClass with reclaimPolicy: Retain",
  ],
  [
    "an orphan that names its cluster",
    (s) => s.orphan("shop/a", { tags: { KubernetesCluster: "prod" } }),
    "persistentVolumeReclaimPolicy to Delete",
    "--k8s-tag-cluster-id",
  ],
])("the advice for %s is true of it", (_, arrange, said, unsaid) => {
  const [finding] = findingsOf(arrange);

  expect(textOf(finding)).toContain(said);
  expect(textOf(finding)).not.toContain(unsaid);
});

test("while delete is withheld, no remedy says to delete", () => {
  const scene = newScene();
  scene.released("shop/a");
  scene.bound("shop/b", localPath("/b"));
  const { findings } = judge(withUnread(inventoryOf(scene, newScene("staging")), "volumes", 1));

  expect(findings.map(({ remedy }) => remedy)).toEqual(
    Array(2).fill(expect.stringMatching(/wait, and audit again .* cluster staging: listing volumes failed\.$/)),
  );
});
