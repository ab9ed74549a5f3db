import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pMap from "p-map";
import { awsEnvironment } from "../sandbox/environment.ts";
import { Scene } from "../sandbox/scene.ts";
import { AwsStandIn } from "../sandbox/stand-ins/aws.ts";
import { splitPath } from "../shared/model/names.ts";
import { startControlPlane } from "../test/e2e/support/control-plane.ts";
import { eventually, tool } from "../test/e2e/support/tools.ts";
import { CLI } from "../test/support/run.ts";
import { realisticPod } from "./estate.ts";
import { inTurns, renderOnce, report, timeProcess } from "./measure.ts";

const COUNT = 10_000;

/**
 * Starts a real Kubernetes control plane with 10,000 each of PVs, PVCs and pods, and a fake AWS server that holds their
 * disks.
 */
export async function loadedCluster() {
  const [plane, aws] = await Promise.all([
    startControlPlane("bench", { controllers: false }),
    new AwsStandIn().start(),
  ]);
  const scene = new Scene("bench");
  for (let at = 0; at < COUNT; at++) {
    const path = `team-${at % 100}/data-app-${at}`;
    // One PVC in twenty has no pod. A pod with no storage is added instead, to keep the number of pods at 10,000.
    if (at % 20 > 0) scene.mounted(path);
    else if (scene.bound(path)) scene.pod(`${path}-stateless`, []);
  }
  aws.ec2().load(scene);
  aws.intercept = renderOnce((call) => call.body);

  console.error(`Loading ${scene.objects.length} objects…`);
  const many = scene.objects.filter(({ kind }) => /^(Pod|PersistentVolume)/.test(kind));
  await plane.create(...scene.objects.filter(({ kind }) => !/^(Pod|PersistentVolume)/.test(kind)));
  await pMap(
    many.map((object) => (object.kind === "Pod" ? realisticPod(object) : object)),
    async (object) => {
      await plane.create(object);
      await plane.patch(object, { status: object.status }, "/status");
    },
    { concurrency: 16 },
  );
  return { plane, aws };
}

/** Adds 200 CRDs to the cluster, in twenty API groups of ten, and five objects of each kind. */
async function addCustomKinds(plane) {
  const kinds = Array.from({ length: 200 }, (_, at) => ({
    group: `tools-${at % 20}.example.com`,
    kind: `Widget${at}`,
  }));
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  for (const { group, kind } of kinds) {
    const plural = `${kind.toLowerCase()}s`;
    const versions = [{ name: "v1", served: true, storage: true, schema }];
    await plane.create({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `${plural}.${group}` },
      spec: { group, scope: "Namespaced", names: { kind, plural }, versions },
    });
  }
  const rbac = { apiVersion: "rbac.authorization.k8s.io/v1", metadata: { name: "widgets" } };
  await plane.create(
    {
      ...rbac,
      kind: "ClusterRole",
      rules: [{ apiGroups: kinds.map((it) => it.group), resources: ["*"], verbs: ["list"] }],
    },
    {
      ...rbac,
      kind: "ClusterRoleBinding",
      roleRef: { kind: "ClusterRole", name: "widgets" },
      subjects: [{ kind: "Group", name: "pv-auditor-reader" }],
    },
  );
  for (const { group, kind } of kinds)
    for (let at = 0; at < 5; at++) {
      const metadata = { namespace: `team-${at * 20}`, name: "widget" };
      await eventually(() =>
        plane.create({ apiVersion: `${group}/v1`, kind, metadata, spec: { size: at } }).then(() => true),
      );
    }
}

/** Removes the pods of a further 5% of the PVCs, so that those PVCs look abandoned. */
async function addSuspects(plane, aws) {
  const paths = Array.from({ length: COUNT / 20 }, (_, at) => `team-${(at * 20 + 1) % 100}/data-app-${at * 20 + 1}`);
  const scene = new Scene("bench");
  for (const path of paths) {
    const { spec } = await plane.get({ apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: splitPath(path) });
    const volume = await plane.get({ apiVersion: "v1", kind: "PersistentVolume", metadata: { name: spec.volumeName } });
    Object.assign(aws.ec2().volumes.get(volume.spec.csi.volumeHandle), { State: "available", Attachments: [] });
    await plane.remove({ apiVersion: "v1", kind: "Pod", metadata: splitPath(`${path}-pod`) });
    await plane.create(realisticPod(scene.pod(`${path}-stateless`, [])));
  }
  aws.intercept = renderOnce((call) => call.body);
}

export async function live() {
  const { plane, aws } = await loadedCluster();
  const folder = mkdtempSync(join(tmpdir(), "bench-"));
  const env = {
    ...awsEnvironment(aws.url),
    KUBECONFIG: plane.kubeconfig("reader"),
    HOME: folder,
    XDG_CACHE_HOME: folder,
  };
  const output = join(folder, "report.json");
  const kubectl = () => timeProcess(tool("kubectl"), ["get", "pv,pvc,pods", "-A", "-o", "json"], { env });
  const audit =
    (leaks, ...flags) =>
    async () => {
      const args = [CLI, "audit", "--min-age", "0", "--format", "json", ...flags];
      const result = await timeProcess(process.execPath, args, { env, output });
      const { totals, coverage } = JSON.parse(readFileSync(output, "utf8"));
      if (totals.leak.count !== leaks || !coverage.complete)
        throw new Error(`the audit is wrong: ${JSON.stringify({ totals, coverage })}`);
      return result;
    };
  const row = (measure, { time, mib }, against, most, mostMiB = 250) => {
    const ratio = time / against.time;
    const figures = `${time.toFixed(2)} s, ${ratio.toFixed(3)}× of ${against.time.toFixed(1)} s, ${mib.toFixed(0)} MiB`;
    report(measure, figures, ratio <= most && mib <= mostMiB);
  };

  await audit(COUNT / 20)();
  const [plain, clusterOnly, whole] = await inTurns(3, [kubectl, audit(COUNT / 20, "--no-cloud"), audit(COUNT / 20)]);
  report("kubectl get pv,pvc,pods -A -o json", `${plain.time.toFixed(1)} s, ${plain.mib.toFixed(0)} MiB`);
  row("a live audit with --no-cloud", clusterOnly, plain, 0.13, 160);
  row("the same with 10,000 disks", whole, plain, 0.17);

  await addCustomKinds(plane);
  await addSuspects(plane, aws);
  await audit(COUNT / 10)();
  const [crowded, searched] = await inTurns(3, [kubectl, audit(COUNT / 10)]);
  row("the same with 200 custom kinds and 1,000 suspect claims", searched, crowded, 0.2);
  plane.stop();
  await aws.stop();
  rmSync(folder, { recursive: true });
}
