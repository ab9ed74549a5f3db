import { isSameServer } from "../util/network.ts";
import type { ClusterFixes } from "./descriptor.ts";
import type { ManagedCluster } from "./provider.ts";

/**
 * Clusters in different places may share a name, which then gets its place added, as `prod.us-central1`. Clusters in
 * different networks may share a private address, which then identifies neither.
 */
export function disambiguateNames(
  clusters: readonly (ManagedCluster & { place: string; addresses: string[] })[],
): ManagedCluster[] {
  const isShared = (has: (cluster: (typeof clusters)[number]) => boolean): boolean => clusters.filter(has).length > 1;
  return clusters.map(({ place, ...cluster }) => ({
    ...cluster,
    name: isShared(({ name }) => name === cluster.name) ? `${cluster.name}.${place}` : cluster.name,
    addresses: cluster.addresses.filter((address) => !isShared(({ addresses }) => addresses.includes(address))),
  }));
}

export const isServedAt = ({ endpoint, addresses }: ManagedCluster, server: string): boolean =>
  (addresses ?? [endpoint]).some((address) => isSameServer(address, server));

/** The cluster with this certificate authority. One that several share identifies none of them. */
export async function withAuthority(
  pem: string,
  clusters: readonly ManagedCluster[],
): Promise<ManagedCluster | undefined> {
  const bare = (text: string): string => text.replace(/\s/g, "");
  const authorities = await Promise.all(clusters.map((cluster) => cluster.authority().catch(() => undefined)));
  const matches = clusters.filter(
    (_, at) => bare(Buffer.from(authorities[at] ?? "", "base64").toString()) === bare(pem),
  );
  return matches.length === 1 ? matches[0] : undefined;
}

/** The `doctor` advice for clusters in a cloud other than the one that the stack runs in. */
export const REMOTE_CLUSTER_FIXES: ClusterFixes = {
  refused: "give pv-auditor access to this cluster, as docs/clouds.md shows",
  unreachable:
    "allow pv-auditor's IP address to reach the cluster's API server, or set the cluster's proxy key in the config",
  denied: "bind that file's ClusterRole to this user, as docs/clouds.md shows",
};
