import { expect, test } from "vitest";
import { Scene } from "../../sandbox/scene.ts";
import { forecastOf, OF_RELEASE, ownedBy, RELEASE } from "../support/forecast.ts";
import { dumpOf, LONG_AGO } from "../support/judge.ts";
import { workspace } from "../support/run.ts";

const KEEP = { "helm.sh/resource-policy": "keep" };
const marked = (annotations = {}, more = {}) => ({
  annotations: { ...OF_RELEASE.annotations, ...annotations },
  ...more,
});
const wrote = (manager, { spec = false, annotations = [] }) => ({
  manager,
  fieldsV1: {
    "f:spec": spec ? { "f:accessModes": {} } : undefined,
    "f:metadata": { "f:annotations": Object.fromEntries(annotations.map((key) => [`f:${key}`, {}])) },
  },
});
const MARKS = Object.keys(OF_RELEASE.annotations);
const OF_CLICKHOUSE = { "clickhouse.altinity.com/chi": "main", "clickhouse.altinity.com/reclaimPolicy": "Retain" };

const inManifest = (kind, name, annotations = {}, group = "") => ({ group, kind, namespace: "", name, annotations });
const WEB = inManifest("Deployment", "web", {}, "apps");
const data = (annotations) => inManifest("PersistentVolumeClaim", "data", annotations);

/** A release whose Deployment mounts the PVC `data`. */
const appWith = (claim, options) => (s) => {
  s.workload("Deployment", "shop/web", ["data"], OF_RELEASE);
  s.bound("shop/data", { claim: typeof claim === "function" ? claim(s) : claim, ...options });
};
const fatesOf = (manifest, arrange) =>
  Object.fromEntries(forecastOf({ ...RELEASE, manifest }, arrange).outcomes.map(({ claim, fate }) => [claim, fate]));

const SHAPES = [
  [
    "a keep from kubectl",
    marked(KEEP, { managedFields: [wrote("kubectl-annotate", { annotations: Object.keys(KEEP) })] }),
  ],
  ["a keep that may be inside a List", marked(KEEP)],
  ["a StatefulSet as its creator", marked({}, { managedFields: [wrote("kube-controller-manager", { spec: true })] })],
  ["no marks", {}],
  ["a controller that stays", (s) => marked({}, ownedBy(s.add("example.com/v1", "Db", "shop/main")))],
  ["a hook's annotation beside its marks", marked({ "helm.sh/hook": "pre-install" })],
];

test.each(SHAPES)("a PVC with %s is unknown, and its release's manifest gives the answer", (_, claim) => {
  expect(fatesOf(undefined, appWith(claim))).toEqual({ "shop/data": "unknown" });
  expect(fatesOf([WEB, data()], appWith(claim))).toEqual({ "shop/data": "destroyed" });
  expect(fatesOf([WEB, data(KEEP)], appWith(claim))).toEqual({ "shop/data": "left" });
});

test.each(SHAPES)("a PVC with %s is left either way if its PV's policy is Retain", (_, claim) => {
  expect(fatesOf(undefined, appWith(claim, { policy: "Retain" }))).toEqual({ "shop/data": "left" });
});

test.each([
  ["nothing shows who wrote the marks", undefined, "unknown"],
  ["Helm wrote the marks", [wrote("helm", { spec: true, annotations: MARKS })], "destroyed"],
  ["its creator copied the marks", [wrote("clickhouse-operator", { spec: true, annotations: MARKS })], "left"],
])("a PVC with an operator's labels, where %s", (_, managedFields, fate) => {
  expect(fatesOf(undefined, appWith(marked({}, { labels: OF_CLICKHOUSE, managedFields })))).toEqual({
    "shop/data": fate,
  });
});

test("a PVC with no marks that nothing accounts for is a gap, and another release's is not", () => {
  const { outcomes, coverage } = forecastOf(RELEASE, (s) => {
    s.workload("Deployment", "shop/web", [], OF_RELEASE);
    s.bound("shop/by-hand");
    s.bound("shop/retained", { policy: "Retain" });
    s.bound("shop/theirs", { claim: { annotations: { "meta.helm.sh/release-name": "other" } } });
    s.statefulSet("shop/db", 1);
    s.bound("shop/data-db-0");
    s.bound("web/elsewhere");
  });

  expect(outcomes).toEqual([]);
  expect(coverage.gaps).toEqual([expect.stringMatching(/their data: shop\/by-hand$/)]);
});

test.each([
  ["pre-install,post-delete", {}, "destroyed"],
  ["pre-install, Pre-Delete", { "helm.sh/hook-delete-policy": "hook-succeeded" }, "destroyed"],
  ["pre-install,pre-delete", { "helm.sh/hook-delete-policy": "hook-failed" }, "unknown"],
  ["pre-install", {}, "left"],
])("a PVC that is a hook for %s, with %j, is %s", (events, policy, fate) => {
  const annotations = { "helm.sh/hook": events, ...policy };

  expect(fatesOf(undefined, appWith({ annotations }))).toEqual({ "shop/data": "unknown" });
  expect(fatesOf([WEB, data(annotations)], appWith({ annotations }))).toEqual({ "shop/data": fate });
});

test("a delete hook is unknown if only the manifest is given, and a hook's Job is a gap", () => {
  const annotations = { "helm.sh/hook": "pre-install,post-delete" };
  const job = inManifest("Job", "tidy", { "helm.sh/hook": "pre-delete" }, "batch");

  expect(forecastOf({ ...RELEASE, manifest: [WEB, job] }, appWith({ annotations }))).toMatchObject({
    outcomes: [{ fate: "unknown" }],
    coverage: { gaps: [expect.stringContaining("Job tidy runs its own program")] },
  });
});

test("a manifest that lacks one of the release's PVCs is not trusted", () => {
  expect(fatesOf([WEB], appWith(OF_RELEASE))).toEqual({ "shop/data": "unknown" });
});

test("a namespace whose owner was not read is unknown, and destroyed if the manifest holds that owner", () => {
  const role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name: "app", uid: "1" } };
  const arrange = (s) => {
    s.workload("Deployment", "shop/web", [], OF_RELEASE);
    s.namespace("tenant", ownedBy(role));
    s.bound("tenant/data");
    s.bound("far/data", { claim: ownedBy(role) });
  };

  expect(fatesOf(undefined, arrange)).toEqual({ "tenant/data": "unknown", "far/data": "unknown" });
  expect(fatesOf([WEB, inManifest("ClusterRole", "app", {}, "rbac.authorization.k8s.io")], arrange)).toEqual({
    "tenant/data": "destroyed",
    "far/data": "destroyed",
  });
  expect(fatesOf([WEB], arrange)).toEqual({});
});

test("--from reads a keep as Helm does, and refuses a manifest that proves nothing", async () => {
  const scene = new Scene("prod", LONG_AGO);
  appWith(marked(KEEP))(scene);
  const { cli, write } = workspace();
  const dump = write("prod.json", dumpOf(scene));
  const gate = (input, target = ["--release", "shop/app"]) =>
    cli(["what-if", ...target, "--from", "-", "--cluster-file", dump, "--fail-on", "destroyed,unknown"], { input });
  const web = "{ apiVersion: apps/v1, kind: Deployment, metadata: { name: web } }";
  const claim = `{ apiVersion: v1, kind: PersistentVolumeClaim, metadata: { name: data, annotations: ${JSON.stringify(KEEP)} } }`;

  expect(await gate(`---\n${web}\n---\n${claim}`)).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("LEFT"),
  });
  expect(await gate(`kind: List\nitems: [${web}, ${claim}]`)).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("DESTROYED"),
  });
  for (const [input, target, why] of [
    ["", undefined, "it is empty"],
    ["# nothing\n---\n", undefined, "holds no Kubernetes objects"],
    [`---\n${web}`, ["--release", "shop/ap"], "belong to the Helm release shop/app"],
    [`---\n${web}`, ["--release", "shpo/app"], "Check the namespace and the cluster"],
    [`---\n${web}`, ["--namespace", "shop"], "--from needs --to"],
  ])
    expect(await gate(input, target), why).toMatchObject({ status: 2, stderr: expect.stringContaining(why) });
});

test.each([
  ["another app's label", { labels: { "app.kubernetes.io/instance": "other" } }],
  ["another release's marks", { annotations: { "meta.helm.sh/release-name": "other" } }],
  [
    "marks that a program with Helm inside it wrote",
    (s) =>
      marked(
        {},
        {
          ...ownedBy(s.add("example.com/v1", "Db", "shop/main")),
          managedFields: [wrote("pulumi-resource-kubernetes", { spec: true, annotations: MARKS })],
        },
      ),
  ],
])("a PVC that the release uses, with %s, is unknown", (_, claim) => {
  expect(fatesOf(undefined, appWith(claim))).toEqual({ "shop/data": "unknown" });
});

test("a PVC that is rendered twice is kept only if both documents say so", () => {
  expect(fatesOf([WEB, data(), data(KEEP)], appWith(OF_RELEASE))).toEqual({ "shop/data": "destroyed" });
});

test("a dump with no namespaces cannot show that the release holds none", () => {
  const { coverage } = forecastOf(RELEASE, (s) => {
    s.statefulSet("shop/db", 1, {}, OF_RELEASE);
    s.bound("shop/data-db-0");
    s.objects = s.objects.filter(({ kind }) => kind !== "Namespace");
  });

  expect(coverage.gaps).toEqual([expect.stringContaining("add ns to the kubectl get command")]);
});
