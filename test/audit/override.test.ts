import { expect, test } from "vitest";
import { nfsShare } from "../../sandbox/scene.ts";
import { examine } from "../../shared/providers/registry.ts";
import { DEAD_ENDS, finishedJob, stoppedDeployment } from "../support/dead-ends.ts";
import { AS_OF, inventoryOf, KEEP_LABEL, newScene, withUnread } from "../support/judge.ts";

function review(arrange, { options = {}, change = (inventory) => inventory } = {}) {
  const scene = newScene();
  arrange(scene);
  const { examined } = examine(change(inventoryOf(scene)), { asOf: AS_OF, ...options });
  const { finding, overrideReview } = examined.find(({ finding }) =>
    ["idle", "kept", "leak"].includes(finding.verdict),
  );
  return { ...finding, ...overrideReview };
}

const paused = (s, options) => [s.statefulSet("shop/db", 0), s.bound("shop/data-db-0", options)][1];

test.each(Object.entries(DEAD_ENDS).filter(([name]) => !name.includes("quiet")))(
  "%s can be overridden, and offers no ordinary delete",
  (_, { path, make }) => {
    const { canOverride, actions, objections, signals } = review((s) => make(s, path));

    expect(canOverride).toBe(true);
    expect(actions).not.toContain("delete");
    expect(objections).toHaveLength(signals.filter(({ toward }) => toward === "wanted").length);
  },
);

test("a leak needs no override", () => {
  expect(review((s) => s.bound("shop/a"))).toMatchObject({ verdict: "leak", canOverride: false });
});

const ended = { labels: { "pv-auditor/keep": "true" }, annotations: { "pv-auditor/keep-note": "until 2026-09-01" } };
const attachment = (s, { name }) =>
  s.add("storage.k8s.io/v1", "VolumeAttachment", "csi-1", {
    spec: { nodeName: "node-1", source: { persistentVolumeName: name } },
    status: { attached: true },
  });

test.each([
  ["the PVC is marked keep", "a person marked", (s) => paused(s, { claim: KEEP_LABEL })],
  ["the PV is marked keep", "a person marked", (s) => paused(s, { volume: KEEP_LABEL })],
  ["the disk is marked keep", "a person marked", (s) => paused(s, { tags: { "pv-auditor/keep": "" } })],
  ["the namespace is marked keep", "a person marked", (s) => [s.namespace("shop", KEEP_LABEL), paused(s)]],
  ["it has one of audit.keepMarks", "a person marked", (s) => paused(s, { claim: { labels: { hold: "legal" } } })],
  ["its keep has ended, and the mark is left", "unkeep", (s) => paused(s, { claim: ended })],
  ["its disk is attached", "may be in use", (s) => paused(s, { attachedTo: "i-1" })],
  ["a VolumeAttachment holds it", "VolumeAttachment", (s) => attachment(s, paused(s))],
  ["a StatefulSet needs it now", "needs it", (s) => [s.statefulSet("shop/db", 1), s.bound("shop/data-db-0")]],
  [
    "a live pod wants its deleted PVC",
    "Pod shop/app",
    (s) => [s.released("shop/a"), s.pod("shop/app", ["a"], "Pending")],
  ],
  [
    "another PV has the same data",
    "same storage",
    (s) => [paused(s, nfsShare("a")), s.mounted("other/b", { ...nfsShare("a"), provisioner: null, policy: "Retain" })],
  ],
  ["its PV was made by hand", "by hand", (s) => paused(s, { ...nfsShare("a"), provisioner: null })],
  ["Velero is restoring", "Velero", (s) => [paused(s), s.add("velero.io/v1", "Restore", "velero/all")]],
  [
    "too many workloads name it",
    "more than 25",
    (s) => [s.bound("shop/a"), Array.from({ length: 26 }, (_, n) => stoppedDeployment(s, `shop/web-${n}`, "a"))],
  ],
])("nobody may override if %s", (_, why, arrange) => {
  const { canOverride, refusal } = review(arrange, { options: { keepMarks: [{ key: "hold" }] } });

  expect(canOverride).toBe(false);
  expect(refusal.toLowerCase()).toContain(why.toLowerCase());
});

test.each(["pods", "workloads", "namespaces", "attachments", "snapshots", "autoscalers"])(
  "nobody may override if the %s could not be read",
  (list) => {
    const kept = (s) => paused(s, { claim: { annotations: { "helm.sh/resource-policy": "keep" } } });

    expect(review(kept).canOverride).toBe(true);
    expect(review(kept, { change: (inventory) => withUnread(inventory, list) }).canOverride).toBe(false);
  },
);

test("hundreds of finished runs are one objection", () => {
  const { objections } = review((s) => [
    s.bound("shop/a"),
    Array.from({ length: 300 }, (_, n) => finishedJob(s, `shop/run-${n}`, "a")),
  ]);

  expect(objections).toEqual([{ id: "finished-runs", text: expect.stringContaining("295 more") }]);
});

const ownedBy = (kind, name) => ({ ownerReferences: [{ apiVersion: "batch/v1", kind, name, uid: "u" }] });

test.each([
  ["a Job's pod", {}, ownedBy("Job", "import"), "`kubectl delete -n shop job/import`"],
  ["a bare pod", {}, {}, "`kubectl delete -n shop pod/import-x`"],
  [
    "a pod that was evicted from a live workload",
    {},
    ownedBy("ReplicaSet", "web"),
    "`kubectl delete -n shop pod/import-x`",
  ],
  [
    "the pod of a Job that owns the PVC, and would take it along",
    ownedBy("Job", "import"),
    ownedBy("Job", "import"),
    "`kubectl delete -n shop pod/import-x --cascade=orphan`",
  ],
])("if %s holds the PVC, the review gives the command that removes it", (_, claim, pod, command) => {
  const { canOverride, heldByRun } = review((s) => {
    finishedJob(s, "shop/import", "a");
    s.pod("shop/import-x", ["a"], "Succeeded", pod);
    s.bound("shop/a", { claim });
  });

  expect(canOverride).toBe(true);
  expect(heldByRun).toContain(command);
});

const argoApp = (s, resources) =>
  s.add("argoproj.io/v1alpha1", "Application", "argocd/shop", { status: { resources } });
const tracked = { claim: { annotations: { "argocd.argoproj.io/tracking-id": "shop:/PersistentVolumeClaim:shop/a" } } };

test.each([
  [
    "Argo CD would make this PVC again",
    (s) => [argoApp(s, [{ kind: "PersistentVolumeClaim", namespace: "shop", name: "a" }]), s.bound("shop/a", tracked)],
  ],
  ["Argo CD may make this PVC again", (s) => s.bound("shop/a", tracked)],
  ["If StatefulSet shop/db is scaled up", paused],
  [
    "The software that manages Herd shop/main may make this PVC again",
    (s) => [
      s.add("zoo.example/v1", "Herd", "shop/main"),
      s.bound("shop/a", { claim: { labels: { "zoo.example/herd": "main" } } }),
    ],
  ],
  ["CronJob shop/report cannot start a pod", (s) => [s.workload("CronJob", "shop/report", ["a"]), s.bound("shop/a")]],
])("the review warns: %s", (words, arrange) => {
  expect(review(arrange).warnings).toEqual([expect.stringContaining(words)]);
});

test("the review does not say that a GitOps tool would make again what has left Git", () => {
  const other = [{ kind: "Service", namespace: "shop", name: "web" }];

  expect(review((s) => [argoApp(s, other), s.bound("shop/a", tracked)])).toMatchObject({
    canOverride: true,
    warnings: [],
  });
});
