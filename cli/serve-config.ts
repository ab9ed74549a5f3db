import { dirname, resolve } from "node:path";
import { shortName } from "../shared/audit/words.ts";
import { foreignTo, secretsIn } from "../shared/config/hosts.ts";
import { type ConfigFile, readConfig, refuseAny } from "../shared/config/load.ts";
import { type Config, configSchema } from "../shared/config/schema.ts";
import { cloudScopesOf } from "../shared/config/scopes.ts";
import { fileIn } from "../shared/config/secrets.ts";
import { timesOf } from "../shared/config/times.ts";
import { InputError, messageOf } from "../shared/errors.ts";
import { openCluster } from "../shared/hosts/serve/connections.ts";
import { localSecrets } from "../shared/hosts/serve/secrets.ts";
import { IN_CLUSTER_CONTEXT, localKubeconfig, openContext } from "../shared/kubernetes/kubeconfig.ts";
import { AREA_FLAGS, type LiveFlags } from "./settings.ts";

/** With no config, someone is watching the dashboard, and there is no channel to flood. */
const WITHOUT_A_FILE = { schedule: "rate(1 hour)", events: { interval: "30s" } };

/** The config as `serve` runs it. A flag wins over the file. */
export async function serveConfigOf(flags: LiveFlags & { url?: string }): Promise<Config> {
  const config = flags.config ? forServe(await readConfig(flags.config)) : configSchema.parse(WITHOUT_A_FILE);
  const { disks, audit, serve } = config;
  audit.minAge = flags.minAge ?? audit.minAge;
  serve.url = flags.url ?? serve.url;

  const area = AREA_FLAGS.find((name) => flags[name]);
  if (!flags.cloud && area) throw new InputError(`--no-cloud contradicts --${area}. Leave one out.`);
  const ofScope = area ?? (flags.allClusters ? "all-clusters" : flags.cloud ? undefined : "no-cloud");
  const hasCloudScopes = cloudScopesOf(config).length > 0;
  const needless =
    (flags.context && (hasCloudScopes || config.clusters.length > 0) && "context") || (hasCloudScopes && ofScope);
  if (needless) throw new InputError(`${flags.config} says what to audit, so leave out --${needless}.`);
  if (hasCloudScopes) return config;

  if (config.clusters.length === 0) config.clusters = contextsAsClusters(flags.context);
  if (!flags.cloud) Object.assign(disks, { read: false, regions: [], projects: [], subscriptions: [] });
  if (area) disks.read = true;
  disks.regions = flags.region ?? disks.regions;
  disks.projects = flags.project?.map(shortName) ?? disks.projects;
  disks.subscriptions = flags.subscription?.map(shortName) ?? disks.subscriptions;
  disks.allClusters ||= flags.allClusters ?? false;
  return config;
}

function contextsAsClusters(contexts: readonly string[] | undefined): Config["clusters"] {
  const kubeconfig = localKubeconfig();
  const names = [...new Set(contexts ?? [undefined])].map((name) => openContext(kubeconfig, name).name);
  return names.map((name) => (name === IN_CLUSTER_CONTEXT ? { name: "in-cluster", inCluster: true } : { name }));
}

function forServe({ file, config, written }: ConfigFile): Config {
  const faults = [...foreignTo("serve", written)];
  if ("disks" in written && cloudScopesOf(config).length > 0)
    faults.push([["disks"], "this is only for top-level clusters"]);
  try {
    timesOf(config.schedule);
  } catch {
    faults.push([["schedule"], "only the Lambda stack can honour a range that wraps round, L-2, or L as a weekday"]);
  }
  refuseAny(file, faults);
  for (const [holder, key] of secretsIn(config)) {
    const path = fileIn(holder[key] ?? "");
    if (path) holder[key] = `file:${resolve(dirname(file), path)}`;
  }
  return config;
}

/** Finds a mistake now, and not when the first alert is due. */
export async function requireSecretsAndClusters(config: Config): Promise<void> {
  for (const [holder, key] of secretsIn(config)) await localSecrets.read(holder[key] ?? "");
  for (const cluster of config.clusters)
    await Promise.all([openCluster(cluster, "reader"), openCluster(cluster, "actor")]).catch((error) => {
      throw new InputError(`cluster ${cluster.name}: ${messageOf(error)}`);
    });
}
