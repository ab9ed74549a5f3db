import pMap from "p-map";
import type { Cluster, ClusterList } from "../audit/inventory.ts";
import { InputError, messageOf } from "../errors.ts";
import { hasStatus, type KubernetesApi, KubernetesError } from "./api.ts";
import { addTo, emptyCluster, KINDS, type Kind, type Reduced, reduce } from "./kinds.ts";
import type { Manifest } from "./metadata.ts";
import { showsVelero } from "./workloads.ts";

/** Enough to overlap the server's work with ours, and no burden on a busy API server. */
const LISTS_AT_ONCE = 4;

export interface ReadOptions {
  kinds?: readonly Kind[];
  onObject?: () => void;
}

interface Discovery {
  groups?: { name: string; versions: { version: string }[] }[];
}

/** Never throws: whatever could not be read is marked so. */
export async function readCluster(name: string, api: KubernetesApi, options: ReadOptions = {}): Promise<Cluster> {
  const { kinds = KINDS, onObject } = options;
  const cluster = emptyCluster(name);
  let versions: Map<string, string[]>;
  try {
    versions = await servedVersions(api);
  } catch (error) {
    return unreadCluster(name, whyUnreachable(api.server, error));
  }
  cluster.runsVelero = versions.has("velero.io");

  const keep = (kind: Kind, object: Manifest): Reduced | undefined => {
    onObject?.();
    if (kind.list === "pods") cluster.runsVelero ||= showsVelero(object);
    return reduce(kind, object);
  };
  await pMap(
    kinds,
    async (kind) => {
      try {
        const candidates = kind.version ? [kind.version] : (versions.get(kind.group) ?? []);
        for (const item of await listKind(api, kind, candidates, keep)) addTo(cluster, kind, item);
      } catch (error) {
        cluster.unread.push({ list: kind.list, why: "failed", reason: whyUnlisted(kind, error) });
      }
    },
    { concurrency: LISTS_AT_ONCE },
  );
  return cluster;
}

export function unreadCluster(name: string, reason: string): Cluster {
  const lists = new Set<ClusterList>(KINDS.map(({ list }) => list));
  return { ...emptyCluster(name), unread: [...lists].map((list) => ({ list, why: "failed", reason })) };
}

export async function servedVersions(api: KubernetesApi): Promise<Map<string, string[]>> {
  const { groups } = await api.call<Discovery>("GET", "/apis");
  if (!groups) throw new KubernetesError("the answer is not a Kubernetes API's");
  return new Map(groups.map((group) => [group.name, group.versions.map(({ version }) => version)]));
}

/** A group's kinds need not share a version, so a custom resource is tried under each. */
async function listKind(
  api: KubernetesApi,
  kind: Kind,
  versions: readonly string[],
  keep: (kind: Kind, object: Manifest) => Reduced | undefined,
): Promise<Reduced[]> {
  for (const version of versions) {
    let seen = false;
    try {
      const root = kind.group ? `/apis/${kind.group}/${version}` : `/api/${version}`;
      return await api.list(`${root}/${kind.plural}`, (object: Manifest) => {
        seen = true;
        return keep(kind, object);
      });
    } catch (error) {
      if (kind.version || seen || !hasStatus(error, 404)) throw error;
    }
  }
  return [];
}

export function whyUnreachable(server: string, error: unknown): string {
  if (error instanceof InputError) return error.message;
  if (hasStatus(error, 401, 403))
    return `${server} did not let us in (${messageOf(error)}); sign in again, or grant this identity access`;
  return `${server} could not be reached (${messageOf(error)}); check the address, the network path and the certificate`;
}

function whyUnlisted({ plural, group }: Kind, error: unknown): string {
  const resource = group ? `${plural}.${group}` : plural;
  return hasStatus(error, 403)
    ? `listing ${resource} was forbidden; allow it, as infra/kubernetes/reader.yaml does`
    : `listing ${resource} failed (${messageOf(error)})`;
}
