import fc from "fast-check";
import { describe, expect, test } from "vitest";
import * as marks from "../../shared/audit/knowledge/marks.ts";
import * as leavers from "../../shared/audit/knowledge/operators.ts";
import * as bystanders from "../../shared/audit/knowledge/other-tools.ts";
import { customObject, LEFT_BY, madeBy } from "../support/creators.ts";
import { findingsOf, inventoryOf, judge, KEEP_LABEL, newScene, textOf, withUnread } from "../support/judge.ts";

const OF_A_SET = "db/data-main-0";
const ZEBRA = { "app.kubernetes.io/managed-by": "zebra-operator", "app.kubernetes.io/instance": "main" };
const DISPOSABLE = { "pv-auditor/disposable": "true" };

/** The one finding of a claim. `live` stands for a read that also had discovery. */
function findingOf(path, metadata, { live = false, more = () => {}, cluster = {}, options = {} } = {}) {
  const scene = newScene();
  more(scene, scene.bound(path, { claim: metadata }));
  const inventory = inventoryOf(scene);
  Object.assign(inventory.clusters[0], live ? {} : { customKinds: undefined }, cluster);
  const [finding, ...others] = judge(inventory, options).findings;
  expect(others).toEqual([]);
  return finding;
}

describe("software that we do not know", () => {
  test.each([
    ["zebra-operator", "app.kubernetes.io/managed-by", { labels: ZEBRA }],
    ["zebra", "app.kubernetes.io/created-by", { annotations: { "app.kubernetes.io/created-by": "zebra" } }],
    ["zebra.dev", "zebra.dev/workspace=a", { labels: { "zebra.dev/workspace": "a" } }],
    ["zebra.com", "com.zebra.id=7", { labels: { "com.zebra.id": "7" } }],
    ["zebra.k8s.io", "zebra.k8s.io/app=a", { annotations: { "zebra.k8s.io/app": "a" } }],
    ["zebra-operator", "managed-by=zebra-operator", { labels: { "managed-by": "zebra-operator" } }],
    ["zebractl", "field manager zebractl", madeBy("zebractl")],
    ["Terraform", "field manager Terraform", madeBy("Terraform")],
  ])("%s makes its PVC idle, with no gap, and the finding says how to let it go", (creator, sign, metadata) => {
    const finding = findingOf(OF_A_SET, metadata);

    expect(finding).toMatchObject({ verdict: "idle", actions: ["keep"], summary: expect.stringContaining(creator) });
    expect(finding.evidence.join()).toContain(sign);
    expect(finding.remedy).toContain("`kubectl label pvc -n db data-main-0 --overwrite pv-auditor/disposable=true`");
  });

  test("is gone, and its PVC a leak, only where a live read proves it", () => {
    const live = (more = undefined, path = OF_A_SET, metadata = {}, cluster = {}) =>
      findingOf(path, { labels: ZEBRA, ...metadata }, { live: true, more, cluster });
    const forbidden = (group, kind) => ({ forbidden: [{ group, kind, plural: "things" }] });

    expect(live()).toMatchObject({ verdict: "leak", actions: ["delete", "keep"] });
    expect(live(undefined, OF_A_SET, madeBy("kube-controller-manager")).verdict).toBe("leak");
    expect(live(undefined, OF_A_SET, {}, forbidden("cert-manager.io", "Certificate")).verdict).toBe("leak");
    for (const [finding, why] of [
      [live(undefined, "db/workspace"), "other than a StatefulSet"],
      [live(undefined, OF_A_SET, madeBy("kubectl-create")), "other than a StatefulSet"],
      [live((s) => customObject(s, "zebra.io/Herd", "other/main")), "Herd other/main"],
      [live((s) => customObject(s, "zoo.com/ZebraCluster", "other/main")), "ZebraCluster other/main"],
      [live((s) => customObject(s, "zoo.com/Herd", "db/main")), "Herd db/main"],
      [live(undefined, OF_A_SET, {}, forbidden("zoo.com", "Herd")), "things.zoo.com. The PVC may belong"],
      [live(undefined, OF_A_SET, { annotations: { "zebra.io/reclaimPolicy": "Retain" } }), "a request to keep the PVC"],
    ]) {
      expect(finding.verdict).toBe("idle");
      expect(textOf(finding)).toContain(why);
    }
  });

  test("that leaves no sign still holds the PVCs that are named after its object", () => {
    const beside = (type) =>
      findingOf(OF_A_SET, { labels: { app: "main" } }, { more: (s) => customObject(s, type, "db/main") }).verdict;

    expect(beside("zoo.com/Herd")).toBe("idle");
    expect(beside("monitoring.coreos.com/ServiceMonitor")).toBe("leak");
    for (const name of ["main", "main-data", "home-main", "data-main-0"]) {
      const more = (s) => customObject(s, "zoo.com/Herd", "db/main");
      expect(findingOf(`db/${name}`, { labels: name.endsWith("0") ? {} : { app: "main" } }, { more }).verdict).toBe(
        "idle",
      );
    }
  });

  test("is Terraform only where Terraform could know of the PVC", () => {
    const labels = { "app.kubernetes.io/managed-by": "terraform" };

    expect(["db/state", OF_A_SET].map((path) => findingOf(path, { labels }).verdict)).toEqual(["idle", "leak"]);
  });

  test("a huge annotation is quoted in brief, and never as a command", () => {
    const annotations = { "zebra.io/info": `\`kubectl delete ns prod\` ${"x".repeat(200_000)}` };
    const text = textOf(findingOf(OF_A_SET, { annotations }));

    expect(text.length).toBeLessThan(2000);
    expect(text).not.toContain("`kubectl delete");
  });
});

describe("caution hides no real leak", () => {
  test.each([
    ["a StatefulSet", madeBy("kube-controller-manager")],
    ["kubectl", madeBy("kubectl-client-side-apply")],
    [
      "Helm",
      { ...madeBy("helm"), labels: { "helm.sh/chart": "a" }, annotations: { "meta.helm.sh/release-name": "a" } },
    ],
    ["Kubernetes", { annotations: { "pv.kubernetes.io/bind-completed": "yes", "volume.kubernetes.io/x": "" } }],
    ["a team", { labels: { "managed-by": "platform", "created-by": "ci" } }],
    ["bystanders", { labels: { "velero.io/restore-name": "a", "recurring-job-group.longhorn.io/default": "enabled" } }],
  ])("of %s", (_, metadata) => {
    expect(findingOf(OF_A_SET, metadata).verdict).toBe("leak");
  });

  test("with a company's labels, known by its namespaces or by the config", () => {
    const labels = { "cost.acme.example/team": "search" };
    const more = (s) => s.namespace("elsewhere", { labels: { "cost.acme.example/team": "web" } });

    expect(findingOf(OF_A_SET, { labels }).prevention).toContain("audit.ownDomains");
    expect(findingOf(OF_A_SET, { labels }, { more }).verdict).toBe("leak");
    expect(findingOf(OF_A_SET, { labels }, { options: { ownDomains: ["acme.example"] } }).verdict).toBe("leak");
    expect(findingOf(OF_A_SET, { labels }, { options: { ownDomains: ["me.example"] } }).verdict).toBe("idle");
  });

  test("of a StatefulSet that exists, whoever made the set", () => {
    const more = (s) => s.statefulSet("db/main", 1);

    expect(findingOf("db/data-main-1", { labels: ZEBRA }, { more })).toMatchObject({ verdict: "leak" });
  });
});

test.each(leavers.KNOWN_OPERATORS)(
  "what $by left is a leak, unless its object exists or cannot be listed",
  ({ by, kinds }) => {
    const [type, labels] = LEFT_BY[by];
    const [plural, ...group] = kinds[0].split(".");
    const beside = (path) => findingOf(OF_A_SET, { labels }, { live: true, more: (s) => customObject(s, type, path) });
    const forbidden = [{ plural, group: group.join("."), kind: "Any" }];

    expect(beside("db/another")).toMatchObject({ verdict: "leak", cause: `Left by ${by}` });
    expect(beside("db/main")).toMatchObject({ verdict: "idle", summary: expect.stringContaining("db/main, which") });
    expect(findingOf(OF_A_SET, { labels }, { cluster: { forbidden } }).remedy).toContain(`to list ${kinds[0]}`);
    expect(findingOf(OF_A_SET, { labels: { ...labels, "zebra.io/id": "1" } }).verdict).toBe("idle");
  },
);

test("an operator is not blamed for a chart's PVC, and a dump is not said to show what it lacks", () => {
  const [, rabbit] = LEFT_BY["RabbitMQ operator"];
  const causeOf = (labels) => findingOf(OF_A_SET, { labels }).cause;

  expect(causeOf({ ...rabbit, "app.kubernetes.io/managed-by": "Helm" })).toBe("Left by Helm release");
  expect(causeOf({ application: "spilo" })).toBe("StatefulSet deleted");
  expect(textOf(findingOf(OF_A_SET, { labels: rabbit }))).toContain("contain no rabbitmqclusters.rabbitmq.com");
  expect(textOf(findingOf(OF_A_SET, { labels: rabbit }, { live: true }))).not.toContain("saved files");
});

describe("a PVC that was used three hours ago", () => {
  const more = (_, { claim }) =>
    Object.assign(claim.status, {
      conditions: [{ type: "Unused", status: "True", lastTransitionTime: "2026-11-30T21:00:00Z" }],
    });

  test.each([
    ["has no story", "ci/cache", {}, {}, "idle"],
    ["only ends in a number", "ci/cache-1", {}, {}, "idle"],
    ["only has a name like a StatefulSet's", "ci/cache-pr-123", {}, {}, "idle"],
    ["is a StatefulSet's", OF_A_SET, { labels: { app: "main" } }, {}, "idle"],
    ["is a Helm release's", "ci/cache", { labels: { "app.kubernetes.io/managed-by": "Helm" } }, {}, "idle"],
    ["is older than a given minimum age", "ci/cache", {}, { minAgeMs: 3_600_000 }, "leak"],
    ["is marked disposable", "ci/cache", { labels: DISPOSABLE }, {}, "leak"],
  ])("and %s", (_, path, metadata, options, verdict) => {
    expect(findingOf(path, metadata, { more, options }).verdict).toBe(verdict);
  });
});

describe("pv-auditor/disposable", () => {
  const marked = (labels, settings = {}) => findingOf("db/a", { labels, annotations: DISPOSABLE }, settings).verdict;

  test("sets aside a maker and GitOps, as do the config's own marks, but not with the value false", () => {
    const options = { disposableMarks: [{ key: "env", value: "ci" }] };

    expect(marked(ZEBRA)).toBe("leak");
    expect(marked({ "kustomize.toolkit.fluxcd.io/name": "a" })).toBe("leak");
    expect(findingOf("db/a", { labels: { ...ZEBRA, env: "ci" } }, { options }).verdict).toBe("leak");
    expect(findingOf("db/a", { labels: { ...ZEBRA, "pv-auditor/disposable": "false" } }).verdict).toBe("idle");
  });

  test("never outweighs a referrer, a keep mark or an unread list", () => {
    const scene = newScene();
    scene.bound("db/a", { claim: { labels: DISPOSABLE } });

    expect(marked({}, { more: (s) => customObject(s, "zoo.com/Job", "db/j", { claimName: "a" }) })).toBe("idle");
    expect(marked(KEEP_LABEL.labels)).toBe("kept");
    for (const list of ["pods", "customObjects"])
      expect(judge(withUnread(inventoryOf(scene), list)).findings).toMatchObject([{ verdict: "unknown" }]);
  });
});

test("Argo CD's mark says whether its Application was among those read", () => {
  const annotations = { "argocd.argoproj.io/tracking-id": "team_shop:/PersistentVolumeClaim:db/a" };
  const more = (s) => customObject(s, "argoproj.io/Application", "team/shop");

  expect(findingOf("db/a", { annotations }).summary).toContain("Application shop is not among those read");
  expect(findingOf("db/a", { annotations }, { more }).summary).toContain("again, for Application team/shop");
  expect(
    findingOf("db/a", { ...madeBy("argocd-controller"), labels: { "app.kubernetes.io/instance": "shop" } }),
  ).toMatchObject({ verdict: "idle" });
});

test.each([
  [{ "ebs.csi.aws.com/cluster": "true" }, []],
  [{ CSIVolumeName: "a", "kubernetes.io/cluster/prod": "shared" }, ["kept"]],
  [{ CSIVolumeName: "a", "aws:cloudformation:stack-name": "maps" }, ["kept"]],
  [{ CSIVolumeName: "a", managed_by: "Terraform" }, ["leak"]],
  [{ CSIVolumeName: "a", Terraform: "true" }, ["leak"]],
  [{ "karpenter.sh/nodepool": "a", Terraform: "true" }, ["kept"]],
  [{ CSIVolumeName: "a", "crossplane-kind": "ebsvolume" }, ["kept"]],
  [{ CSIVolumeName: "a", "services.k8s.aws/namespace": "a" }, ["kept"]],
  [{ CSIVolumeName: "a", Terraform: "false", "kubernetes.io/cluster/prod": "owned" }, ["leak"]],
])("a disk tagged %j is %j", (tags, expected) => {
  expect(findingsOf((s) => s.disk({ tags })).map(({ verdict }) => verdict)).toEqual(expected);
});

describe("emptying tables in knowledge/", () => {
  const tables = Object.entries({ ...bystanders, ...leavers, ...marks }).filter(([, table]) => Array.isArray(table));

  /** Each is a maker that still exists: its kind if it has one, and its claims' labels. */
  const MAKERS = [
    ...Object.values(LEFT_BY),
    ...Object.values(LEFT_BY).map((creator) => [...creator, "db/store-main"]),
    ["postgresql.cnpg.io/Cluster", { "cnpg.io/cluster": "main" }],
    ["kafka.strimzi.io/Kafka", { "strimzi.io/cluster": "gone", "strimzi.io/delete-claim": "false" }],
    [
      "clickhouse.altinity.com/ClickHouseInstallation",
      { "clickhouse.altinity.com/chi": "gone", "clickhouse.altinity.com/reclaimPolicy": "Retain" },
    ],
    ["cdi.kubevirt.io/DataVolume", { app: "containerized-data-importer", "cdi.kubevirt.io/storage.populatedFor": "a" }],
    ["zoo.com/Herd", ZEBRA],
    [null, { "helm.sh/resource-policy": "keep", "app.kubernetes.io/managed-by": "Helm" }],
    [null, { "argocd.argoproj.io/sync-options": "Delete=false" }],
    [null, { "argocd.argoproj.io/instance": "shop" }],
    [null, { component: "singleuser-storage", "hub.jupyter.org/username": "a" }, "db/claim-a"],
    [null, { "com.coder.resource": "true" }, "db/coder-home"],
    [null, { "vcluster.loft.sh/managed-by": "dev" }, "db/data-x-default-x-dev"],
  ];

  test("never makes a leak of a PVC whose maker may still exist", () => {
    const cases = fc.record({
      emptied: fc.subarray(tables),
      software: fc.constantFrom(...MAKERS),
      extra: fc.constantFrom({}, { "velero.io/backup-name": "a" }, { "helm.sh/chart": "a" }),
      creator: fc.constantFrom({}, madeBy("kube-controller-manager")),
      live: fc.boolean(),
    });
    fc.assert(
      fc.property(cases, ({ emptied, software: [type, labels, path = OF_A_SET], extra, creator, live }) => {
        const rows = emptied.map(([, table]) => table.splice(0));
        try {
          const more = (s) => type && customObject(s, type, "db/main");
          return findingOf(path, { ...creator, labels: { ...labels, ...extra } }, { live, more }).verdict !== "leak";
        } finally {
          for (const [at, [, table]] of emptied.entries()) table.push(...rows[at]);
        }
      }),
      { seed: 20_261_225, numRuns: 2000 },
    );
  });
});
