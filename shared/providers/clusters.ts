import { isSameServer } from "../util/network.ts";
import type { ClusterFixes } from "./descriptor.ts";
import type { ManagedCluster } from "./provider.ts";

/**
 * Makes managed clusters distinguishable. If two clusters share a name, each gets its region, zone or resource group
 * appended, as in `prod.us-central1`. An API server address that two clusters share is dropped from both, because
 * private addresses can repeat across networks.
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
 * The advice that `pv-auditor doctor` gives when it cannot use a GKE or AKS cluster. These clusters are outside AWS,
 * where pv-auditor's Lambda stack runs.
 */
export const REMOTE_CLUSTER_FIXES: ClusterFixes = {
  refused: "give pv-auditor access to this cluster, as docs/clouds.md shows",
  unreachable:
    "allow pv-auditor's IP address to reach the cluster's API server, or set the cluster's proxy key in the config",
  denied: "bind that file's ClusterRole to this user, as docs/clouds.md shows",
};
