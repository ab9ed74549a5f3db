import type { Cloud, Cluster } from "../audit/inventory.ts";
import type { KubernetesApi } from "../kubernetes/api.ts";
import type { Kind } from "../kubernetes/kinds.ts";
import type { Provider, ProviderDialect } from "../providers/provider.ts";

export type ClusterConnection = Pick<Cluster, "name" | "managed" | "outsideCloud"> &
  ({ api: KubernetesApi } | { api?: undefined; failure: string });

/** The connections to the clusters and the cloud that one audit compares. */
export interface ScopeConnections {
  clusters: ClusterConnection[];
  kinds: readonly Kind[];
  providerOf(area: string): Promise<Provider>;
  /** The areas whose disks are read. Empty when only clusters are audited. */
  regions: string[];
  /** The clouds in which disks are also read wherever the clusters turn out to be. */
  findsAreasIn?: readonly ProviderDialect[];
  /** What is known of the clusters in an area that are not among `clusters`. */
  others(area: string): Promise<Pick<Cloud, "otherClusters" | "unstartedClusters" | "unread">>;
}
