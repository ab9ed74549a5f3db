import { fork, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { load } from "js-yaml";
import { awsEnvironment, kubeconfigFor } from "../sandbox/environment.ts";
import { AwsStandIn } from "../sandbox/stand-ins/aws.ts";
import { KubernetesStandIn } from "../sandbox/stand-ins/kubernetes.ts";
import { quantityInGiB } from "../shared/kubernetes/decode/quantity.ts";
import { formatNumber } from "../shared/util/text.ts";
import { CLI } from "../test/support/run.ts";
import { estateOf, realisticPod } from "./estate.ts";
import { median, peakMiB, renderOnce, report } from "./measure.ts";

const AUDITS = Number(process.env.SERVE_AUDITS ?? 100);
const IDLE_SECONDS = 60;
const CHART = load(readFileSync("infra/helm/pv-auditor/values.yaml", "utf8"));
const CHART_LIMIT_MIB = 1024 * quantityInGiB(CHART.resources.limits.memory);

const residentMiB = (pid) => Number(readFileSync(`/proc/${pid}/status`, "utf8").match(/VmRSS:\s+(\d+)/)[1]) / 1024;

function cpuSeconds(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 13);
  return (Number(user) + Number(system)) / 100;
}

/**
 * Starts the built `pv-auditor serve` against a fake cluster and a fake EC2. After each audit, the server's memory use,
 * open file count and database size are appended to the returned `audits` array.
 */
async function serveEstate(chains, podOf) {
  const [cluster, aws] = await Promise.all([new KubernetesStandIn().start(), new AwsStandIn().start()]);
  const scene = estateOf(chains);
  cluster.state.load(scene.objects.map((object) => (object.kind === "Pod" ? podOf(object) : object)));
  aws.ec2().load(scene);
  aws.intercept = renderOnce((call) => !call.action.startsWith("GetMetric") && call.body);
  cluster.intercept = renderOnce(({ url }) => url.searchParams.get("limit") === "500" && url.href);

  const folder = mkdtempSync(join(tmpdir(), "bench-"));
  const config = join(folder, "config.json");
  const KUBECONFIG = join(folder, "kubeconfig");
  writeFileSync(config, JSON.stringify({ audit: { minAge: 0, livePrices: false }, events: { interval: 0 } }));
  writeFileSync(KUBECONFIG, kubeconfigFor({ prod: cluster }));
  const child = spawn(process.execPath, [CLI, "serve", "--config", config, "--port", "0"], {
    env: { ...awsEnvironment(aws.url), KUBECONFIG, HOME: folder },
  });
  const audits = [];
  createInterface({ input: child.stderr }).on("line", (line) => {
    const { message, totals, gaps } = JSON.parse(line);
    if (message !== "audited") return console.error(line);
    if (totals?.leak.count !== chains / 10 || gaps.length > 0) throw new Error(`the audit is wrong: ${line}`);
    audits.push({
      endedAt: performance.now(),
      mib: residentMiB(child.pid),
      files: readdirSync(`/proc/${child.pid}/fd`).length,
      storedMiB: statSync(join(folder, "pv-auditor-data/pv-auditor.db")).size / 2 ** 20,
    });
    for (const server of [cluster, aws]) server.calls = [];
  });
  const [link] = String(await once(child.stdout, "data")).match(/http\S+/);
  const passing = { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { namespace: "ci", name: "passing" } };

  return {
    pid: child.pid,
    link,
    audits,
    /** Triggers audits back to back, by creating and deleting a PVC, until `count` audits have finished. */
    async auditUntil(count) {
      while (audits.length < count) {
        if (child.exitCode !== null) throw new Error(`serve exited with ${child.exitCode}`);
        cluster.state.apply(passing);
        cluster.state.remove(passing);
        await sleep(500);
      }
    },
    async stop() {
      child.kill();
      await Promise.all([once(child, "exit"), cluster.stop(), aws.stop()]);
      rmSync(folder, { recursive: true });
    },
  };
}

/**
 * Measures how quickly `serve` answers HTTP requests while it audits, including during its first audit. Also measures
 * its peak memory. A separate process sends the requests, because this process is busy running the fake cluster.
 */
export async function serveUnderLoad() {
  for (const chains of [10_000, 100_000]) {
    const served = await serveEstate(chains, chains > 10_000 ? (pod) => pod : realisticPod);
    const prober = fork("bench/prober.ts", [served.link]);
    await served.auditUntil(5);
    prober.send("stop");
    const [slowest] = await once(prober, "message");
    const peak = peakMiB(served.pid);
    await served.stop();

    const audit = median(served.audits.slice(1).map(({ endedAt }, at) => endedAt - served.audits[at].endedAt));
    const worst = Math.max(...Object.values(slowest));
    const each = Object.entries(slowest).map(([path, ms]) => `${path} ${ms.toFixed(0)} ms`);
    report(
      `the slowest answer while serve audits ${formatNumber(chains)} chains`,
      `1/${(audit / worst).toFixed(0)} of the audit's ${(audit / 1000).toFixed(1)} s (${each.join(", ")})`,
      worst <= audit / 20,
    );
    report(`serve at ${formatNumber(chains)} chains`, `${peak.toFixed(0)} MiB at most`, peak <= CHART_LIMIT_MIB);
  }
}

/**
 * Measures whether the memory, open files and database of `serve` grow over many audits. Also measures its CPU use
 * while it is idle.
 */
export async function serve() {
  const served = await serveEstate(10_000, realisticPod);
  await served.auditUntil(AUDITS);
  await sleep(30_000);
  const busy = cpuSeconds(served.pid);
  await sleep(IDLE_SECONDS * 1000);
  const idle = (100 * (cpuSeconds(served.pid) - busy)) / IDLE_SECONDS;
  const peak = peakMiB(served.pid);
  await served.stop();

  report(`serve, ${AUDITS} audits of 10,000 chains`, `${peak.toFixed(0)} MiB at most`, peak <= 300);
  report("between audits", `${idle.toFixed(1)}% of a core`, idle <= 1);
  // The first tenth of the samples is left out, because the process is still warming up.
  const tenth = Math.ceil(AUDITS / 10);
  for (const [field, what] of Object.entries({ mib: "MiB resident", files: "open files", storedMiB: "MiB stored" })) {
    const [early, late] = [served.audits.slice(tenth, 2 * tenth), served.audits.slice(-tenth)].map((part) =>
      median(part.map((it) => it[field])),
    );
    report(
      `${what}, in the second tenth and the last`,
      `${early.toFixed(0)}, then ${late.toFixed(0)}`,
      late <= 1.1 * early + 1,
    );
  }
}
