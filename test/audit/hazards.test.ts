import { expect, test } from "vitest";
import { LAST_APPLIED } from "../../shared/kubernetes/objects/metadata.ts";
import {
  findingsOf,
  inventoryOf,
  judge,
  KEEP_LABEL,
  LONG_AGO,
  MINUTES_AGO,
  newScene,
  textOf,
  verdicts,
} from "../support/judge.ts";

const applied = (manifest) => ({ annotations: { [LAST_APPLIED]: JSON.stringify(manifest) } });
const retain = { spec: { persistentVolumeReclaimPolicy: "Retain" } };
const deleted = (at) => ({ deletionTimestamp: at.toISOString() });
const whenScaled = { persistentVolumeClaimRetentionPolicy: { whenScaled: "Delete" } };
const retainClass = (s) => s.add("storage.k8s.io/v1", "StorageClass", "safe", { reclaimPolicy: "Retain" });
const waitingClaim = (s, path, spec = {}) =>
  s.add("v1", "PersistentVolumeClaim", path, { spec, status: { phase: "Pending" } });
const attach = (s, { name }, nodeName) =>
  s.add("storage.k8s.io/v1", "VolumeAttachment", "csi-1", {
    spec: { nodeName, source: { persistentVolumeName: name } },
  });

function pendingIn(s, zone) {
  s.mounted("web/other");
  s.bound("shop/a").volume.spec.nodeAffinity.required.nodeSelectorTerms[0].matchExpressions = [
    { key: "topology.ebs.csi.aws.com/zone", operator: "In", values: [zone] },
  ];
  s.pod("shop/app", ["a"], "Pending").spec.nodeName = undefined;
}

test.each([
  [
    "at-risk recycle-policy",
    "The StorageClass's policy does not override the PV's",
    ["protect"],
    (s) => [retainClass(s), s.mounted("shop/a", { policy: "Recycle", className: "safe" })],
  ],
  [
    "at-risk policy-mismatch",
    'StorageClass "safe"',
    ["protect"],
    (s) => [retainClass(s), s.mounted("shop/a", { className: "safe", claim: KEEP_LABEL })],
  ],
  ["at-risk misplaced-policy", "in PVC shop/a", ["protect"], (s) => s.mounted("shop/a", { claim: applied(retain) })],
  [
    "at-risk misplaced-policy",
    "StatefulSet shop/db",
    ["protect"],
    (s) => [
      s.mounted("shop/data-db-0"),
      s.statefulSet(
        "shop/db",
        1,
        {},
        applied({ spec: { volumeClaimTemplates: [{ metadata: { name: "data" }, ...retain }] } }),
      ),
    ],
  ],
  [
    "at-risk terminating-in-use",
    "Pod shop/a-pod",
    ["protect"],
    (s) => s.mounted("shop/a", { claim: deleted(MINUTES_AGO) }),
  ],
  [
    "at-risk terminating-in-use",
    "the PVC is deleted too",
    ["protect"],
    (s) => s.mounted("shop/a", { volume: deleted(LONG_AGO) }),
  ],
  [
    "at-risk deleted-on-scale-down",
    "Scaling StatefulSet shop/db to zero",
    ["protect"],
    (s) => [s.mounted("shop/data-db-0"), s.statefulSet("shop/db", 1, whenScaled)],
  ],
  [
    "broken stranded-volume",
    "The nodes do not run this PV's storage driver",
    [],
    (s) => {
      s.objects[0].metadata.labels["topology.ebs.csi.eks.amazonaws.com/zone"] = "us-east-1a";
      pendingIn(s, "us-east-1a");
    },
  ],
  ...[{}, deleted(LONG_AGO)].map((claim) => [
    "broken stuck-terminating",
    "Discovery failed",
    [],
    (s) => {
      s.namespace("shop", deleted(LONG_AGO)).status = { conditions: [{ status: "True", message: "Discovery failed" }] };
      s.bound("shop/a", { claim });
    },
  ]),
  ["broken missing-disk", "Recycle Bin", [], (s) => [s.mounted("web/other"), s.bound("shop/a"), s.disks.pop()]],
  ["broken stranded-volume", "us-east-1d", [], (s) => pendingIn(s, "us-east-1d")],
  ["broken stale-attachment", "node-9", [], (s) => attach(s, s.mounted("shop/a"), "node-9")],
  ["broken stale-attachment", "pvc-gone", [], (s) => attach(s, { name: "pvc-gone" }, "node-9")],
  [
    "broken stuck-terminating",
    "external-attacher/ebs",
    [],
    (s) => s.released("shop/a", { volume: { ...deleted(LONG_AGO), finalizers: ["external-attacher/ebs"] } }),
  ],
  [
    "broken stuck-terminating",
    "Pod shop/job has finished",
    [],
    (s) => [s.bound("shop/a", { claim: deleted(LONG_AGO) }), s.pod("shop/job", ["a"], "Succeeded")],
  ],
])("%s, naming %s", (expected, words, actions, arrange) => {
  const findings = findingsOf(arrange);

  expect(verdicts(findings)).toEqual([expected]);
  expect(findings[0].actions).toEqual(actions);
  expect(textOf(findings[0])).toContain(words);
});

test.each([
  [
    "Retain in a set's own retention policy",
    (s) => [
      s.mounted("shop/data-db-0"),
      s.statefulSet(
        "shop/db",
        1,
        {},
        applied({ spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Retain" } } }),
      ),
    ],
  ],
  [
    "a misplaced Retain on a PV that is Retain anyway",
    (s) => s.mounted("shop/a", { policy: "Retain", claim: applied(retain) }),
  ],
  [
    "an annotation that is not JSON",
    (s) => s.mounted("shop/a", { claim: { annotations: { [LAST_APPLIED]: "Retain{" } } }),
  ],
  [
    "a teardown of pod and PVC together",
    (s) => [
      s.bound("shop/a", { claim: deleted(MINUTES_AGO) }),
      s.pod("shop/app", ["a"], "Running", deleted(MINUTES_AGO)),
    ],
  ],
  ["a pending pod whose zone has a node, under another label", (s) => pendingIn(s, "us-east-1a")],
  [
    "whenScaled: Delete on several replicas",
    (s) => [s.mounted("shop/data-db-0"), s.statefulSet("shop/db", 3, whenScaled)],
  ],
  [
    "whenScaled: Delete on a Retain PV",
    (s) => [s.mounted("shop/data-db-0", { policy: "Retain" }), s.statefulSet("shop/db", 1, whenScaled)],
  ],
  ["an attachment to a node that exists", (s) => attach(s, s.mounted("shop/a"), "node-1")],
  [
    "a new PV whose disk was made after the disks were read",
    (s) => [s.mounted("web/other"), Object.assign(s, { at: MINUTES_AGO }).mounted("shop/a"), s.disks.pop()],
  ],
])("%s is no hazard", (_, arrange) => {
  expect(findingsOf(arrange)).toEqual([]);
});

test("a Delete PV whose disk another cluster names is at risk, and the other is no leak", () => {
  const prod = newScene();
  const old = newScene("old");
  const { id } = prod.mounted("shop/orders");
  old.released("shop/orders", { source: { csi: { driver: "ebs.csi.aws.com", volumeHandle: id } } });

  expect(judge(inventoryOf(prod, old)).findings).toMatchObject([
    { rule: "shared-disk", cluster: "prod" },
    { verdict: "idle", cluster: "old" },
  ]);
});

test("an owner on a Released PV is stale, unless it is a node that exists", () => {
  const ownedBy = (kind, name) =>
    verdicts(findingsOf((s) => s.released("shop/a", { volume: { ownerReferences: [{ kind, name }] } })));

  expect(ownedBy("ApplicationContext", "media")).toEqual(["broken stale-owner", "leak released-volume"]);
  expect(ownedBy("Node", "node-9")).toEqual(["broken stale-owner", "leak released-volume"]);
  expect(ownedBy("Node", "node-1")).toEqual(["leak released-volume"]);
});

test("a waiting PVC blocks on a Released PV, and rebind is offered only for the old name", () => {
  const sameName = findingsOf((s) => [s.released("shop/a"), waitingClaim(s, "shop/a")]);
  const stranger = findingsOf((s) => waitingClaim(s, "other/b", { volumeName: s.released("shop/a").name }));

  expect(sameName).toMatchObject([{ rule: "blocked-rebind", actions: ["rebind"] }, { verdict: "idle" }]);
  expect(stranger).toMatchObject([{ rule: "blocked-rebind", actions: [] }, { verdict: "idle" }]);
});
