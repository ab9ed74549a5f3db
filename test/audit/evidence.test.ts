import { describe, expect, test } from "vitest";
import { localPath } from "../../sandbox/scene.ts";
import { DAY, HOUR } from "../../shared/util/time.ts";
import {
  AS_OF,
  findingsOf,
  inventoryOf,
  judge,
  KEEP_LABEL,
  newScene,
  textOf,
  verdicts,
  withUnread,
} from "../support/judge.ts";

const daysAgo = (days) => new Date(AS_OF.getTime() - days * DAY).toISOString();
const codesOf = ({ signals }, toward) => signals.filter((signal) => signal.toward === toward).map(({ code }) => code);
const DISPOSABLE = { labels: { "pv-auditor/disposable": "true" } };
const CEPH = {
  provisioner: "rbd.csi.ceph.com",
  source: { csi: { driver: "rbd.csi.ceph.com", volumeHandle: "0001-image" } },
};
const manager = (name, field) => ({ manager: name, fieldsV1: { "f:spec": { [`f:${field}`]: {} } } });

function releasedAt(scene, time, options) {
  const made = scene.released("shop/a", options);
  made.volume.status.lastPhaseTransitionTime = time;
  return made;
}

function unusedSince(scene, time, options) {
  const made = scene.bound("shop/a", options);
  made.claim.status.conditions = [{ type: "Unused", status: "True", lastTransitionTime: time }];
  return made;
}

const scaledDownAt = (scene, time) =>
  scene.statefulSet(
    "shop/db",
    1,
    {},
    { managedFields: [{ manager: "kube-controller-manager", subresource: "status", time }] },
  );

/** The one finding of an abandoned PVC, given what monitoring says of its disk and of the PVC itself. */
function monitored({ disk, claim }, arrange = (s) => s.bound("shop/a")) {
  const scene = newScene();
  const made = arrange(scene);
  const sightings = new Map(
    Object.entries({ [made.id]: disk, [made.claim.metadata.uid]: claim }).filter(([, it]) => it),
  );
  return judge({ ...inventoryOf(scene), monitoring: { sightings, failures: [] } }).findings[0];
}

describe("last use", () => {
  const finishedPod = (s) => {
    s.bound("shop/a");
    s.pod("shop/job", ["a"], "Failed").status.containerStatuses = [
      { state: { terminated: { finishedAt: daysAgo(30) } } },
    ];
  };
  const failedJob = (s) => {
    s.bound("shop/a");
    s.workload("Job", "shop/job", ["a"]).status = {
      conditions: [{ type: "Failed", status: "True", lastTransitionTime: daysAgo(30) }],
    };
  };
  test.each([
    ["unused-condition", (s) => unusedSince(s, daysAgo(30))],
    ["phase-change", (s) => releasedAt(s, daysAgo(30))],
    ["finished-run", finishedPod],
    ["finished-run", failedJob],
    ["statefulset-status", (s) => [s.bound("shop/data-db-1"), scaledDownAt(s, daysAgo(30))]],
  ])("comes from %s", (source, arrange) => {
    expect(findingsOf(arrange)).toMatchObject([{ unusedSince: daysAgo(30), unusedSinceSource: source }]);
  });

  test("is not known without a source, which is no gap and holds back no leak", () => {
    const scene = newScene();
    scene.bound("shop/a");
    const report = judge({ ...inventoryOf(scene), monitoring: { sightings: new Map(), failures: ["It is down."] } });

    expect(report.findings).toMatchObject([{ verdict: "leak", unusedSince: null, unusedSinceSource: null }]);
    expect(report).toMatchObject({ coverage: { complete: true }, unseen: ["It is down."] });
  });

  test("is the latest of the sources, and an exact time wins over the day that holds it", () => {
    const day = (days) => ({
      source: "cloudwatch",
      notBefore: Date.parse(daysAgo(days)),
      at: Date.parse(daysAgo(days - 1)),
    });
    const arrange = (s) => unusedSince(s, daysAgo(29.5));

    expect(monitored({ disk: day(20) }, arrange)).toMatchObject({
      unusedSince: daysAgo(19),
      unusedSinceSource: "cloudwatch",
    });
    expect(monitored({ disk: day(30) }, arrange)).toMatchObject({ unusedSince: daysAgo(29.5) });
    expect(monitored({ disk: day(60) }, arrange)).toMatchObject({ unusedSince: daysAgo(29.5) });
  });

  test("a watch that saw no use gives a least time, and starts no quiet period", () => {
    const claim = { source: "prometheus", at: Date.parse(daysAgo(10)), sawNoUse: true };

    expect(monitored({ claim })).toMatchObject({ verdict: "leak", unusedSince: daysAgo(10), unusedAtLeast: true });
  });

  test("a StatefulSet's status yields to a source that watched the PVC, and not to a short watch", () => {
    const arrange = (s) => [scaledDownAt(s, daysAgo(1)), s.bound("shop/data-db-1")][1];
    const watch = (days) => ({ claim: { source: "prometheus", at: Date.parse(daysAgo(days)), sawNoUse: true } });

    const stale = { claim: { source: "prometheus", at: Date.parse(daysAgo(30)), isGlimpse: true } };

    expect(monitored(watch(15), arrange).verdict).toBe("leak");
    expect(monitored(stale, arrange).verdict).toBe("idle");
    expect(monitored(watch(0.5), arrange)).toMatchObject({ verdict: "idle", unusedSinceSource: "statefulset-status" });
  });
});

describe("the quiet period", () => {
  const madeLately = (make) => (s) => {
    s.at = new Date(daysAgo(3));
    make(s);
  };
  const RECENT = [
    ["released-volume", (s) => releasedAt(s, daysAgo(3))],
    ["abandoned-claim", (s) => unusedSince(s, daysAgo(3))],
    ["abandoned-claim", madeLately((s) => s.bound("shop/a"))],
    ["scaled-down-claim", (s) => [s.bound("shop/data-db-1"), scaledDownAt(s, daysAgo(3))]],
    ["orphaned-disk", madeLately((s) => s.orphan("shop/a"))],
    ["orphaned-snapshot", madeLately((s) => s.snapshot({ CSIVolumeSnapshotName: "snapshot-1" }))],
  ];

  test.each(RECENT)("makes a recent %s idle until its day", (rule, arrange) => {
    const [finding] = findingsOf(arrange);

    expect(finding).toMatchObject({ rule, verdict: "idle", leakOn: "2026-12-12", outlook: "unclear" });
    expect(finding.actions).not.toContain("delete");
    expect(findingsOf(arrange, { asOf: new Date("2026-12-12T00:00:00Z") })).toMatchObject([
      { id: finding.id, verdict: "leak", leakOn: null, outlook: null },
    ]);
  });

  test.each(RECENT)("of a %s is replaced by a given minimum age, unless it is given too", (_, arrange) => {
    expect(findingsOf(arrange, { minAgeMs: HOUR })[0].verdict).toBe("leak");
    expect(findingsOf(arrange, { minAgeMs: HOUR, quietPeriodMs: 4 * DAY })[0].leakOn).toBe("2026-12-02");
  });

  const twin = (s) => {
    const { name } = s.mounted("shop/a");
    s.at = new Date(daysAgo(1));
    return s.orphan("shop/a", { tags: { CSIVolumeName: name } });
  };
  const halfDeleted = (s) => {
    const { volume } = releasedAt(s, daysAgo(1), { ...CEPH, className: "gp3" });
    volume.metadata.annotations["pv-auditor/delete-begun"] = `${volume.spec.claimRef.uid} ${daysAgo(40)}`;
    return volume;
  };
  test.each([
    ["a failed reclaim", (s) => releasedAt(s, daysAgo(1), { policy: "Delete" })],
    ["the twin of a retried create", twin],
    ["disposable storage", (s) => unusedSince(s, daysAgo(1), { claim: DISPOSABLE })],
    ["a delete that did not finish", halfDeleted],
  ])("does not hold back %s", (_, arrange) => {
    expect(findingsOf(arrange)).toMatchObject([{ verdict: "leak" }]);
  });

  test("holds back a twin that was in use, and a PV that was used again after a delete stopped", () => {
    const scene = newScene();
    const sightings = new Map([[twin(scene).VolumeId, { source: "cloudwatch", at: Date.parse(daysAgo(0.5)) }]]);
    const reused = (s) => Object.assign(halfDeleted(s).spec.claimRef, { uid: "a-later-claim" });

    expect(judge({ ...inventoryOf(scene), monitoring: { sightings, failures: [] } }).findings[0].verdict).toBe("idle");
    expect(findingsOf(reused)).toMatchObject([{ verdict: "idle", unusedSince: daysAgo(1) }]);
  });

  test("promises no day where something was not read", () => {
    const scene = newScene();
    unusedSince(scene, daysAgo(3));

    expect(judge(withUnread(inventoryOf(scene), "workloads")).findings).toMatchObject([
      { verdict: "unknown", leakOn: null },
    ]);
  });
});

describe("signals toward wanted", () => {
  const setByRamen = {
    managedFields: [manager("csi-provisioner", "accessModes"), manager("ramen", "persistentVolumeReclaimPolicy")],
  };
  const share = (s, options) => {
    const made = s.bound("shop/a", options);
    made.claim.spec.accessModes = ["ReadWriteMany"];
    return made;
  };
  const naming = (kind, namespace, uri) => (s) => [
    s.bound("shop/weights"),
    s.add("ome.io/v1", kind, `${namespace}/model`, { spec: { storage: [{ uri }] } }),
  ];
  const saved = (key) => (s) =>
    s.bound("shop/a", { claim: { annotations: { [key]: '{"apiVersion":"db/v1","kind":"Database"}' } } });

  test.each([
    ["Retain against its StorageClass", "retain-set", (s) => s.released("shop/a", { ...CEPH, className: "gp3" })],
    [
      "Retain from another manager",
      "retain-set",
      (s) => s.released("shop/a", { ...CEPH, className: "gone", volume: setByRamen }),
    ],
    ["a share of unknown use", "share", share],
    ["a name in a spec", "referrer", naming("BaseModel", "shop", "pvc://weights/v3")],
    ["a backup schedule's destination", "referrer", naming("BackupSchedule", "shop", "pvc://weights/mysql")],
    ["a saved copy", "saved-copy", saved("hibernated")],
  ])("%s makes storage idle", (_, code, arrange) => {
    const [finding] = findingsOf(arrange);

    expect(finding.verdict).toBe("idle");
    expect(codesOf(finding, "wanted")).toEqual([code]);
  });

  test.each([
    ["Retain on a cloud disk", (s) => s.released("shop/a")],
    ["Retain on a PV made by hand", (s) => s.released("shop/a", { ...CEPH, className: "gp3", provisioner: null })],
    ["a share that is disposable", (s) => share(s, { claim: DISPOSABLE })],
    ["part of a word in a spec", naming("BaseModel", "shop", "pvc://weights-v2/v3")],
    ["a name in another namespace's spec", naming("BaseModel", "lab", "weights")],
    ["a name in a backup's record", naming("ModelBackup", "shop", "weights")],
    ["a deploy tool's copy of the PVC", saved("kapp.k14s.io/original")],
  ])("%s is still a leak", (_, arrange) => {
    expect(findingsOf(arrange)).toMatchObject([{ verdict: "leak" }]);
  });

  test("a share is a leak only once it has been watched for the whole quiet period", () => {
    const watch = (days) => ({ claim: { source: "prometheus", at: Date.parse(daysAgo(days)), sawNoUse: true } });

    const glimpse = { claim: { source: "prometheus", at: Date.parse(daysAgo(20)), isGlimpse: true } };

    expect(monitored(glimpse, share).verdict).toBe("idle");
    expect(monitored(watch(10), share).verdict).toBe("idle");
    expect(monitored(watch(15), share).verdict).toBe("leak");
  });

  test("a disposable mark that is overruled says by what", () => {
    const [finding] = findingsOf((s) => [
      s.bound("shop/a", { claim: DISPOSABLE }),
      s.workload("CronJob", "shop/nightly", ["a"]),
    ]);

    expect(finding.evidence).toContain(
      "The storage is marked as disposable (pv-auditor/disposable=true), but that mark is overruled: CronJob shop/nightly names it.",
    );
  });
});

describe("an installed operator's leftover", () => {
  const BROKER = { group: "apps.emqx.io", kind: "EMQX", plural: "emqxes" };
  const labels = { "apps.emqx.io/instance": "fleet", "app.kubernetes.io/managed-by": "emqx-operator" };
  function findingWith(change, objects = [], claim = { labels }) {
    const scene = newScene();
    scene.bound("iot/data-fleet-core-0", { claim });
    for (const path of objects) scene.add("apps.emqx.io/v2", "EMQX", path);
    const inventory = inventoryOf(scene);
    Object.assign(inventory.clusters[0], { customKinds: [BROKER], ...change });
    return judge(inventory).findings[0];
  }
  const DUMP = { customKinds: undefined, definedKinds: [BROKER] };

  test("is a leak once the operator's kinds were listed and none of its objects is named", () => {
    expect(findingWith({}).verdict).toBe("leak");
    expect(findingWith({}, ["iot/other"]).verdict).toBe("leak");
    expect(findingWith(DUMP, ["iot/other"]).verdict).toBe("leak");
  });

  test.each([
    ["its object exists", {}, ["iot/fleet"]],
    ["its object is in another namespace", {}, ["operators/fleet"]],
    ["its object has no namespace", {}, ["fleet"]],
    ["only the PVC's name shows its object", {}, ["iot/core"]],
    ["the operator's kind may not be listed", { forbidden: [BROKER] }, []],
    ["a dump shows nothing of the operator", { customKinds: undefined }, []],
  ])("is idle and no likely waste if %s", (_, change, objects) => {
    expect(findingWith(change, objects)).toMatchObject({ verdict: "idle", outlook: "unclear" });
  });

  test("is only likely waste in a dump that has none of the operator's objects", () => {
    expect(findingWith(DUMP)).toMatchObject({ verdict: "idle", outlook: "likely-waste" });
  });

  test("is idle if only an unrelated kind shares a word with its operator's name", () => {
    const monitors = { group: "monitoring.coreos.com", kind: "ServiceMonitor", plural: "servicemonitors" };
    const claim = { labels: { "app.kubernetes.io/managed-by": "search-service-operator" } };

    expect(findingWith({ customKinds: [monitors] }, [], claim).verdict).toBe("idle");
  });

  test("stays idle if it holds a saved copy of the object", () => {
    const annotations = { "apps.emqx.io/saved": "apiVersion: apps.emqx.io/v2\nkind: EMQX\n" };

    expect(findingWith({}, [], { labels, annotations })).toMatchObject({ verdict: "idle", outlook: "unclear" });
  });
});

describe("the outlook", () => {
  const FLUX = {
    labels: { "kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux" },
  };
  const flux =
    (ids, name = "a") =>
    (s) => [
      s.bound(`shop/${name}`, { claim: FLUX }),
      s.add("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux/apps", {
        status: ids && { inventory: { entries: ids.map((id) => ({ id })) } },
      }),
    ];
  const argo = (resource) => (s) => [
    s.bound("shop/a", {
      claim: { annotations: { "argocd.argoproj.io/tracking-id": "shop:/PersistentVolumeClaim:shop/a" } },
    }),
    s.add("argoproj.io/v1alpha1", "Application", "argocd/shop", {
      status: { resources: [{ kind: "PersistentVolumeClaim", namespace: "shop", name: "a", ...resource }] },
    }),
  ];
  const ownedBy = (apiVersion, kind, status, claim) => (s) => {
    const { metadata } = s.add(apiVersion, kind, "shop/run", { status });
    s.bound("shop/a", { claim: { ownerReferences: [{ kind, name: "run", uid: metadata.uid }], ...claim } });
  };
  const workflow = (status, claim) => ownedBy("argoproj.io/v1alpha1", "Workflow", status, claim);
  const ended = daysAgo(30);
  const afterRun = (s, name, days = 100) => [
    s.bound(`shop/${name}`),
    s.pod("shop/run", [name], "Failed", { creationTimestamp: daysAgo(days) }),
  ];
  const paused = (days) => (s) => [unusedSince(s, daysAgo(days)), s.workload("Deployment", "shop/web", ["a"])];

  test.each([
    ["likely-waste", "Flux no longer lists it", flux([])],
    ["unclear", "Flux lists it", flux(["shop_a__PersistentVolumeClaim"])],
    ["unclear", "Flux lists its StatefulSet", flux(["shop_db_apps_StatefulSet"], "data-db-0")],
    ["unclear", "Flux has no inventory yet", flux(undefined)],
    ["likely-waste", "Argo CD wants to prune it", argo({ requiresPruning: true })],
    ["unclear", "Argo CD lists it", argo({})],
    ["likely-waste", "its Workflow failed", workflow({ phase: "Failed", finishedAt: ended })],
    ["unclear", "its Workflow is running again", workflow({ phase: "Running", finishedAt: ended })],
    ["unclear", "its Workflow failed yesterday", workflow({ phase: "Failed", finishedAt: daysAgo(1) })],
    [
      "likely-wanted",
      "a person keeps a failed run's PVC",
      workflow({ phase: "Failed", finishedAt: ended }, KEEP_LABEL),
    ],
    ["likely-waste", "its PipelineRun ended", ownedBy("tekton.dev/v1", "PipelineRun", { completionTime: ended })],
    [
      "likely-waste",
      "its SparkApplication ended",
      ownedBy("spark.io/v1", "SparkApplication", { applicationState: { state: "FAILED" }, terminationTime: ended }),
    ],
    [
      "unclear",
      "its database has failed",
      ownedBy("db.io/v1", "Database", { phase: "Failed", conditions: [{ type: "Failed", status: "True" }] }),
    ],
    [
      "unclear",
      "a CronJob names it, beside a run of long ago",
      (s) => [afterRun(s, "a"), s.workload("CronJob", "shop/cron", ["a"])],
    ],
    [
      "unclear",
      "a finished pod names a parked replica",
      (s) => [afterRun(s, "data-db-0", 30), s.statefulSet("shop/db", 0)],
    ],
    ["unclear", "a pod failed yesterday, with no end time", (s) => afterRun(s, "a", 1)],
    ["likely-wanted", "it was paused for the weekend", paused(2)],
    ["unclear", "it was paused for 89 days", paused(89)],
    ["likely-waste", "it was paused for 90 days", paused(90)],
    [
      "unclear",
      "Helm has kept it for 100 days",
      (s) => unusedSince(s, daysAgo(100), { claim: { annotations: { "helm.sh/resource-policy": "keep" } } }),
    ],
  ])("is %s if %s", (outlook, _, arrange) => {
    const [finding] = findingsOf(arrange);

    expect(finding.outlook).toBe(outlook);
    expect(finding.actions).not.toContain("delete");
  });

  test("never says that a tool would make again what it no longer lists", () => {
    expect(textOf(findingsOf(flux([]))[0])).not.toContain("again");
    expect(textOf(findingsOf(flux(["shop_a__PersistentVolumeClaim"]))[0])).toContain("would make it again");
  });

  test("goes by the inventory in the PVC's own cluster", () => {
    const [prod, staging] = [newScene("prod"), newScene("staging")];
    flux(["shop_a__PersistentVolumeClaim"])(prod);
    flux([])(staging);

    expect(judge(inventoryOf(prod, staging)).findings).toMatchObject([
      { cluster: "staging", outlook: "likely-waste" },
      { cluster: "prod", outlook: "unclear" },
    ]);
  });

  test("ranks before cost, and the likely waste is totalled", () => {
    const scene = newScene();
    paused(100)(scene);
    scene.bound("shop/large", { gib: 500 });
    scene.workload("Deployment", "shop/other", ["large"]);
    const report = judge(inventoryOf(scene));

    expect(report.findings.map(({ claim }) => claim)).toEqual(["shop/a", "shop/large"]);
    expect(report.likelyWaste).toEqual({ count: 1, monthlyCost: 8 });
  });

  test("says that a keep mark's Helm release seems to be gone, and decides nothing by it", () => {
    const annotations = { "helm.sh/resource-policy": "keep", "meta.helm.sh/release-name": "tune" };
    const [finding] = findingsOf((s) => s.bound("runs/a", { claim: { annotations } }));

    expect(codesOf(finding, "waste")).toEqual(["keeper-gone"]);
    expect(finding).toMatchObject({ verdict: "kept", outlook: "unclear" });
  });
});

test("Terraform's tag keeps a disk only if no driver copied it there", () => {
  const tags = { ManagedBy: "terraform" };
  const byHand = (s) => {
    s.released("shop/a", { tags }).disk.Tags = [{ Key: "ManagedBy", Value: "terraform" }];
  };

  expect(verdicts(findingsOf((s) => s.orphan("shop/a", { tags })))).toEqual(["leak orphaned-disk"]);
  expect(verdicts(findingsOf(byHand))).toEqual(["kept released-volume"]);
});

test("a local PV says when its node is gone", () => {
  const textOn = (node) => textOf(findingsOf((s) => s.released("shop/a", localPath("/data/a", node)))[0]);

  expect(textOn("node-9")).toContain(
    "node node-9, which is no longer in the cluster, so deleting the PV will free nothing",
  );
  expect(textOn("node-1")).not.toContain("free nothing");
});

test("storage that Kubernetes did not make is totalled, and is no finding", () => {
  const scene = newScene();
  scene.disk({ gib: 50 });
  scene.disk({ attachedTo: "i-other" });
  scene.orphan("shop/a");
  scene.snapshot({});
  scene.snapshot({ "pv-auditor/action": "delete-1" }, { VolumeSize: 20 });
  const report = judge(inventoryOf(scene));

  expect(verdicts(report.findings)).toEqual(["leak orphaned-disk"]);
  expect(report.notJudged).toEqual({
    disks: { count: 1, monthlyCost: 4 },
    snapshots: { count: 1, monthlyCost: 5 },
    safetySnapshots: { count: 1, monthlyCost: 1 },
  });
});
