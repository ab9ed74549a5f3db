import { describe, expect, test } from "vitest";
import { localPath } from "../../sandbox/scene.ts";
import {
  findingsOf,
  inventoryOf,
  judge,
  KEEP_LABEL,
  MINUTES_AGO,
  newScene,
  textOf,
  verdicts,
} from "../support/judge.ts";

const names = (claimName) => ({ volumes: [{ persistentVolumeClaim: { claimName } }] });
const ownedBy = (kind, name) => ({ ownerReferences: [{ kind, name, uid: "owner" }] });

test("finds nothing in a healthy estate, or in disks that are none of its business", () => {
  const findings = findingsOf((s) => {
    s.mounted("shop/orders", { policy: "Retain" });
    s.bound("shop/starting");
    s.pod("shop/starting-0", ["starting"], "Pending");
    s.disk({ tags: { Name: "build server" } });
    s.disk({ tags: { "kubernetes.io/cluster/prod": "owned", "k8s.io/etcd/main": "a" } });
    s.disk({ tags: { "karpenter.sh/discovery": "prod" } });
    s.disk({ tags: { "karpenter.sh/nodepool": "default" }, attachedTo: s.instanceId });
    s.snapshot({ CSIVolumeName: "pvc-1", "velero.io/backup": "daily" }, { StartTime: new Date("2026-11-01") });
  });
  expect(findings).toEqual([]);
});

test("spares whatever is still in flight", () => {
  const arrange = (s) => {
    s.at = MINUTES_AGO;
    s.bound("shop/new");
    s.orphan("shop/newer");
    s.released("shop/going", { policy: "Delete" });
    s.snapshot({ CSIVolumeSnapshotName: "snapshot-1" });
  };
  expect(findingsOf(arrange)).toEqual([]);
  expect(findingsOf(arrange, { minAgeMs: 90_000 })).toHaveLength(4);
});

test("says how many findings the minimum age hid, and finds no gap on their account", () => {
  const scene = newScene();
  scene.released("shop/old");
  scene.at = MINUTES_AGO;
  scene.mounted("shop/healthy");
  scene.bound("shop/new");
  scene.orphan("shop/newer");
  const inventory = inventoryOf(scene);
  inventory.cloud.otherClusters = [{ name: "staging", location: "us-east-1" }];

  expect(judge(inventory)).toMatchObject({ hiddenByMinAge: 2, coverage: { complete: true } });
  expect(judge(inventory, { minAgeMs: 0 })).toMatchObject({ hiddenByMinAge: 0, findings: { length: 3 } });
});

describe("volumes", () => {
  test("a Released PV is one leak, with its old PVC and its disk's cost", () => {
    expect(findingsOf((s) => s.released("shop/db"))).toMatchObject([
      {
        rule: "released-volume",
        verdict: "leak",
        claim: "shop/db",
        monthlyCost: 8,
        actions: ["delete", "rebind", "keep"],
        unusedSince: "2026-08-01T00:00:00.000Z",
      },
    ]);
  });

  test("after a reinstall it names the fresh PV, and warns that the old may be the only copy", () => {
    const scene = newScene();
    scene.released("wiki/pages");
    const fresh = scene.mounted("wiki/pages");
    const [finding, ...others] = judge(inventoryOf(scene)).findings;

    expect(finding.verdict).toBe("leak");
    expect(others).toEqual([]);
    expect(finding.evidence.join()).toMatch(new RegExp(`${fresh.name}.*only copy`));
  });

  test.each([
    ["Deployment shop/app still wants a PVC named shop/db", (s) => s.workload("Deployment", "shop/app", ["db"])],
    [
      "PersistentVolumeClaim shop/db (Lost)",
      (s, { name }) =>
        s.add("v1", "PersistentVolumeClaim", "shop/db", { spec: { volumeName: name }, status: { phase: "Lost" } }),
    ],
  ])("a Released PV is idle, given %s", (referrer, refer) => {
    expect(findingsOf((s) => refer(s, s.released("shop/db")))).toMatchObject([
      { verdict: "idle", summary: expect.stringContaining(referrer) },
    ]);
  });

  test.each([
    ["the same path, pinned to no node", localPath("/data/a").source, { hostPath: { path: "/data/a" } }, "idle"],
    ["a path beneath it", { nfs: { server: "nas", path: "/a" } }, { nfs: { server: "nas", path: "/a/b" } }, "idle"],
    ["the export above it", { nfs: { server: "nas", path: "/a/b" } }, { nfs: { server: "nas", path: "/a" } }, "leak"],
    [
      "a path that only begins alike",
      { nfs: { server: "nas", path: "/a" } },
      { nfs: { server: "nas", path: "/ab" } },
      "leak",
    ],
    [
      "the same in-tree disk",
      { gcePersistentDisk: { pdName: "a" } },
      { gcePersistentDisk: { pdName: "a", readOnly: true } },
      "idle",
    ],
  ])("a Released PV beside one that is mounted on %s", (_, released, mounted, verdict) => {
    const findings = findingsOf((s) => [
      s.released("shop/a", { source: released }),
      s.mounted("shop/b", { source: mounted, policy: "Retain" }),
    ]);
    expect(verdicts(findings)).toEqual([`${verdict} released-volume`]);
  });

  test.each([
    ["a dynamic local path", localPath("/data/a"), true],
    ["a bucket made by hand", { provisioner: null, source: { csi: { driver: "gcs", volumeHandle: "bucket" } } }, false],
    ["an NFS export made by hand", { provisioner: null, source: { nfs: { server: "nas", path: "/a" } } }, false],
    ["an EBS volume made by hand", { provisioner: null }, true],
  ])("delete is offered only where it frees the storage: %s", (_, options, offered) => {
    const [finding] = findingsOf((s) => s.released("shop/db", options));
    expect(finding.verdict).toBe("leak");
    expect(finding.actions.includes("delete")).toEqual(offered);
  });

  test.each(["aws://us-east-1a/", "aws:///", ""])("an in-tree id written %svol-… joins its disk", (prefix) => {
    const findings = findingsOf((s) => {
      const { VolumeId } = s.orphan("shop/old", { type: "gp2" });
      s.released("shop/old", { source: { awsElasticBlockStore: { volumeID: prefix + VolumeId } } });
    });
    expect(findings).toMatchObject([{ rule: "released-volume", monthlyCost: 10 }]);
  });

  test("Auto Mode's driver joins its disk, and a node-local handle is no missing disk", () => {
    const findings = findingsOf((s) => {
      s.mounted("shop/auto").volume.spec.csi.driver = "ebs.csi.eks.amazonaws.com";
      for (const name of ["a", "b"])
        s.mounted(`shop/${name}`, {
          source: { csi: { driver: "ebs.csi.aws.com", volumeHandle: "local-ebs://dev/xvdbz" } },
        });
    });
    expect(findings).toEqual([]);
  });

  test("an EBS volume whose handle makes no sense is never offered a delete with no snapshot", () => {
    const source = { csi: { driver: "ebs.csi.aws.com", volumeHandle: "vol-0123abcd." } };
    expect(findingsOf((s) => s.released("shop/a", { source }))).toMatchObject([{ rule: "missing-disk", actions: [] }]);
  });

  test("a path cannot pass itself off as a suggested command", () => {
    const [{ remedy }] = findingsOf((s) => s.released("shop/a", localPath("/`kubectl delete ns prod`")));
    expect(remedy.match(/`kubectl \w+/g)).toEqual(["`kubectl patch"]);
  });

  test("a reclaim that never happened is a leak, and repeats a Failed PV's message", () => {
    const findings = findingsOf((s) => {
      s.released("shop/refused", { policy: "Delete", gib: 200 });
      Object.assign(s.released("shop/local", { ...localPath("/a"), policy: "Delete" }).volume.status, {
        phase: "Failed",
        message: "no deletable volume plugin",
      });
    });
    expect(findings).toMatchObject([
      { rule: "failed-reclaim", verdict: "leak", actions: ["delete", "protect", "keep"] },
      { rule: "failed-reclaim", verdict: "leak", actions: ["protect", "keep"] },
    ]);
    expect(textOf(findings[1])).toContain("no deletable volume plugin");
  });

  test("an Available PV is idle, or kept if it is reserved", () => {
    const findings = findingsOf((s) => {
      for (const claimRef of [undefined, { namespace: "shop", name: "soon" }]) {
        const { volume } = s.released("shop/soon");
        volume.spec.claimRef = claimRef;
        volume.status.phase = "Available";
      }
    });
    expect(verdicts(findings)).toEqual(["idle unclaimed-volume", "kept unclaimed-volume"]);
  });

  test("two Released PVs on one disk are one idle finding", () => {
    const findings = findingsOf((s) => {
      const { id } = s.released("shop/a");
      s.released("shop/b", { source: { csi: { driver: "ebs.csi.aws.com", volumeHandle: id } } });
    });
    expect(findings).toMatchObject([{ verdict: "idle", monthlyCost: 8 }]);
  });

  test("a path is shared on one node only", () => {
    const on = (node) =>
      findingsOf((s) => [
        s.released("shop/a", localPath("/data/")),
        s.mounted("shop/b", { ...localPath("/data", node), policy: "Retain" }),
      ]);
    expect(verdicts([...on("node-1"), ...on("node-2")])).toEqual(["idle released-volume", "leak released-volume"]);
  });
});

describe("claims", () => {
  test.each([
    ["Pod shop/done", (s) => s.pod("shop/done", ["data"], "Succeeded")],
    ...["Deployment", "DaemonSet", "ReplicaSet", "Job", "CronJob"].map((kind) => [
      `${kind} shop/app`,
      (s) => s.workload(kind, "shop/app", ["data"]),
    ]),
    ["StatefulSet shop/app", (s) => s.statefulSet("shop/app", 0, { template: { spec: names("data") } })],
    [
      "Rollout shop/app",
      (s) => s.add("argoproj.io/v1alpha1", "Rollout", "shop/app", { spec: { template: { spec: names("data") } } }),
    ],
    [
      "ClusterWorkflowTemplate train",
      (s) => s.add("argoproj.io/v1alpha1", "ClusterWorkflowTemplate", "train", { spec: names("data") }),
    ],
    [
      "VirtualMachine shop/vm",
      (s) =>
        s.add("kubevirt.io/v1", "VirtualMachine", "shop/vm", { spec: { volumes: [{ dataVolume: { name: "data" } }] } }),
    ],
    [
      "PersistentVolumeClaim shop/clone",
      (s) =>
        s.add("v1", "PersistentVolumeClaim", "shop/clone", {
          spec: { dataSource: { kind: "PersistentVolumeClaim", name: "data" } },
        }),
    ],
    ["PipelineRun shop/build", (_, { claim }) => Object.assign(claim.metadata, ownedBy("PipelineRun", "build"))],
    [
      "Argo CD",
      (_, { claim }) => Object.assign(claim.metadata, { annotations: { "argocd.argoproj.io/tracking-id": "shop" } }),
    ],
    [
      "Flux",
      (_, { claim }) => Object.assign(claim.metadata, { labels: { "kustomize.toolkit.fluxcd.io/name": "shop" } }),
    ],
    [
      "VolumeSnapshot",
      (_, { claim }) => claim.metadata.finalizers.push("snapshot.storage.kubernetes.io/pvc-as-source-protection"),
    ],
    ["is not finished", (s, { id }) => s.snapshot({}, { VolumeId: id, State: "pending" })],
    [
      "attached to i-1",
      (_, { disk }) => Object.assign(disk, { State: "in-use", Attachments: [{ InstanceId: "i-1" }] }),
    ],
    [
      "Unused condition",
      (s, { claim }) =>
        Object.assign(claim.status, { conditions: [{ type: "Unused", status: "False", lastTransitionTime: s.at }] }),
    ],
  ])("a PVC is idle, not a leak, given %s", (referrer, refer) => {
    const findings = findingsOf((s) => refer(s, s.bound("shop/data")));
    expect(findings).toMatchObject([{ rule: "idle-claim", verdict: "idle", actions: ["keep"] }]);
    expect(textOf(findings[0])).toContain(referrer);
  });

  test.each([
    ["a pod in another namespace", (s) => s.pod("other/app", ["data"])],
    [
      "a Deployment's old ReplicaSet",
      (s) => s.workload("ReplicaSet", "shop/app-1", ["data"], ownedBy("Deployment", "app")),
    ],
  ])("a PVC is still a leak, given %s", (_, arrange) => {
    expect(verdicts(findingsOf((s) => [s.bound("shop/data"), arrange(s)]))).toEqual(["leak abandoned-claim"]);
  });

  test("an ephemeral volume's PVC is in use", () => {
    const findings = findingsOf((s) => {
      s.bound("shop/job-scratch");
      s.pod("shop/job", []).spec.volumes.push({ name: "scratch", ephemeral: {} });
    });
    expect(findings).toEqual([]);
  });

  test("age runs from the Unused condition, where there is one", () => {
    const since = (lastTransitionTime) =>
      findingsOf((s) =>
        Object.assign(s.bound("shop/data").claim.status, {
          conditions: [{ type: "Unused", status: "True", lastTransitionTime }],
        }),
      );
    expect(since(MINUTES_AGO)).toEqual([]);
    expect(since("2026-11-01T00:00:00Z")).toMatchObject([{ verdict: "leak", unusedSince: "2026-11-01T00:00:00.000Z" }]);
  });

  const scaler = (kind, limit) => (s) =>
    s.add("any/v1", kind, "shop/auto", { spec: { scaleTargetRef: { kind: "StatefulSet", name: "my-db" }, ...limit } });
  test.each([
    ["beyond the replicas", 2, {}, undefined, "leak scaled-down-claim"],
    ["within the replicas", 3, {}, undefined, "idle idle-claim"],
    ["at zero replicas", 0, {}, undefined, "idle scaled-down-claim"],
    ["below ordinals.start", 1, { ordinals: { start: 5 } }, undefined, "idle scaled-down-claim"],
    [
      "within an autoscaler's reach",
      1,
      {},
      scaler("HorizontalPodAutoscaler", { maxReplicas: 3 }),
      "idle scaled-down-claim",
    ],
    [
      "just beyond an autoscaler's reach",
      1,
      {},
      scaler("HorizontalPodAutoscaler", { maxReplicas: 2 }),
      "leak scaled-down-claim",
    ],
    ["within KEDA's default reach", 1, {}, scaler("ScaledObject", {}), "idle scaled-down-claim"],
    [
      "wanted by another set of an ambiguous name",
      1,
      {},
      (s) => s.statefulSet("shop/db", 3, { volumeClaimTemplates: [{ metadata: { name: "data-my" } }] }),
      "idle idle-claim",
    ],
  ])("a StatefulSet's PVC %s", (_, replicas, spec, more, expected) => {
    const findings = findingsOf((s) => [
      s.bound("shop/data-my-db-2"),
      s.statefulSet("shop/my-db", replicas, spec),
      more?.(s),
    ]);
    expect(verdicts(findings)).toEqual([expected]);
    if (expected.endsWith("scaled-down-claim"))
      expect(findings[0].remedy).toMatch(
        /(scaled up to 3 replicas|gets an ordinals.start of 2 or less), pod my-db-2 will get this data back/,
      );
  });

  test.each([
    [
      { "clickhouse-keeper.altinity.com/chk": "keeper" },
      "Left by ClickHouse operator",
      "keeper",
      "provisioner: Operator",
    ],
    [
      { "app.kubernetes.io/managed-by": "prometheus-operator", "operator.prometheus.io/name": "k8s" },
      "Left by Prometheus operator",
      "k8s",
      "whenDeleted: Delete",
    ],
    [
      { "elasticsearch.k8s.elastic.co/cluster-name": "logs" },
      "Left by ECK",
      "logs",
      "Leave spec.volumeClaimDeletePolicy unset",
    ],
    [{ "tekton.dev/pipelineRun": "build-7" }, "Left by Tekton", "build-7", "spec.pruner"],
    [
      { "app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/instance": "redis" },
      "Left by Helm release",
      "redis",
      "whenDeleted: Delete",
    ],
    [{}, "StatefulSet deleted", "StatefulSet", "whenDeleted: Delete"],
  ])("labels %j name who left the PVC, and the setting to change", (labels, cause, who, setting) => {
    expect(findingsOf((s) => s.bound("shop/data-db-0", { claim: { labels } }))).toMatchObject([
      { verdict: "leak", cause, summary: expect.stringContaining(who), prevention: expect.stringContaining(setting) },
    ]);
  });
});

describe("marks", () => {
  test.each([
    ["the PVC", (s) => s.bound("shop/a", { claim: KEEP_LABEL })],
    [
      "the PV, whatever its value",
      (s) => s.released("shop/a", { volume: { annotations: { "pv-auditor/keep": "false" } } }),
    ],
    ["a Released PV's old namespace", (s) => [s.namespace("shop", KEEP_LABEL), s.released("shop/a")]],
    ["an orphan's old namespace", (s) => [s.namespace("shop", KEEP_LABEL), s.orphan("shop/a")]],
    ["the disk", (s) => s.bound("shop/a", { tags: KEEP_LABEL.labels })],
    ["a snapshot", (s) => s.snapshot({ CSIVolumeSnapshotName: "a", ...KEEP_LABEL.labels })],
    [
      "a PVC that is also referred to",
      (s) => [s.bound("shop/a", { claim: KEEP_LABEL }), s.workload("Job", "shop/j", ["a"])],
    ],
  ])("pv-auditor/keep on %s keeps it", (_, arrange) => {
    expect(findingsOf(arrange)).toMatchObject([{ verdict: "kept", actions: expect.not.arrayContaining(["delete"]) }]);
  });

  test.each([
    ["cnpg.io/cluster", "main", "kept"],
    ["strimzi.io/delete-claim", "false", "kept"],
    ["strimzi.io/delete-claim", "true", "leak"],
    ["hub.jupyter.org/username", "user1", "kept"],
    ["com.coder.workspace.id", "1", "kept"],
    ["cdi.kubevirt.io/storage.populatedFor", "vm", "kept"],
    ["vcluster.loft.sh/managed-by", "dev", "kept"],
    ["helm.sh/resource-policy", "keep", "kept"],
    ["argocd.argoproj.io/sync-options", "Replace=true, Delete=false", "kept"],
    ["argocd.argoproj.io/sync-options", "Replace=true", "leak"],
    ["clickhouse.altinity.com/reclaimPolicy", "Retain", "kept"],
    ["clickhouse.altinity.com/reclaimPolicy", "Delete", "leak"],
  ])("%s=%s makes a PVC %s", (key, value, verdict) => {
    expect(findingsOf((s) => s.bound("shop/a", { claim: { annotations: { [key]: value } } }))).toMatchObject([
      { verdict },
    ]);
  });

  test("the config adds marks, and leaves out namespaces and rules without making new leaks", () => {
    const arrange = (s) => [
      s.bound("shop/a", { claim: { labels: { hold: "legal" } } }),
      s.released("scratch/b"),
      s.orphan("shop/c"),
    ];
    expect(
      verdicts(
        findingsOf(arrange, {
          keepMarks: [{ key: "hold", value: "legal" }],
          ignore: { namespaces: ["scratch"], rules: ["orphaned-disk"] },
        }),
      ),
    ).toEqual(["kept abandoned-claim"]);
  });
});

describe("orphans", () => {
  test.each([
    ["Volume object deleted", "shop/cache", (s) => s.orphan("shop/cache")],
    ["Cluster deleted", "ci-417", (s) => s.orphan("shop/cache", { tags: { "kubernetes.io/cluster/ci-417": "owned" } })],
    [
      "Volume object deleted",
      "eks-1",
      (s) => [
        s.mounted("shop/a", { tags: { KubernetesCluster: "eks-1" } }),
        s.orphan("shop/b", { tags: { KubernetesCluster: "eks-1" } }),
      ],
    ],
    ["Node's disk left", "Karpenter", (s) => s.disk({ tags: { "karpenter.sh/nodepool": "default" } })],
    [
      "Create retried",
      "and not this disk",
      (s) => s.orphan("shop/a", { tags: { CSIVolumeName: s.mounted("shop/a").name } }),
    ],
  ])("the cause %s names %s", (cause, words, arrange) => {
    const findings = findingsOf(arrange);
    expect(findings).toMatchObject([{ rule: "orphaned-disk", verdict: "leak", cause, actions: ["delete", "keep"] }]);
    expect(textOf(findings[0])).toContain(words);
  });

  test("a disk is no orphan while a pod, a template, or another cluster names it", () => {
    const prod = newScene();
    const staging = newScene("staging");
    const inline = () => ({ awsElasticBlockStore: { volumeID: prod.orphan("shop/a").VolumeId } });
    prod.pod("shop/legacy", []).spec.volumes.push(inline());
    prod.workload("Deployment", "shop/parked", []).spec.template.spec.volumes.push(inline());
    staging.bound("shop/db");
    staging.workload("Deployment", "shop/db", ["db"]);
    expect(verdicts(judge(inventoryOf(prod, staging)).findings).sort()).toEqual([
      "idle idle-claim",
      "idle orphaned-disk",
    ]);
  });

  test("a disk whose PVC still waits for it, or that Portworx holds, is no leak", () => {
    const findings = findingsOf((s) => {
      const { uid } = s.add("v1", "PersistentVolumeClaim", "shop/slow").metadata;
      s.orphan("shop/slow", { tags: { CSIVolumeName: `pvc-${uid}` } });
      s.orphan("px/a", { tags: { Pwx_Cluster_Id: "1" } });
    });
    expect(verdicts(findings)).toEqual(["idle orphaned-disk", "kept orphaned-disk"]);
  });

  test("a CSI snapshot with no content object is a leak that offers no delete, and unknown where Velero runs", () => {
    const scene = newScene();
    const [named, imported, left] = ["a", "b", "c"].map(
      (name) => scene.snapshot({ CSIVolumeSnapshotName: name }).SnapshotId,
    );
    scene.add("snapshot.storage.k8s.io/v1", "VolumeSnapshotContent", "a", { status: { snapshotHandle: named } });
    scene.add("snapshot.storage.k8s.io/v1", "VolumeSnapshotContent", "b", {
      spec: { source: { snapshotHandle: imported } },
    });
    const inventory = inventoryOf(scene);
    expect(judge(inventory).findings).toMatchObject([
      { snapshot: left, verdict: "leak", monthlyCost: 5, actions: ["keep"] },
    ]);

    inventory.clusters[0].runsVelero = true;
    expect(verdicts(judge(inventory).findings)).toEqual(["unknown orphaned-snapshot"]);
  });

  test("delete is withheld while Velero restores", () => {
    const during = (phase) =>
      findingsOf((s) => [s.orphan("shop/a"), s.add("velero.io/v1", "Restore", "velero/r", { status: { phase } })])[0]
        .actions;
    expect(during("InProgress")).toEqual(["keep"]);
    expect(during("Finalizing")).toEqual(["keep"]);
    expect(during("Completed")).toEqual(["delete", "keep"]);
  });
});
