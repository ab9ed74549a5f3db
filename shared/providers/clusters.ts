import { isSameServer } from "../util/network.ts";
import type { ClusterFixes } from "./descriptor.ts";
import type { ManagedCluster } from "./provider.ts";

/**
 * Ensures that a name or an address identifies only one managed cluster.
 * - If two clusters have the same name, appends each one's region, zone or resource group, as in `prod.us-central1`.
 * - If two clusters have the same API server address, removes the address from both. Clusters in different networks
 *   can have the same private address.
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

/**
 * Finds the managed cluster that has the given CA certificate. Returns undefined if several clusters share the
 * certificate, because the match is then ambiguous.
 */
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

/**
 * The advice that `pv-auditor doctor` gives when it cannot use a GKE or AKS cluster. These clusters are called remote
 * because pv-auditor's Lambda stack runs in a different cloud, AWS.
 */
export const REMOTE_CLUSTER_FIXES: ClusterFixes = {
  refused: "give pv-auditor access to this cluster, as docs/clouds.md shows",
  unreachable:
    "allow pv-auditor's IP address to reach the cluster's API server, or set the cluster's proxy key in the config",
  denied: "bind that file's ClusterRole to this user, as docs/clouds.md shows",
};
