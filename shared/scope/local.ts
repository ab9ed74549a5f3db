import { shortName } from "../audit/words.ts";
import { DEFAULT_SNAPSHOT_GROUP } from "../config/names.ts";
import { KubernetesApi } from "../kubernetes/api.ts";
import type { Kind } from "../kubernetes/kinds.ts";
import { type Context, localKubeconfig, openContext } from "../kubernetes/kubeconfig.ts";
import { clusterUid, toNamespace } from "../kubernetes/storage.ts";
import type { Timeouts } from "../kubernetes/transport.ts";
import { awsProvider } from "../providers/aws/provider.ts";
import { isServedAt, withAuthority } from "../providers/clusters.ts";
import { dialectOf } from "../providers/dialects.ts";
import type { Provider } from "../providers/provider.ts";
import type { ClusterConnection, ScopeConnections } from "./connections.ts";

/** What the command line was pointed at. A receipt keeps it, so that a later run finds the same scope. */
export interface LocalScope {
  /** Empty for the current context. */
  contexts: string[];
  /** The areas whose disks are read: regions, projects and subscriptions. */
  regions?: string[];
  /** The resource group for Azure's safety snapshots, if not the default. */
  snapshotGroup?: string;
  allClusters: boolean;
}

export interface LocalOptions extends Timeouts {
  kinds: readonly Kind[];
}

function openContexts({ contexts }: LocalScope): Context[] {
  const kubeconfig = localKubeconfig();
  return [...new Set(contexts.length > 0 ? contexts : [undefined])].map((name) => openContext(kubeconfig, name));
}

/** A cloud's provider, with its usual credentials. Its code is loaded only now. */
export async function localProvider(
  area: string,
  timeouts: Timeouts,
  snapshotGroup = DEFAULT_SNAPSHOT_GROUP,
): Promise<Provider> {
  switch (dialectOf(area).name) {
    case "aws":
      return awsProvider(timeouts);
    case "google": {
      const { usualCredentials } = await import("../providers/google/credentials.ts");
      const { googleProvider } = await import("../providers/google/provider.ts");
      return googleProvider({ ...timeouts, ...usualCredentials(shortName(area)) });
    }
    case "azure": {
      const { usualCredentials } = await import("../providers/azure/credentials.ts");
      const { azureProvider } = await import("../providers/azure/provider.ts");
      return azureProvider({ ...timeouts, ...usualCredentials() }, snapshotGroup);
    }
  }
}

export function localConnections(
  scope: LocalScope,
  { kinds, ...timeouts }: LocalOptions,
  contexts = openContexts(scope),
): ScopeConnections {
  const byCloud = new Map<string, Promise<Provider>>();
  const providerOf = (area: string): Promise<Provider> => {
    const { name } = dialectOf(area);
    const provider = byCloud.get(name) ?? localProvider(area, timeouts, scope.snapshotGroup);
    byCloud.set(name, provider);
    return provider;
  };
  return {
    clusters: contexts.map(({ name, access }) => ({ name, api: new KubernetesApi(access, timeouts) })),
    kinds,
    providerOf,
    regions: scope.regions ?? [],
    others: async (region) =>
      scope.allClusters
        ? { otherClusters: [], unread: [] }
        : otherClustersIn(region, await providerOf(region), contexts),
  };
}

/**
 * Drops repeated contexts for one cluster, which would make every disk look shared. Uids are compared too, because one
 * address may be a proxy for several clusters.
 */
export async function withoutRepeats(opened: readonly ClusterConnection[]): Promise<ClusterConnection[]> {
  const identify = async ({ api, name }: ClusterConnection): Promise<string> => {
    if (!api || !opened.some((other) => other.name !== name && other.api?.server === api.server)) return name;
    const namespaces = await api.list("/api/v1/namespaces", toNamespace).catch(() => []);
    return `${api.server} ${clusterUid(namespaces) || name}`;
  };
  const identities = await Promise.all(opened.map(identify));
  return opened.filter((_, at) => identities.indexOf(identities[at] ?? "") === at);
}

/** The region's clusters that no context reaches. They match by endpoint or full name, as any context may be `prod`. */
async function otherClustersIn(
  region: string,
  provider: Provider,
  contexts: Context[],
): ReturnType<ScopeConnections["others"]> {
  const { found, unread } = await provider.clusters(region);
  const started = found.filter(({ neverStarted }) => !neverStarted);
  const authority = contexts.find((context) => context.authority)?.authority;
  const own = authority && (await withAuthority(authority, started));
  const others = started.filter(
    (cluster) =>
      cluster !== own &&
      !contexts.some(
        (it) => !it.authority && (isServedAt(cluster, it.access.server) || it.clusterName === cluster.fullName),
      ),
  );
  return { otherClusters: others.map(({ name }) => ({ name, region })), unread };
}
