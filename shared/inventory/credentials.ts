import type { ClusterConfig } from "../config/accounts.ts";
import type { Scope } from "../config/scopes.ts";
import { fileIn, localSecrets, type Secrets } from "../config/secrets.ts";
import {
  type Context,
  localKubeconfig,
  openContext,
  openOwnCluster,
  openSecretContext,
  readKubeconfig,
} from "../kubernetes/client/kubeconfig.ts";
import type { Role } from "../providers/descriptor.ts";
import { cloudOf } from "../providers/registry.ts";
import type { Timeouts } from "../util/http.ts";
import type { ScopeCredentials } from "./connect.ts";

/**
 * Opens the kubeconfig that pv-auditor's config names for a cluster, or returns undefined if it names no kubeconfig.
 * The `actor` role, which changes storage, may have a different kubeconfig from the read-only `reader` role.
 */
export async function openNamedKubeconfig(
  cluster: ClusterConfig,
  role: Role,
  secrets: Secrets,
): Promise<Context | undefined> {
  const reference = (role === "actor" && cluster.actorKubeconfig) || cluster.kubeconfig;
  if (!reference) return undefined;
  const file = fileIn(reference);
  // A kubeconfig in a local file is trusted, unlike one in a secret. It is opened as kubectl would open it, with
  // support for credential plugins and relative paths.
  return file
    ? openContext(readKubeconfig(file), cluster.context, cluster)
    : openSecretContext(await secrets.read(reference), reference, cluster);
}

/**
 * Opens a cluster that the config does not list under a cloud account. Uses the first of these that applies:
 * 1. The kubeconfig that is configured for the cluster.
 * 2. The pod's ServiceAccount, if `inCluster` is set.
 * 3. A context in kubectl's default kubeconfig.
 */
export async function openLocalCluster(cluster: ClusterConfig, role: Role): Promise<Context> {
  const { name, context = name, inCluster } = cluster;
  const named = await openNamedKubeconfig(cluster, role, localSecrets);
  return named ?? (inCluster ? openOwnCluster(name, cluster) : openContext(localKubeconfig(), context, cluster));
}

/** The credentials of this machine or pod, as kubectl and each cloud's own tools would find them. */
export const localCredentials = (
  { account, settings }: Scope,
  role: Role,
  timeouts: Timeouts = {},
): ScopeCredentials => ({
  providerFor: (location) => cloudOf(location).connect({ location, settings, ...timeouts }),
  openCluster: (cluster) =>
    account ? openNamedKubeconfig(cluster, role, localSecrets) : openLocalCluster(cluster, role),
});
