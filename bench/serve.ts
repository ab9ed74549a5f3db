import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { awsEnvironment, kubeconfigFor } from "../sandbox/environment.ts";
import { AwsStandIn } from "../sandbox/stand-ins/aws.ts";
import { KubernetesStandIn } from "../sandbox/stand-ins/kubernetes.ts";
import { CLI } from "../test/support/run.ts";
import { estateOf, realisticPod } from "./estate.ts";
import { median, peakMiB, renderOnce, report } from "./measure.ts";

const CHAINS = 10_000;
const AUDITS = Number(process.env.SERVE_AUDITS ?? 500);
const IDLE_SECONDS = 60;

const residentMiB = (pid) => Number(readFileSync(`/proc/${pid}/status`, "utf8").match(/VmRSS:\s+(\d+)/)[1]) / 1024;

function cpuSeconds(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 13);
  return (Number(user) + Number(system)) / 100;
}

/**
 * Measures the built `pv-auditor serve`: its resource use while PVC events trigger many audits, and then its CPU use
 * while idle.
 */
export async function serve() {
  const [cluster, aws] = await Promise.all([new KubernetesStandIn().start(), new AwsStandIn().start()]);
  const scene = estateOf(CHAINS);
  cluster.state.load(scene.objects.map((object) => (object.kind === "Pod" ? realisticPod(object) : object)));
  aws.ec2().load(scene);
  aws.intercept = renderOnce((call) => call.body);
  cluster.intercept = renderOnce(({ url }) => url.searchParams.get("limit") === "500" && url.href);

  const folder = mkdtempSync(join(tmpdir(), "bench-"));
  const config = join(folder, "config.json");
  const KUBECONFIG = join(folder, "kubeconfig");
  writeFileSync(config, JSON.stringify({ audit: { minAge: 0, livePrices: false }, events: { interval: 0 } }));
  writeFileSync(KUBECONFIG, kubeconfigFor({ prod: cluster }));
  const child = spawn(process.execPath, [CLI, "serve", "--config", config, "--port", "0"], {
    env: { ...awsEnvironment(aws.url), KUBECONFIG },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const data = join(folder, "pv-auditor-data");
  const samples = [];
  createInterface({ input: child.stderr }).on("line", (line) => {
    const { message, totals, gaps } = JSON.parse(line);
    if (message !== "audited") return console.error(line);
    if (totals?.leak.count !== CHAINS / 10 || gaps.length > 0) throw new Error(`the audit is wrong: ${line}`);
    const files = readdirSync(`/proc/${child.pid}/fd`).length;
    samples.push({
      mib: residentMiB(child.pid),
      files,
      storedMiB: statSync(join(data, "pv-auditor.db")).size / 2 ** 20,
    });
    for (const server of [cluster, aws]) server.calls = [];
  });

  const passing = { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { namespace: "ci", name: "passing" } };
  while (samples.length < AUDITS && child.exitCode === null) {
    cluster.state.apply(passing);
    cluster.state.remove(passing);
    await sleep(1000);
  }
  await sleep(30_000);
  const busy = cpuSeconds(child.pid);
  await sleep(IDLE_SECONDS * 1000);
  const idle = (100 * (cpuSeconds(child.pid) - busy)) / IDLE_SECONDS;
  const peak = peakMiB(child.pid);
  child.kill();
  await Promise.all([once(child, "exit"), cluster.stop(), aws.stop()]);
  rmSync(folder, { recursive: true });

  report(`serve, ${AUDITS} audits of 10,000 chains`, `${peak.toFixed(0)} MiB at most`, peak <= 300);
  report("between audits", `${idle.toFixed(1)}% of a core`, idle <= 1);
  // The first tenth of the samples is left out, because the process is still warming up.
  const tenth = Math.ceil(AUDITS / 10);
  for (const [field, what] of Object.entries({ mib: "MiB resident", files: "open files", storedMiB: "MiB stored" })) {
    const [early, late] = [samples.slice(tenth, 2 * tenth), samples.slice(-tenth)].map((part) =>
      median(part.map((it) => it[field])),
    );
    report(
      `${what}, in the second tenth and the last`,
      `${early.toFixed(0)}, then ${late.toFixed(0)}`,
      late <= 1.1 * early + 1,
    );
  }
}
