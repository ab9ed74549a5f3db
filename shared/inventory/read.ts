import pMap from "p-map";
import { type ReadOptions, readCluster, unreadCluster } from "../kubernetes/read.ts";
import type { Cloud, Cluster, Inventory } from "../model/inventory.ts";
import type { Prices } from "../model/prices.ts";
import type { PriceCache } from "../providers/provider.ts";
import { cloudOf } from "../providers/registry.ts";
import { Multimap } from "../util/multimap.ts";
import type { ClusterConnection, ScopeConnections } from "./connect.ts";

const CLUSTERS_AT_ONCE = 3;

export type Progress = (what: string) => void;

/**
 * Reads a scope's cloud disks and clusters. Disks must be listed before PVs. Otherwise a disk that was created between
 * the two listings would be seen without its PV, and would look orphaned. Pods and workloads take longest to list, so
 * they are listed at the same time as the disks.
 */
export async function readInventory(
  connections: ScopeConnections,
  progress: Progress = () => {},
  options: ReadOptions = {},
): Promise<Inventory> {
  const cloud = connections.locations.length > 0 ? readCloud(connections, progress) : undefined;
  const read = async (connection: ClusterConnection): Promise<Cluster> => {
    const { name, managed, outsideCloud } = connection;
    const onObject = (): void => progress(`cluster ${name}`);
    const cluster = connection.api
      ? await readCluster(name, connection.api, { kinds: connections.kinds, onObject, after: cloud, ...options })
      : unreadCluster(name, connection.failure);
    return Object.assign(cluster, { managed, outsideCloud });
  };
  const [disks, clusters] = await Promise.all([
    cloud,
    pMap(connections.clusters, read, { concurrency: CLUSTERS_AT_ONCE }),
  ]);
  return { cloud: disks, clusters };
}

async function readCloud(connections: ScopeConnections, progress: Progress): Promise<Cloud> {
  const [parts, others] = await Promise.all([
    Promise.all(
      connections.locations.map(async (location) =>
        (await connections.providerOf(location)).list(location, () => progress(`disks in ${location}`)),
      ),
    ),
    Promise.all(connections.locations.map((location) => connections.unauditedClustersIn(location))),
  ]);
  return {
    locations: [...connections.locations],
    disks: parts.flatMap(({ disks }) => disks),
    snapshots: parts.flatMap(({ snapshots }) => snapshots),
    otherClusters: others.flatMap(({ otherClusters }) => otherClusters),
    unstartedClusters: others.flatMap(({ unstartedClusters = [] }) => unstartedClusters),
    unread: [...parts, ...others].flatMap(({ unread }) => unread),
  };
}

/** Fetches live prices for all the disks that were read. Returns undefined if any cloud provider gives no prices. */
export async function pricesFor(
  { cloud }: Inventory,
  connections: Pick<ScopeConnections, "providerOf">,
  cache: PriceCache,
): Promise<Prices | undefined> {
  const locations = Multimap.of(cloud?.locations ?? [], (location) => cloudOf(location).name);
  const wanted = [...locations.entries()].flatMap(([name, [first = "", ...rest]]) => {
    // A Google project or Azure subscription spans every region, so prices are fetched only for regions that have
    // disks.
    const regions = !cloudOf(first).locationsAreRegions
      ? [...new Set(cloud?.disks.flatMap(({ id, region }) => (cloudOf(id).name === name ? region : [])))]
      : [first, ...rest];
    return regions.length > 0 ? { location: first, regions } : [];
  });
  const found = await Promise.all(
    wanted.map(async ({ location, regions }) => (await connections.providerOf(location)).prices(regions, cache)),
  );
  if (found.length === 0 || !found.every((prices) => prices !== undefined)) return undefined;
  return {
    asOf: found.map(({ asOf }) => asOf).sort()[0] ?? "",
    regions: Object.assign({}, ...found.map(({ regions }) => regions)),
  };
}

/** Returns the error message of each failed request to read from a cluster or a cloud, without duplicates. */
export const failuresIn = ({ clusters, cloud }: Inventory): string[] => [
  ...new Set([
    ...clusters.flatMap(({ name, unread }) =>
      unread.filter(({ why }) => why === "failed").map(({ reason }) => `cluster ${name}: ${reason}`),
    ),
    ...(cloud?.unread.filter(({ why }) => why === "failed").map(({ reason }) => reason) ?? []),
  ]),
];
