import pMap from "p-map";
import type { Prices } from "../audit/cost.ts";
import type { Cloud, Cluster, Inventory } from "../audit/inventory.ts";
import { Multimap } from "../audit/multimap.ts";
import { type ReadOptions, readCluster, unreadCluster } from "../kubernetes/read.ts";
import { dialectOf } from "../providers/dialects.ts";
import type { PriceCache } from "../providers/provider.ts";
import type { ClusterConnection, ScopeConnections } from "./connections.ts";

const CLUSTERS_AT_ONCE = 3;

export type Progress = (what: string) => void;

/**
 * Reads disks before volumes, so that a disk made in between is unseen, rather than seen without its volume. Pods and
 * workloads, which take longest, are read meanwhile.
 */
export async function readInventory(
  connections: ScopeConnections,
  progress: Progress = () => {},
  options: ReadOptions = {},
): Promise<Inventory> {
  const cloud = connections.regions.length > 0 ? readCloud(connections, progress) : undefined;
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
      connections.regions.map(async (area) =>
        (await connections.providerOf(area)).list(area, () => progress(`disks in ${area}`)),
      ),
    ),
    Promise.all(connections.regions.map((region) => connections.others(region))),
  ]);
  return {
    regions: connections.regions,
    disks: parts.flatMap(({ disks }) => disks),
    snapshots: parts.flatMap(({ snapshots }) => snapshots),
    otherClusters: others.flatMap(({ otherClusters }) => otherClusters),
    unstartedClusters: others.flatMap(({ unstartedClusters = [] }) => unstartedClusters),
    unread: [...parts, ...others].flatMap(({ unread }) => unread),
  };
}

/** Live prices for all that was read or, if any cloud gives none, undefined. */
export async function pricesFor(
  { cloud }: Inventory,
  connections: ScopeConnections,
  cache: PriceCache,
): Promise<Prices | undefined> {
  const areas = Multimap.of(connections.regions, (area) => dialectOf(area).name);
  const wanted = [...areas.entries()].flatMap(([name, [first = "", ...rest]]) => {
    // A project or a subscription spans every region, so only those that have disks are priced.
    const regions = dialectOf(first).areaIn(first)
      ? [...new Set(cloud?.disks.flatMap(({ id, region }) => (dialectOf(id).name === name ? region : [])))]
      : [first, ...rest];
    return regions.length > 0 ? { area: first, regions } : [];
  });
  const found = await Promise.all(
    wanted.map(async ({ area, regions }) => (await connections.providerOf(area)).prices(regions, cache)),
  );
  if (found.length === 0 || !found.every((prices) => prices !== undefined)) return undefined;
  return {
    asOf: found.map(({ asOf }) => asOf).sort()[0] ?? "",
    regions: Object.assign({}, ...found.map(({ regions }) => regions)),
  };
}

/** Why each live read that failed did so. */
export const failuresIn = ({ clusters, cloud }: Inventory): string[] => [
  ...new Set([
    ...clusters.flatMap(({ name, unread }) =>
      unread.filter(({ why }) => why === "failed").map(({ reason }) => `cluster ${name}: ${reason}`),
    ),
    ...(cloud?.unread.filter(({ why }) => why === "failed").map(({ reason }) => reason) ?? []),
  ]),
];
