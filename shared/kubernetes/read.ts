import pMap from "p-map";
import { keepMarksOn } from "../audit/evidence/keep-marks.ts";
import { ClusterIndex, isLive, isWanted } from "../audit/join/cluster-index.ts";
import type { Claim, Cluster, ClusterList, Member } from "../model/inventory.ts";
import { kindKey } from "../model/names.ts";
import { InputError, messageOf } from "../util/errors.ts";
import { hasStatus } from "../util/http.ts";
import { type KubernetesApi, KubernetesError } from "./client/api.ts";
import { LISTS_AT_ONCE, listKind, whyUnlisted } from "./client/list.ts";
import { addTo, emptyCluster, KINDS, type Kind, type Reduced, reduce } from "./objects/kinds.ts";
import { emptyGraph, toMember } from "./objects/members.ts";
import type { Manifest } from "./objects/metadata.ts";
import { showsVelero } from "./objects/workloads.ts";
import { readCustomObjects } from "./read-custom.ts";
import { completeGraph, type GraphSearch } from "./read-graph.ts";

export interface ReadOptions {
  kinds?: readonly Kind[];
  /**
   * When to search the custom resources that are not in `kinds` for references to PVCs. By default, they are searched
   * only if some PVC looks abandoned.
   */
  customKinds?: "always" | "never";
  onObject?: () => void;
  /** If set, pods and workloads are listed straight away, but PVs, PVCs and all other kinds wait for this promise. */
  after?: Promise<unknown>;
  /**
   * If set, the ownerReferences of objects of every kind are also read, to work out what a deletion would cascade to.
   */
  graph?: Pick<GraphSearch, "kind">;
}

interface Discovery {
  groups?: { name: string; versions: { version: string }[] }[];
}

const isOfUsers = ({ list }: Kind): boolean => list === "pods" || list === "workloads";

/** Reads a cluster's inventory. A list that could not be read is recorded in `unread`, and does not throw. */
export async function readCluster(name: string, api: KubernetesApi, options: ReadOptions = {}): Promise<Cluster> {
  const { kinds = KINDS, customKinds, onObject } = options;
  const cluster = emptyCluster(name);
  if (options.graph) cluster.graph = emptyGraph();
  let versions: Map<string, string[]>;
  try {
    versions = await servedVersions(api);
  } catch (error) {
    return unreadCluster(name, whyUnreachable(api.server, error));
  }
  cluster.runsVelero = versions.has("velero.io");

  const keep = (kind: Kind, object: Manifest): { item?: Reduced; member?: Member } => {
    onObject?.();
    if (kind.list === "pods") cluster.runsVelero ||= showsVelero(object);
    return { item: reduce(kind, object), member: cluster.graph && toMember(object, kind) };
  };
  await pMap(
    [...kinds.filter(isOfUsers), ...kinds.filter((kind) => !isOfUsers(kind))],
    async (kind) => {
      if (!isOfUsers(kind)) await options.after;
      try {
        const kept = await listKind(api, kind, versions.get(kind.group) ?? [], (object) => keep(kind, object));
        addTo(cluster, kind);
        cluster.graph?.listed.push(kind);
        for (const { item, member } of kept) {
          addTo(cluster, kind, item);
          if (member) cluster.graph?.members.push(member);
        }
      } catch (error) {
        const { group, plural } = kind;
        if (cluster.graph) cluster.graph.unlisted[kindKey(kind)] = whyUnlisted(kind, error);
        const isExcused = kind.optional && hasStatus(error, 403);
        if (isExcused) cluster.forbidden = [...(cluster.forbidden ?? []), { group, kind: kind.kind, plural }];
        // The audit can go on if RBAC forbids listing the volumes of a storage system such as Longhorn. But some of
        // those volumes could be wasting money, so the report is marked as incomplete.
        if (isExcused && kind.list === "driverVolumes")
          cluster.unread.push({ list: kind.list, why: "omitted", reason: whyUnlisted(kind, error) });
        if (!isExcused) cluster.unread.push({ list: kind.list, why: "failed", reason: whyUnlisted(kind, error) });
      }
    },
    { concurrency: LISTS_AT_ONCE },
  );

  const suspects = customKinds === "never" ? [] : suspectClaims(cluster);
  if (suspects.length > 0 || customKinds === "always") {
    const namespaces = new Set(suspects.map(({ namespace }) => namespace));
    await readCustomObjects(cluster, api, { versions, known: kinds, namespaces });
  }
  if (cluster.graph) await completeGraph(cluster.graph, api, { versions, ...options.graph });
  return cluster;
}

/**
 * Finds the Bound PVCs that no live pod or workload needs, and that are not marked to be kept. Only a search of custom
 * objects can show whether anything else uses those PVCs.
 */
function suspectClaims(cluster: Cluster): Claim[] {
  if (cluster.unread.some(({ list }) => list === "pods" || list === "workloads")) return [];
  const clusterIndex = new ClusterIndex(cluster);
  return cluster.claims.filter(
    (claim) =>
      claim.phase === "Bound" &&
      claim.deletedAt === undefined &&
      !clusterIndex.podsByClaim.get(claim).some(isLive) &&
      clusterIndex.workloadsNaming(claim).every(({ finished }) => finished) &&
      !clusterIndex.memberships(claim).some(isWanted) &&
      keepMarksOn({ claim }).length === 0,
  );
}

export function unreadCluster(name: string, reason: string): Cluster {
  const lists = new Set<ClusterList>(KINDS.map(({ list }) => list));
  return { ...emptyCluster(name), unread: [...lists].map((list) => ({ list, why: "failed", reason })) };
}

export async function servedVersions(api: KubernetesApi): Promise<Map<string, string[]>> {
  const { groups } = await api.call<Discovery>("GET", "/apis");
  if (!groups) throw new KubernetesError("the response is not from a Kubernetes API server");
  return new Map(groups.map((group) => [group.name, group.versions.map(({ version }) => version)]));
}

export function whyUnreachable(server: string, error: unknown): string {
  if (error instanceof InputError) return error.message;
  if (hasStatus(error, 401, 403))
    return `${server} refused access (${messageOf(error)}); sign in again, or grant this identity access`;
  return `${server} could not be reached (${messageOf(error)}); check the address, the network path and the certificate`;
}
