import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import type { Cluster } from "@kubernetes/client-node";

// Runs a kubeconfig's credential plugin as kubectl does. The plugin gets the terminal, so that it can prompt the user,
// such as for an MFA code.

interface Plugin {
  command: string;
  apiVersion?: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  interactiveMode?: "Never" | "IfAvailable" | "Always";
  provideClusterInfo?: boolean;
  installHint?: string;
}

interface Credential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

/**
 * How long a kubeconfig's credential plugin may run. The limit leaves time to enter an MFA code from a phone, but stops
 * a CI pipeline from hanging.
 */
const TIME_LIMIT_MINUTES = 5;

const issued = new Map<string, Credential>();
let lastRun: Promise<unknown> = Promise.resolve();

/**
 * Gets a credential from a kubeconfig's credential plugin. Plugins run one at a time, because they share the terminal.
 * The credential is cached until it expires or the API server rejects it.
 */
export function pluginCredential(plugin: Plugin, cluster: Cluster, wasRefused: boolean): Promise<Credential> {
  const key = JSON.stringify([plugin, plugin.provideClusterInfo && cluster.server]);
  const result = lastRun.then(async () => {
    const known = issued.get(key);
    const hasExpired = Date.parse(known?.expirationTimestamp ?? "") <= Date.now();
    const credential = known && !hasExpired && !wasRefused ? known : await run(plugin, cluster);
    issued.set(key, credential);
    return credential;
  });
  lastRun = result.catch(() => undefined);
  return result;
}

async function run(plugin: Plugin, cluster: Cluster): Promise<Credential> {
  const { command, apiVersion, interactiveMode, installHint = "" } = plugin;
  const interactive = Boolean(process.stdin.isTTY) && interactiveMode !== "Never";
  if (interactiveMode === "Always" && !interactive) throw new Error(`${command} needs a terminal, and there is none`);
  const spec = { interactive, cluster: plugin.provideClusterInfo ? await describe(cluster) : undefined };
  const child = spawn(command, plugin.args ?? [], {
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
    signal: AbortSignal.timeout(TIME_LIMIT_MINUTES * 60_000),
    env: {
      ...process.env,
      ...Object.fromEntries((plugin.env ?? []).map(({ name, value }) => [name, value])),
      KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: "ExecCredential", spec }),
    },
  });
  const [output, [status]] = await Promise.all([text(child.stdout), once(child, "close")]).catch((error) => {
    if (error.name === "AbortError") throw new Error(`${command} did not finish in ${TIME_LIMIT_MINUTES} minutes`);
    if (error.code === "ENOENT") throw new Error(`${command} is not installed. ${installHint}`.replace(/\s+/g, " "));
    throw error;
  });
  if (status !== 0) throw new Error(`${command} failed${status === null ? "" : `, with status ${status}`}`);
  const credential = credentialIn(output);
  if (!credential?.token && !credential?.clientKeyData) throw new Error(`${command} printed no credential`);
  return credential;
}

function credentialIn(output: string): Credential | undefined {
  try {
    return JSON.parse(output).status;
  } catch {
    // The JSON parser's error is dropped, because it would quote the plugin's output, which may hold a token.
    return undefined;
  }
}

const describe = async ({
  server,
  caData,
  caFile,
  skipTLSVerify,
  tlsServerName,
  proxyUrl,
}: Cluster): Promise<object> => ({
  server,
  "certificate-authority-data": caFile ? await readFile(caFile, "base64") : caData,
  "insecure-skip-tls-verify": skipTLSVerify || undefined,
  "tls-server-name": tlsServerName,
  "proxy-url": proxyUrl,
});
