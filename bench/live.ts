import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pMap from "p-map";
import { awsEnvironment } from "../sandbox/environment.ts";
import { Scene } from "../sandbox/scene.ts";
import { AwsStandIn } from "../sandbox/stand-ins/aws.ts";
import { startControlPlane } from "../test/e2e/support/control-plane.ts";
import { tool } from "../test/e2e/support/tools.ts";
import { CLI } from "../test/support/run.ts";
import { realisticPod } from "./estate.ts";
import { inTurns, renderOnce, report, timeProcess } from "./measure.ts";

const COUNT = 10_000;

/** A real control plane with 10,000 each of volumes, claims and pods, and their disks on the stand-in. */
export async function loadedCluster() {
  const [plane, aws] = await Promise.all([
    startControlPlane("bench", { controllers: false }),
    new AwsStandIn().start(),
  ]);
  const scene = new Scene("bench");
  for (let at = 0; at < COUNT; at++) {
    const path = `team-${at % 100}/data-app-${at}`;
    // One claim in twenty has lost its pod, and a pod with no storage stands in for it.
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
  const audit = (...flags) =>
    timeProcess(process.execPath, [CLI, "audit", "--min-age", "0", "--format", "json", ...flags], { env, output });

  await audit();
  const [kubectl, clusterOnly, whole] = await inTurns(3, [
    () => timeProcess(tool("kubectl"), ["get", "pv,pvc,pods", "-A", "-o", "json"], { env }),
    () => audit("--no-cloud"),
    audit,
  ]);
  const { totals, coverage } = JSON.parse(readFileSync(output, "utf8"));
  if (totals.leak.count !== COUNT / 20 || !coverage.complete)
    throw new Error(`the audit is wrong: ${JSON.stringify({ totals, coverage })}`);

  const figures = ({ time, mib }) =>
    `${time.toFixed(2)} s, ${(time / kubectl.time).toFixed(2)}×, ${mib.toFixed(0)} MiB`;
  report("kubectl get pv,pvc,pods -A -o json", figures(kubectl));
  report("a whole live audit, with 10,000 disks", figures(whole), whole.time <= kubectl.time / 4 && whole.mib <= 250);
  report("the same with --no-cloud", figures(clusterOnly));
  plane.stop();
  await aws.stop();
  rmSync(folder, { recursive: true });
}
