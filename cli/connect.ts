import { readSettingsOf } from "../shared/config/options.ts";
import type { Config } from "../shared/config/schema.ts";
import { type Scope, scopeOfClusters } from "../shared/config/scopes.ts";
import { localSecrets } from "../shared/config/secrets.ts";
import { connect, type ScopeConnections } from "../shared/inventory/connect.ts";
import { localCredentials } from "../shared/inventory/credentials.ts";
import { localKubeconfig, openContext } from "../shared/kubernetes/client/kubeconfig.ts";
import { disksOfFlags, type ScopeFlags } from "./scope.ts";
import type { Settings } from "./settings.ts";

/**
 * Builds the config's `clusters` list from kubeconfig context names, or from the current context if `contexts` is
 * undefined. Throws if a context is not in the kubeconfig.
 */
export function clustersOfContexts(contexts: readonly string[] | undefined): Config["clusters"] {
  if (contexts?.length === 0) return [];
  const kubeconfig = localKubeconfig();
  return [...new Set(contexts ?? [undefined])].map((name) => ({ name: openContext(kubeconfig, name).name }));
}

export function scopeOfFlags(flags: ScopeFlags): Scope {
  const disks = disksOfFlags(flags);
  return scopeOfClusters({ clusters: clustersOfContexts(flags.context), disks });
}

/** Connects to the clusters and clouds that `scope` lists, with the credentials of the person who runs the command. */
export const connectAsUser = (
  scope: Scope,
  { timeoutMs, ...settings }: Partial<Settings> = {},
): Promise<ScopeConnections> =>
  connect(scope, localCredentials(scope, "actor", { timeoutMs }), {
    ...readSettingsOf(settings, localSecrets),
    timeoutMs,
  });
