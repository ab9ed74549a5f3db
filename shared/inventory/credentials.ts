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

/** Opens the kubeconfig that the config names for this role. Returns undefined if it names none. */
export async function openNamedKubeconfig(
  cluster: ClusterConfig,
  role: Role,
  secrets: Secrets,
): Promise<Context | undefined> {
  const reference = (role === "actor" && cluster.actorKubeconfig) || cluster.kubeconfig;
  if (!reference) return undefined;
  const file = fileIn(reference);
  // A file is the operator's own, so it is opened as kubectl would open it, with its plugins and relative paths.
  return file
    ? openContext(readKubeconfig(file), cluster.context, cluster)
    : openSecretContext(await secrets.read(reference), reference, cluster);
}

/** Opens a top-level cluster: by its own kubeconfig, as the pod's ServiceAccount, or as a context of kubectl's. */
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
