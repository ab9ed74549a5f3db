import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { kubeconfigFor } from "../../sandbox/environment.ts";
import { Scene } from "../../sandbox/scene.ts";
import { KubernetesStandIn } from "../../sandbox/stand-ins/kubernetes.ts";
import { SlackStandIn } from "../../sandbox/stand-ins/slack.ts";
import { CLOUDS } from "./clouds.ts";
import { CLI, workspace } from "./run.ts";
import { browserAt } from "./stack.ts";

export const soon = (read) => expect.poll(read, { timeout: 40_000, interval: 100 });

export const textOf = async (page) => (await page.reload()).text;

/**
 * Starts the built `pv-auditor serve`, and waits until it has printed its address. `wrap` is an optional command to run
 * the server under.
 */
export async function startServe(args, { env = {}, cwd = undefined, wrap = [], cli = CLI } = {}) {
  const [program, ...rest] = [...wrap, process.execPath, cli, "serve", ...args];
  const child = spawn(program, rest, { cwd, env: { ...process.env, ...env } });
  const exited = once(child, "close").then(([status]) => status);
  const served = {
    child,
    exited,
    stdout: "",
    stderr: "",
    logs: () =>
      served.stderr
        .split("\n")
        .filter((line) => line.endsWith("}"))
        .map((line) => JSON.parse(line)),
    audits: () => served.logs().filter(({ message }) => message === "audited"),
    stop(signal = "SIGTERM") {
      child.kill(signal);
      return exited;
    },
  };
  onTestFinished(() => served.stop("SIGKILL"));
  for (const stream of ["stdout", "stderr"])
    child[stream].on("data", (chunk) => {
      served[stream] += chunk;
    });
  await Promise.race([once(child.stdout, "data"), exited]);
  const link = served.stdout.match(/Dashboard: (\S+)/)?.[1];
  if (!link) throw new Error(served.stderr);
  const { origin } = new URL(served.stdout.match(/Listening on (\S+)/)?.[1] ?? link);
  return Object.assign(served, { link, origin, browser: browserAt(origin) });
}

/**
 * Starts a fake cluster, cloud and Slack for tests of `pv-auditor serve`, which needs no DynamoDB, SQS or SNS.
 * `arrange` adds the cluster's objects.
 */
export async function estateWith(arrange, cloudName = "AWS") {
  const [cloud, cluster, slack] = await Promise.all([
    CLOUDS[cloudName](),
    new KubernetesStandIn().start(),
    new SlackStandIn().start(),
  ]);
  onTestFinished(() => Promise.all([cloud.server, cluster, slack].map((server) => server.stop())));
  const scene = new Scene("prod", undefined, cloud.site);
  const uploads = scene.mounted("web/uploads");
  const made = arrange(scene);
  cluster.state.load(scene.objects);
  cloud.store.load(scene);
  const env = { SLACK_URL: `${slack.url}/secret-path`, KUBECONFIG: "", XDG_STATE_HOME: "" };
  const shell = workspace(env);
  env.KUBECONFIG = shell.write("kubeconfig", kubeconfigFor({ prod: cluster }));
  const data = join(shell.folder, "data");
  return {
    ...shell,
    cloud,
    cluster,
    slack,
    scene,
    made,
    uploads,
    data,
    /**
     * Starts `pv-auditor serve`. If no config is given, --config and --data are left out, as on a new user's first run.
     */
    serve: (config = undefined, flags = [], options = {}) =>
      startServe(
        ["--port", "0", ...(config ? ["--config", shell.write("config.json", config), "--data", data] : []), ...flags],
        {
          cwd: shell.folder,
          ...options,
          env: { HOME: shell.folder, ...env, ...options.env },
        },
      ),
    told: () => slack.received.map(({ text }) => text),
    changes: () => [...cloud.server.calls, ...cluster.calls].filter(({ changes }) => changes),
  };
}

/** Config for `pv-auditor serve` that sends alerts immediately, and runs approved actions with no waiting period. */
export const EAGER = {
  audit: { minAge: 0, livePrices: false },
  events: { interval: 0 },
  alerts: { slack: "env:SLACK_URL" },
  access: { mode: "links" },
  actions: { enabled: true, gracePeriod: 0, hold: 0 },
};

export const linkIn = (message, label = "Review") => JSON.stringify(message).match(`<(http[^|>]+)\\|${label}`)[1];
