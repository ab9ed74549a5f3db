import type { V1Node, V1PersistentVolume } from "@kubernetes/client-node";
import { isResourcePath } from "../audit/identity.ts";
import type { Cluster, Inventory } from "../audit/inventory.ts";
import { InputError } from "../errors.ts";
import { type ReadOptions, whyUnreachable } from "../kubernetes/read.ts";
import { toNode, toVolume } from "../kubernetes/storage.ts";
import { regionInEnvironment } from "../providers/aws/provider.ts";
import { DIALECTS, dialectOf } from "../providers/dialects.ts";
import type { ProviderDialect } from "../providers/provider.ts";
import type { ClusterConnection, ScopeConnections } from "./connections.ts";
import { type Progress, readInventory } from "./inventory.ts";

export const cloudsWithout = (areas: readonly string[]): ProviderDialect[] =>
  DIALECTS.filter((dialect) => !areas.some((area) => dialectOf(area) === dialect));

/** Reads the inventory, and adds to `connections.regions` the areas that it finds. */
export async function readScope(
  connections: ScopeConnections,
  progress?: Progress,
  options?: ReadOptions,
): Promise<Inventory> {
  const clusters = await sampleAreas(connections);
  const read = (): Promise<Inventory> => readInventory({ ...connections, clusters }, progress, options);
  const inventory = await read();
  // Disks are read before clusters, so an area that shows up late means starting again.
  return addAreas(connections, inventory.clusters) ? read() : inventory;
}

/** Adds the areas that a few nodes and volumes show. Gives the clusters, with any that was silent marked as failed. */
export async function sampleAreas(connections: ScopeConnections): Promise<ClusterConnection[]> {
  if (!connections.findsAreasIn?.length) return connections.clusters;
  const samples = await Promise.all(connections.clusters.map(sampleCluster));
  addAreas(connections, samples);
  return samples.map(({ connection }) => connection);
}

/** Returns whether any was new. */
function addAreas(connections: ScopeConnections, clusters: readonly ClusterSample[]): boolean {
  const { findsAreasIn = [], regions } = connections;
  const added = findsAreasIn.flatMap((dialect) => areasOf(clusters, dialect)).filter((area) => !regions.includes(area));
  connections.regions = [...regions, ...added];
  return added.length > 0;
}

type ClusterSample = Pick<Cluster, "nodes" | "volumes">;

async function sampleCluster(
  connection: ClusterConnection,
): Promise<ClusterSample & { connection: ClusterConnection }> {
  const { api, name } = connection;
  if (!api) return { connection, nodes: [], volumes: [] };
  const sample = async <Raw>(plural: string): Promise<Raw[]> =>
    (await api.call<{ items?: Raw[] }>("GET", `/api/v1/${plural}?limit=20`)).items ?? [];
  const [nodes, volumes] = await Promise.allSettled([
    sample<V1Node>("nodes"),
    sample<V1PersistentVolume>("persistentvolumes"),
  ]);
  const silent = nodes.status === "rejected" && volumes.status === "rejected" && nodes.reason.status === undefined;
  return {
    connection: silent ? { name, failure: whyUnreachable(api.server, nodes.reason) } : connection,
    nodes: nodes.status === "fulfilled" ? nodes.value.map(toNode) : [],
    volumes: volumes.status === "fulfilled" ? volumes.value.map(toVolume) : [],
  };
}

function areasOf(clusters: readonly ClusterSample[], dialect: ProviderDialect): string[] {
  const disks = clusters.flatMap(({ volumes }) =>
    volumes.flatMap(({ backing }) => (backing.type === "disk" && dialectOf(backing.id) === dialect ? backing : [])),
  );
  const nodes = clusters.flatMap((cluster) => cluster.nodes.flatMap(({ area, region }) => area ?? region ?? []));
  const areas = new Set([
    ...nodes.filter((area) => dialectOf(area) === dialect),
    ...disks.flatMap(({ id, zone }) => (isResourcePath(id) ? dialect.areaIn(id) : dialect.regionOfZone(zone)) ?? []),
  ]);
  // A volume elsewhere whose handle names no project is left as one whose disk was not read.
  if (areas.size > 0 || disks.length === 0 || dialect.name !== "aws") return [...areas].sort();
  const fromEnvironment = regionInEnvironment();
  if (fromEnvironment) return [fromEnvironment];
  throw new InputError("the cluster has cloud disks, but nothing in it names a region. Pass --region, or --no-cloud.");
}
