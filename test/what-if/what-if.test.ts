import { expect, test } from "vitest";
import { localPath } from "../../sandbox/scene.ts";
import { IN_AZURE, IN_GOOGLE } from "../../sandbox/sites.ts";
import { failure } from "../../sandbox/stand-ins/kubernetes.ts";
import { forecastMarkdown } from "../../shared/what-if/markdown.ts";
import { ALIASES, byHand, provisioned } from "../support/aliases.ts";
import { forecastOf, OF_RELEASE, ownedBy, RELEASE } from "../support/forecast.ts";
import { workspace } from "../support/run.ts";
import { stackWith } from "../support/stack.ts";

const NAMESPACE = { type: "namespace", name: "shop" };
const CLUSTER = { type: "cluster" };
const anObject = (kind, name, namespace = "shop") => ({ type: "object", kind, namespace, name });
const nfs = (path, policy, more = {}) => ({
  source: { nfs: { server: "files", path } },
  provisioner: null,
  policy,
  ...more,
});

const fatesOf = (...args) => Object.fromEntries(forecastOf(...args).outcomes.map(({ claim, fate }) => [claim, fate]));

test("an uninstall destroys its own PVC and strands its StatefulSet's, and each comes with its command", () => {
  const { outcomes, totals } = forecastOf(RELEASE, (s) => {
    const { id } = s.bound("shop/uploads", { claim: OF_RELEASE, gib: 20 });
    s.snapshot({}, { VolumeId: id });
    s.snapshot({}, { VolumeId: id, State: "pending" });
    s.statefulSet("shop/db", 1, {}, OF_RELEASE);
    s.bound("shop/data-db-0");
    s.mounted("shop/other");
  });

  expect(outcomes).toMatchObject([
    {
      fate: "destroyed",
      claim: "shop/uploads",
      sizeGiB: 20,
      snapshots: [expect.any(String)],
      advice: expect.stringContaining("kubectl patch pv"),
    },
    {
      fate: "left",
      claim: "shop/data-db-0",
      monthlyCost: 8,
      advice: expect.stringContaining("kubectl delete pvc -n shop data-db-0"),
    },
  ]);
  expect(totals).toMatchObject({
    destroyed: { count: 1, sizeGiB: 20 },
    left: { monthlyCost: 8 },
    unknown: { count: 0 },
  });
});

test("story 1: a bucket's PV stays Released in spite of its owner, and will block the next install", () => {
  const [outcome] = forecastOf(anObject("App", "photos"), (s) => {
    const app = s.add("example.com/v1", "App", "shop/photos");
    s.bound("shop/bucket", {
      policy: "Retain",
      provisioner: null,
      source: { csi: { driver: "s3.csi.aws.com", volumeHandle: "b" } },
      claim: ownedBy(app),
      volume: ownedBy(app),
    });
  }).outcomes;

  expect(outcome).toMatchObject({
    fate: "left",
    why: expect.stringMatching(/cannot use the data.*owner does not delete the PV/),
    advice: expect.stringContaining("--action rebind"),
  });
});

test("stories 2, 4 and 5: Retain on a node, Recycle, and Delete in a StorageClass that says Retain", () => {
  const { outcomes } = forecastOf(NAMESPACE, (s) => {
    s.add("storage.k8s.io/v1", "StorageClass", "keeps", { reclaimPolicy: "Retain" });
    s.bound("shop/export", nfs("/export", "Recycle", { className: "keeps" }));
    s.bound("shop/local", { ...localPath("/opt/a"), policy: "Retain" });
    s.bound("shop/misled", { className: "keeps" });
  });

  expect(outcomes).toMatchObject([
    { claim: "shop/export", fate: "destroyed", why: expect.stringContaining("wipes NFS export files:/export") },
    { claim: "shop/misled", fate: "destroyed" },
    { claim: "shop/local", fate: "left", advice: expect.stringContaining("its folder is never removed") },
  ]);
});

const CLICKHOUSE = ["clickhouse.altinity.com/v1", "ClickHouseInstallation"];
const ofClickHouse = (policy) => ({
  "clickhouse.altinity.com/chi": "main",
  "clickhouse.altinity.com/reclaimPolicy": policy,
});
const PERCONA = ["pxc.percona.com/v1", "PerconaXtraDBCluster"];
const OF_PERCONA = {
  "app.kubernetes.io/managed-by": "percona-xtradb-cluster-operator",
  "app.kubernetes.io/instance": "main",
};
const OF_PROXYSQL = { ...OF_PERCONA, "app.kubernetes.io/component": "proxysql" };
const MINIO = ["minio.min.io/v2", "Tenant"];

test.each([
  ["story 3: ClickHouse's, with Delete", CLICKHOUSE, ["finalizer.altinity.com"], ofClickHouse("Delete"), "unknown"],
  ["ClickHouse's, with no finalizer to run", CLICKHOUSE, [], ofClickHouse("Delete"), "left"],
  ["ClickHouse's, with Retain", CLICKHOUSE, ["finalizer.altinity.com"], ofClickHouse("Retain"), "left"],
  ["Percona's, when asked to delete it", PERCONA, ["percona.com/delete-pxc-pvc"], OF_PERCONA, "destroyed"],
  ["Percona's otherwise", PERCONA, ["percona.com/delete-ssl"], OF_PERCONA, "left"],
  ["ProxySQL's, under its own finalizer", PERCONA, ["percona.com/delete-proxysql-pvc"], OF_PROXYSQL, "destroyed"],
  ["ProxySQL's, under the database's", PERCONA, ["percona.com/delete-pxc-pvc"], OF_PROXYSQL, "left"],
  ["the database's, under ProxySQL's", PERCONA, ["percona.com/delete-proxysql-pvc"], OF_PERCONA, "left"],
  ["MinIO's", MINIO, [], { "v1.min.io/tenant": "main" }, "left"],
  ["MinIO's, with reclaimStorage", MINIO, [], { "v1.min.io/tenant": "main", reclaimStorage: "true" }, "unknown"],
  ["an unknown operator's, with a finalizer", ["example.com/v1", "Db"], ["example.com/tidy"], {}, "unknown"],
  ["an unknown operator's, with none", ["example.com/v1", "Db"], [], {}, "left"],
])("the PVC of %s", (_, [apiVersion, kind], finalizers, labels, fate) => {
  const fates = fatesOf(anObject(kind, "main"), (s) => {
    s.statefulSet("shop/db", 1, {}, ownedBy(s.add(apiVersion, kind, "shop/main", { metadata: { finalizers } })));
    s.bound("shop/data-db-0", { claim: { labels } });
  });
  expect(fates).toEqual({ "shop/data-db-0": fate });
});

test("a release takes its namespace's PVCs, and its definition's objects everywhere", () => {
  const fates = fatesOf(RELEASE, (s) => {
    s.namespace("own", OF_RELEASE);
    s.bound("own/kept", { claim: { annotations: { "helm.sh/resource-policy": "keep" } } });
    s.add("apiextensions.k8s.io/v1", "CustomResourceDefinition", "dbs.example.com", { metadata: OF_RELEASE });
    s.bound("far/data", { claim: ownedBy(s.add("example.com/v1", "Db", "far/main")) });
  });
  expect(fates).toEqual({ "own/kept": "destroyed", "far/data": "destroyed" });
});

test("an owner that was not read, and a GitOps tool's finalizer, give unknown and never an all-clear", () => {
  const unread = forecastOf(RELEASE, (s) => {
    s.workload("Deployment", "shop/web", [], OF_RELEASE);
    s.bound("shop/data", { claim: ownedBy({ apiVersion: "v1", kind: "Secret", metadata: { name: "a", uid: "1" } }) });
  });
  expect(unread).toMatchObject({
    outcomes: [{ fate: "unknown" }],
    coverage: { gaps: [expect.stringContaining("no Secret was read")] },
  });

  const synced = fatesOf(anObject("application", "shop", "argocd"), (s) => {
    s.add("argoproj.io/v1alpha1", "Application", "argocd/shop", {
      metadata: { finalizers: ["resources-finalizer.argocd.argoproj.io"] },
    });
    s.bound("shop/data", {
      claim: { annotations: { "argocd.argoproj.io/tracking-id": "shop:/PersistentVolumeClaim:shop/data" } },
    });
  });
  expect(synced).toEqual({ "shop/data": "destroyed" });
});

test("a pod that its controller makes again leaves nothing", () => {
  const { outcomes, notes } = forecastOf(anObject("pod", "db-0"), (s) => {
    s.pod("shop/db-0", ["data-db-0"], "Running", ownedBy(s.statefulSet("shop/db", 1)));
    s.bound("shop/data-db-0");
  });
  expect(outcomes).toEqual([]);
  expect(notes).toEqual([expect.stringContaining("stays in use")]);
});

test("a wipe takes the PVs beneath it, and storage that another PVC uses is not left", () => {
  const fates = fatesOf(NAMESPACE, (s) => {
    s.bound("shop/wiped", nfs("/a", "Recycle"));
    s.bound("web/beneath", nfs("/a/b", "Retain"));
    s.bound("web/beside", nfs("/ab", "Retain"));
    s.bound("shop/shared", nfs("/c", "Retain"));
    s.bound("web/sharer", nfs("/c", "Retain"));
  });
  expect(fates).toEqual({ "shop/wiped": "destroyed", "web/beneath": "destroyed" });
});

test.each([
  ["Delete", "destroyed", []],
  ["Retain", "left", ["snap-01"]],
])("a snapshot with policy %s in the namespace is %s", (deletionPolicy, fate, lasting) => {
  const { outcomes, snapshots } = forecastOf(NAMESPACE, (s) => {
    const { id } = s.bound("shop/data");
    s.snapshot({}, { SnapshotId: "snap-01", VolumeId: id });
    const { metadata } = s.add("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "shop/nightly", {
      spec: { source: { persistentVolumeClaimName: "data" } },
    });
    s.add("snapshot.storage.k8s.io/v1", "VolumeSnapshotContent", "content", {
      spec: { deletionPolicy, volumeSnapshotRef: metadata },
      status: { snapshotHandle: "snap-01", readyToUse: true },
    });
  });
  expect([outcomes[0].snapshots]).toMatchObject([lasting]);
  expect(snapshots).toMatchObject([{ name: "shop/nightly", fate }]);
});

test.each([
  ["EKS", undefined, "left"],
  ["GKE", IN_GOOGLE, "left"],
  ["AKS", IN_AZURE, "destroyed"],
])("tearing down %s heeds no policy", (_, site, fate) => {
  const fates = fatesOf(
    CLUSTER,
    (s) => {
      s.bound("shop/deletes");
      s.bound("shop/retains", { policy: "Retain" });
      s.bound("shop/local", localPath("/opt/a"));
      s.bound("shop/export", nfs("/a", "Recycle"));
      s.bound("shop/longhorn", { source: { csi: { driver: "driver.longhorn.io", volumeHandle: "a" } } });
      const volumeHandle = IN_AZURE.diskId("1").replace(/resourcegroups\/[^/]+/, "resourcegroups/own");
      if (site === IN_AZURE) s.bound("shop/export-disk", { source: { csi: { driver: site.driver, volumeHandle } } });
    },
    site,
  );
  expect(fates).toEqual({
    "shop/deletes": fate,
    "shop/retains": fate,
    "shop/local": "destroyed",
    "shop/export": "left",
    "shop/longhorn": "unknown",
    ...(site === IN_AZURE && { "shop/export-disk": "left" }),
  });
});

test.each([
  [{ type: "namespace", name: "shoq" }, "has no namespace shoq. Did you mean shop?"],
  [{ ...RELEASE, namespace: "default" }, "Did you mean shop/app?"],
  [anObject("sts", "bd"), "has no StatefulSet shop/bd. Did you mean shop/db?"],
  [anObject("statefullset", "db"), "Did you mean StatefulSet?"],
  [{ type: "scale", namespace: "web", name: "db", replicas: 0 }, "Did you mean shop/db?"],
])("%j does not exist, and is an error", (target, message) => {
  expect(() => forecastOf(target, (s) => s.statefulSet("shop/db", 1, {}, OF_RELEASE))).toThrow(message);
});

test("in Markdown, a path stays text", () => {
  const markdown = forecastMarkdown(
    forecastOf(NAMESPACE, (s) => s.bound("shop/a", nfs("/|[x](http://a) <b> @all\n", "Recycle"))),
  );
  expect(markdown).toContain("/\\|\\[x\\](http:\u200b//a) \\<b\\> @\u200ball\\u000a".replace("\\u000a", "\\\\u000a"));
});

test("live, it changes nothing, reads no Secret, and gates; a failed read wins over the gate", async () => {
  const stack = await stackWith((s) => {
    s.bound("shop/data", { claim: ownedBy(s.add("v1", "Secret", "shop/password")) });
    s.bound("shop/uploads", { claim: OF_RELEASE });
  });
  const { cli } = stack.shell();
  const gate = (fates) => cli(["what-if", "--release", "shop/app", "--fail-on", fates]);

  expect(await gate("destroyed")).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(
      /DESTROYED.*shop\/uploads {2}100 GiB, NO SNAPSHOT.*UNKNOWN.*Secrets are\s+never read/s,
    ),
  });
  expect(await gate("left")).toMatchObject({ status: 0 });
  expect(stack.changes()).toEqual([]);
  expect(stack.cluster.calls.filter(({ collection }) => collection === "/secrets")).toEqual([]);
  stack.cluster.intercept = (call, proceed) => (call.collection === "/pods" ? failure(403, "no") : proceed());
  expect(await gate("destroyed")).toMatchObject({ status: 3 });
});

test.each([
  [[]],
  [["--cluster", "--namespace", "a"]],
  [["--release", "app"]],
  [["--namespace", "a", "--namespace", "b"]],
])("%j is refused", async (flags) => {
  expect(await workspace().cli(["what-if", ...flags])).toMatchObject({
    status: 2,
    stdout: "",
    stderr: expect.stringMatching(/give one of|give the namespace|Expected/),
  });
});

test("what holds other PVs' data is never removed with an all-clear", () => {
  const arrange = (s) => {
    s.workload("DaemonSet", "shop/longhorn-manager", []);
    s.workload("Deployment", "shop/nfs-server", []);
    s.bound("web/replicated", { source: { csi: { driver: "driver.longhorn.io", volumeHandle: "a" } } });
    s.bound("web/served", { source: { nfs: { server: "nfs.shop.svc.cluster.local", path: "/" } } });
    s.bound("web/local", localPath("/opt/a"));
  };
  expect(fatesOf(NAMESPACE, arrange)).toEqual({ "web/replicated": "unknown", "web/served": "unknown" });
  expect(fatesOf(anObject("node", "node-1", ""), arrange)).toEqual({ "web/local": "unknown" });
});

test("a dump that lacks an operator's objects, or a snapshot's content, gives unknown", () => {
  const arrange = (s) => {
    s.workload("Deployment", "shop/web", [], OF_RELEASE);
    s.bound("shop/data-db-0", { claim: { labels: ofClickHouse("Delete") } });
    s.add("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "shop/nightly", { metadata: OF_RELEASE });
  };
  expect(forecastOf(RELEASE, arrange)).toMatchObject({
    outcomes: [{ fate: "unknown" }],
    snapshots: [{ fate: "unknown" }],
  });
});

test.each(ALIASES)("%s: destroying a PV's data destroys that of the hand-made PV on it", (_, dynamic, alias) => {
  const fates = fatesOf(NAMESPACE, (s) => {
    s.bound("shop/library", provisioned(dynamic("library")));
    s.mounted("web/other", provisioned(dynamic("other")));
    s.mounted("render/library", byHand(alias("library")));
  });

  expect(fates).toEqual({ "shop/library": "destroyed", "render/library": "destroyed" });
});

test("a PV whose disk is not in the list is never dropped from the forecast", () => {
  const { outcomes, coverage } = forecastOf(NAMESPACE, (s) => {
    s.mounted("web/listed");
    s.mounted("shop/mounted");
    s.bound("shop/unused");
    s.disks.length = 1;
  });

  expect(outcomes).toMatchObject([
    { claim: "shop/mounted", fate: "destroyed" },
    { claim: "shop/unused", fate: "unknown", why: expect.stringContaining("not in the cloud's list of disks") },
  ]);
  expect(coverage.gaps).toEqual([expect.stringContaining("the list of disks lacks")]);
});
