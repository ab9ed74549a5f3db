import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Ajv from "ajv";
import addFormats from "ajv-formats";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { lint } from "../../shared/lint/lint.ts";
import { readManifests } from "../../shared/lint/manifests.ts";
import { findingsOf } from "../support/judge.ts";
import { workspace } from "../support/run.ts";
import { stackWith } from "../support/stack.ts";

const storageClass = (policy, provisioner = "a.example.com") => `apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: main }
provisioner: ${provisioner}
${policy}
---
`;
const RETAINS = storageClass("reclaimPolicy: Retain");
const DELETES = storageClass("reclaimPolicy: Delete");

const volume = (policy) => `apiVersion: v1
kind: PersistentVolume
metadata:
  name: export
spec:
  storageClassName: main
  ${policy}
`;
const RECYCLE = volume("persistentVolumeReclaimPolicy: Recycle");

const set = ({ spec = "", template = "", replicas = 2 }) => `apiVersion: apps/v1
kind: StatefulSet
metadata: { name: db, namespace: shop }
spec:
  replicas: ${replicas}
  ${spec}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        storageClassName: main
        ${template}
`;
const GOES = "persistentVolumeClaimRetentionPolicy:\n    whenDeleted: Delete\n    whenScaled: Delete";

const claim = (annotations = "{}") => `# Source: app/templates/claim.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: data, annotations: ${annotations} }
spec:
  storageClassName: main
`;

const plainClaim = (...annotations) => `apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  annotations:
    ${annotations.join("\n    ")}
spec:
  storageClassName: main
`;

const clickHouse = (settings) => `apiVersion: clickhouse.altinity.com/v1
kind: ClickHouseInstallation
metadata: { name: events }
spec:
  templates:
    volumeClaimTemplates:
      - name: data
        ${settings}
`;

async function problemsIn(text, options = {}) {
  return lint(await readManifests(workspace().write("a.yaml", text)), options).problems;
}

test.each([
  ["story 4: Recycle in a StorageClass that retains", RETAINS + RECYCLE, "error recycle-policy", "Recycle"],
  [
    "story 5: Delete in a StorageClass that retains",
    RETAINS + volume("persistentVolumeReclaimPolicy: Delete"),
    "error policy-mismatch",
    "Policy: Delete",
  ],
  [
    "story 5: Retain in a template",
    set({ spec: GOES, template: "persistentVolumeReclaimPolicy: Retain" }),
    "error misplaced-policy",
    "Retain",
  ],
  [
    "a PV's field in a StorageClass",
    storageClass("persistentVolumeReclaimPolicy: Retain"),
    "error misplaced-policy",
    "Retain",
  ],
  [
    "Retain inside ClickHouse's PVC",
    clickHouse("provisioner: Operator\n        spec:\n          reclaimPolicy: Retain"),
    "error misplaced-policy",
    "Retain",
  ],
  ["a sole replica", set({ spec: GOES, replicas: 1 }), "error deleted-on-scale-down", "whenScaled"],
  [
    "story 3: ClickHouse with Delete",
    clickHouse("reclaimPolicy: Delete"),
    "warning outlives-workload",
    "reclaimPolicy",
  ],
  [
    "story 2: Retain on local-path",
    storageClass("reclaimPolicy: Retain", "rancher.io/local-path"),
    "warning retained-on-node",
    "Retain",
  ],
  [
    "a release's PVC in a StorageClass that deletes",
    DELETES + claim(),
    "warning destroyed-on-uninstall",
    "storageClassName",
  ],
  ["a release's PVC in a StorageClass that is not known", claim(), "note destroyed-on-uninstall", "storageClassName"],
  ["a policy that is misspelt", volume("persistentVolumeReclaimPolicy: recycle"), "error misplaced-policy", "recycle"],
  [
    "a release's StatefulSet that takes its PVCs",
    `# Source: a.yaml\n${set({ spec: GOES })}`,
    "note destroyed-on-uninstall",
    "whenDeleted",
  ],
  [
    "Argo CD's Prune=false alone",
    plainClaim("argocd.argoproj.io/sync-options: Prune=false"),
    "warning partial-keep",
    "Prune",
  ],
  [
    "Argo CD's Delete=false alone",
    plainClaim("argocd.argoproj.io/sync-options: Delete=false"),
    "warning partial-keep",
    "Delete",
  ],
  [
    "Helm's keep under Argo CD",
    plainClaim("helm.sh/resource-policy: keep", "argocd.argoproj.io/sync-wave: '1'"),
    "warning partial-keep",
    "keep",
  ],
  [
    "Flux's prune mark beside force",
    plainClaim("kustomize.toolkit.fluxcd.io/prune: disabled", "kustomize.toolkit.fluxcd.io/force: enabled"),
    "warning partial-keep",
    "prune",
  ],
  ["a StatefulSet's PVCs", set({}), "note outlives-workload", "volumeClaimTemplates"],
  [
    "Prometheus's PVCs",
    "apiVersion: monitoring.coreos.com/v1\nkind: Prometheus\nspec:\n  storage:\n    volumeClaimTemplate:\n      spec: {}",
    "note outlives-workload",
    "volumeClaimTemplate",
  ],
  [
    "ECK's PVCs",
    "apiVersion: elasticsearch.k8s.elastic.co/v1\nkind: Elasticsearch\nspec:\n  volumeClaimDeletePolicy: DeleteOnScaledownOnly",
    "note outlives-workload",
    "DeleteOnScaledownOnly",
  ],
])("%s is found, on its line", async (_, text, expected, onLine) => {
  const problems = await problemsIn(text);
  expect(problems.map(({ severity, rule, line }) => [`${severity} ${rule}`, text.split("\n")[line - 1]])).toEqual([
    [expected, expect.stringContaining(onLine)],
  ]);
});

test.each([
  ["Retain in a StorageClass that deletes", DELETES + volume("persistentVolumeReclaimPolicy: Retain")],
  ["a PV with no policy, which is Retain", RETAINS + volume("")],
  ["a repeated label, as charts print", "kind: Pod\nmetadata:\n  labels:\n    a: b\n    a: b"],
  [
    "replicas that an autoscaler keeps at two",
    `${set({ spec: GOES, replicas: "null" })}---\nkind: HorizontalPodAutoscaler\nmetadata: { namespace: shop }\nspec: { minReplicas: 2, scaleTargetRef: { name: db } }`,
  ],
  ["two replicas", set({ spec: GOES })],
  ["both of Argo CD's options", plainClaim("argocd.argoproj.io/sync-options: Prune=false,Delete=false")],
  [
    "Prune=false with Helm's keep",
    plainClaim("argocd.argoproj.io/sync-options: Prune=false", "helm.sh/resource-policy: keep"),
  ],
  ["Flux's prune mark", plainClaim("kustomize.toolkit.fluxcd.io/prune: disabled")],
  ["half a keep, in a StorageClass that retains", RETAINS + plainClaim("argocd.argoproj.io/sync-options: Prune=false")],
  ["a sole replica in a StorageClass that retains", RETAINS + set({ spec: GOES, replicas: 1 })],
  ["ClickHouse's own Retain", clickHouse("reclaimPolicy: Retain")],
  ["a PVC that Helm keeps", DELETES + claim("{ helm.sh/resource-policy: keep }")],
  ["a PVC that is silenced", DELETES + claim('{ pv-auditor/ignore: "a, destroyed-on-uninstall" }')],
  ["empty documents", "---\n# Source: a.yaml\n---\n"],
  [
    "another kind, with placeholders of its own",
    "apiVersion: v1\nkind: ConfigMap\ndata:\n  alert: '{{ $labels.pod }} reclaimPolicy: Retain'",
  ],
])("%s is fine", async (_, text) => expect(await problemsIn(text)).toEqual([]));

test.each([
  ["with Windows' line ends and mark", Buffer.from(`\ufeff\n\n${RECYCLE}`.replaceAll("\n", "\r\n"), "utf16le"), 9],
  ["after a list that is not indented", `kind: Pod\nspec:\n  args: [ "a",\n  "b" ]\n---\n${RECYCLE}`, 12],
  ["after quoted text that is not indented", `kind: Pod\nspec:\n  value: "\n  a"\n---\n${RECYCLE}`, 12],
  ["under a tag that does not exist", volume("persistentVolumeReclaimPolicy: !!string Recycle"), 7],
  [
    "after a list's empty item",
    "kind: List\nitems:\n-\n- kind: PersistentVolume\n  spec:\n    persistentVolumeReclaimPolicy: Recycle",
    6,
  ],
  ["after empty documents", `---\n---\n${RECYCLE}`, 9],
  ["in a JSON list", JSON.stringify({ kind: "List", items: [load(RECYCLE)] }, null, "\t"), 12],
  ["as a second JSON document", `{"kind":"Pod"}\n${JSON.stringify(load(RECYCLE), null, 2)}`, 10],
  [
    "behind an alias",
    "kind: List\nitems:\n- { kind: Pod, spec: &spec { persistentVolumeReclaimPolicy: Recycle } }\n- kind: PersistentVolume\n  spec: *spec",
    5,
  ],
])("a PV %s is on its line", async (_, text, line) => expect(await problemsIn(text)).toMatchObject([{ line }]));

test.each([
  [`{{- if .Values.on }}\n${RECYCLE}{{- end }}`, "has not been rendered"],
  [volume("persistentVolumeReclaimPolicy: {{ .Values.policy }}"), "has not been rendered"],
  [volume('persistentVolumeReclaimPolicy: "{{ .Values.policy }}"'), "has not been rendered"],
  [`{% if on %}\n${RECYCLE}{% endif %}`, "has not been rendered"],
  ['{"kind": "Pod", "spec": {{ spec }} }', "has not been rendered"],
  ['kind: Pod\nmetadata:\n  annotations:\n    text: "{{ $labels.pod }}"\nspec: [', "neither JSON nor YAML"],
  ["replicas: 1", "holds no Kubernetes objects"],
  ["", "Did the command that made it fail?"],
])("%j is refused", (text, why) => expect(problemsIn(text)).rejects.toThrow(why));

test("a folder's other files are passed over, each overlay has its own StorageClass, and a chart must be rendered", async () => {
  const { folder, write } = workspace();
  for (const name of ["dev", "prod", ".git"]) mkdirSync(join(folder, name));
  for (const [name, policy] of Object.entries({ dev: DELETES, prod: RETAINS, ".git": RETAINS })) {
    write(`${name}/class.yaml`, policy);
    write(`${name}/volume.yml`, volume("persistentVolumeReclaimPolicy: Delete"));
  }
  write("values.yaml", "a: [");
  expect(lint(await readManifests(folder), {}).problems).toMatchObject([{ file: join(folder, "prod/volume.yml") }]);

  await expect(readManifests("infra/helm")).rejects.toThrow("helm template infra/helm/pv-auditor");
});

test("a folder's templates and charts are named, and the rest is checked", async () => {
  const { folder, write, cli } = workspace();
  mkdirSync(join(folder, "repo/chart/templates"), { recursive: true });
  write("repo/chart/Chart.yaml", "name: app");
  write("repo/chart/templates/volume.yaml", RECYCLE);
  write("repo/template.yaml", volume("persistentVolumeReclaimPolicy: {{ .Values.policy }}"));
  expect(await cli(["lint", "repo"])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("not been rendered"),
  });

  write("repo/fine.yaml", volume(""));
  expect(await cli(["lint", "repo"])).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/repo\/chart {2}not checked.*template.yaml {2}not checked.*2 templates not checked/s),
  });
  expect(await cli(["lint", "repo", "--fail-on", "warning"])).toMatchObject({ status: 1 });

  write("repo/recycle.yaml", RECYCLE);
  expect(await cli(["lint", "repo", "-o", "github"])).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/::error file=repo\/recycle.yaml.*::warning file=repo\/template.yaml/s),
  });

  write("repo/broken.yaml", "kind: Pod\nspec: [");
  expect(await cli(["lint", "repo"])).toMatchObject({ status: 2, stderr: expect.stringContaining("broken.yaml") });
});

test("it gates, takes the cluster's StorageClasses and the config's silences, and gives SARIF and annotations", async () => {
  const stack = await stackWith((s) => s.add("storage.k8s.io/v1", "StorageClass", "main", { reclaimPolicy: "Retain" }));
  const { cli, write } = stack.shell();
  write("a b,c.yaml", volume("persistentVolumeReclaimPolicy: Delete").replace("export", '"a\\n::error::[b](c)%"'));
  const withCluster = (...flags) => cli(["lint", "a b,c.yaml", "--context", "prod", ...flags]);

  expect((await cli(["lint", "a b,c.yaml"])).status).toBe(0);
  expect(stack.cluster.calls).toEqual([]);
  expect(await cli(["lint", "-", "--fail-on", "warning"], { input: DELETES + claim() })).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("from app/templates/claim.yaml"),
  });
  expect(await withCluster("--config", write("c.yaml", "lint: { ignore: [policy-mismatch] }"))).toMatchObject({
    status: 0,
    stdout: "No problems in 1 object; 1 silenced.\n",
  });
  expect((await withCluster("--format", "github")).stdout.split("\n")).toEqual([
    expect.stringContaining(
      "::error file=a b%2Cc.yaml,line=7,title=policy-mismatch::PersistentVolume a\\u000a::error::[b](c)%25:",
    ),
    "1 error in 1 object.",
    "",
  ]);

  const sarif = JSON.parse((await withCluster("--format", "sarif")).stdout);
  // The schema says that it is draft 4, but uses nothing that later drafts changed.
  const {
    $schema: _draft,
    id: _id,
    ...schema
  } = JSON.parse(readFileSync("node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json", "utf8"));
  const validate = addFormats(new Ajv({ strict: false, unicodeRegExp: false })).compile(schema);
  expect(validate(sarif)).toBe(true);
  expect(validate.errors).toBe(null);
  expect(validate({ ...sarif, runs: [{}] })).toBe(false);
  expect(sarif.runs[0].results[0].locations[0].physicalLocation).toEqual({
    artifactLocation: { uri: "a%20b%2Cc.yaml" },
    region: { startLine: 7 },
  });
});

test.each([
  [
    { "kubectl.kubernetes.io/last-applied-configuration": '{"spec":{"persistentVolumeReclaimPolicy":"Recycle"}}' },
    "next kubectl apply would set the reclaim policy to Recycle again",
  ],
  [{ "meta.helm.sh/release-name": "files" }, "next helm upgrade of files would"],
  [{ "argocd.argoproj.io/tracking-id": "files:/PersistentVolume:/a" }, "next sync by Argo CD would"],
  [{}, /not disturbed\.$/],
])("the remedy for a PV with %j says what would undo it", (annotations, words) => {
  const [{ remedy }] = findingsOf((s) => s.mounted("shop/a", { policy: "Recycle", volume: { annotations } }));
  expect(remedy).toMatch(words);
});

test("a StorageClass is missing only if the cluster's were read, and nothing in the manifests provides it", async () => {
  const rulesIn = async (text, ...names) =>
    (await problemsIn(text, { classes: names.map((name) => ({ name, policy: "Retain" })) })).map(({ rule }) => rule);

  expect(await rulesIn(plainClaim(), "other")).toEqual(["missing-class"]);
  expect(await rulesIn(set({ spec: GOES }), "other")).toEqual(["missing-class"]);
  expect(await rulesIn(plainClaim(), "main")).toEqual([]);
  expect(await rulesIn(plainClaim())).toEqual([]);
  expect(await rulesIn(DELETES + plainClaim(), "other")).toEqual([]);
  expect(await rulesIn(`${volume("")}---\n${plainClaim()}`, "other")).toEqual([]);
});

test("a database is told that keeping its PVCs is the safe choice, and is not handed whenDeleted: Delete", async () => {
  const [{ remedy, corrected }] = await problemsIn(set({}));

  expect(remedy).toMatch(/^For a database.*safe choice/);
  expect(corrected).toBe("pv-auditor/ignore: outlives-workload");
});
