import { dirname, resolve } from "node:path";
import { parseSigningKeys } from "../shared/actions/tokens.ts";
import type { ClusterConfig } from "../shared/config/accounts.ts";
import { foreignTo, secretsIn } from "../shared/config/hosts.ts";
import { type ConfigFile, readConfig, refuseAny } from "../shared/config/load.ts";
import { type Config, configSchema } from "../shared/config/schema.ts";
import { scopesOfAccounts } from "../shared/config/scopes.ts";
import { fileIn, localSecrets } from "../shared/config/secrets.ts";
import { timesOf } from "../shared/config/times.ts";
import { openLocalCluster } from "../shared/inventory/credentials.ts";
import { IN_CLUSTER_CONTEXT } from "../shared/kubernetes/client/kubeconfig.ts";
import { InputError, messageOf } from "../shared/util/errors.ts";
import { clustersOfContexts } from "./connect.ts";
import { disksOfFlags, locationFlagIn } from "./scope.ts";
import type { LiveFlags } from "./settings.ts";

/**
 * The defaults for `pv-auditor serve` with no config file. Audits are frequent, because someone is probably watching
 * the dashboard, and there are no alert channels to flood.
 */
const WITHOUT_A_FILE = { schedule: "rate(1 hour)", events: { interval: "30s" } };

/** Builds the config for `pv-auditor serve` from the config file and the flags. A flag overrides the file. */
export async function serveConfigOf(flags: LiveFlags & { url?: string }): Promise<Config> {
  const config = flags.config ? prepareForServe(await readConfig(flags.config)) : configSchema.parse(WITHOUT_A_FILE);
  const { disks, audit, serve } = config;
  audit.minAge = flags.minAge ?? audit.minAge;
  if (flags.prometheus && flags.prometheus !== audit.prometheus?.url)
    audit.prometheus = { url: flags.prometheus, matchers: {} };
  serve.url = flags.url ?? serve.url;

  const flagged = disksOfFlags(flags, disks);
  const ofScope = locationFlagIn(flags) ?? (flags.allClusters ? "all-clusters" : flags.cloud ? undefined : "no-cloud");
  const hasAccounts = scopesOfAccounts(config).length > 0;
  const needless =
    (flags.context && (hasAccounts || config.clusters.length > 0) && "context") || (hasAccounts && ofScope);
  if (needless) throw new InputError(`${flags.config} already sets what to audit, so leave out --${needless}.`);
  if (hasAccounts) return config;
  const clusters = config.clusters.length > 0 ? config.clusters : defaultClusters(flags.context);
  return { ...config, clusters, disks: flagged };
}

/** The clusters that `serve` audits when its config lists none: the given contexts, or else the current one. */
export const defaultClusters = (contexts: string[] | undefined): ClusterConfig[] =>
  clustersOfContexts(contexts).map((cluster) =>
    cluster.name === IN_CLUSTER_CONTEXT ? { name: "in-cluster", inCluster: true } : cluster,
  );

function prepareForServe({ file, config, written }: ConfigFile): Config {
  const faults = [...foreignTo("serve", written)];
  if ("disks" in written && scopesOfAccounts(config).length > 0)
    faults.push([["disks"], "the disks section applies only to a top-level clusters list, not to cloud accounts"]);
  try {
    timesOf(config.schedule);
  } catch {
    faults.push([
      ["schedule"],
      "pv-auditor serve does not support a cron range that wraps round, L-2, or L as a weekday; simplify the schedule",
    ]);
  }
  refuseAny(file, faults);
  for (const [holder, key] of secretsIn(config)) {
    const path = fileIn(holder[key] ?? "");
    if (path) holder[key] = `file:${resolve(dirname(file), path)}`;
  }
  return config;
}

/**
 * Reads each secret and opens each cluster, so that a mistake is reported at start-up and not when the first alert is
 * due.
 */
export async function requireSecretsAndClusters(config: Config): Promise<void> {
  for (const [holder, key] of secretsIn(config)) await localSecrets.read(holder[key] ?? "");
  if (config.serve.signingKey)
    await localSecrets
      .read(config.serve.signingKey)
      .then(parseSigningKeys)
      .catch((error) => {
        throw new InputError(`serve.signingKey: ${messageOf(error)}. Make one with: openssl rand -hex 32`);
      });
  for (const cluster of config.clusters)
    await Promise.all([openLocalCluster(cluster, "reader"), openLocalCluster(cluster, "actor")]).catch((error) => {
      throw new InputError(`cluster ${cluster.name}: ${messageOf(error)}`);
    });
}
