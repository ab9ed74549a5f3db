import type { Examined } from "../audit/audit.ts";
import { ownerOf, ownerOn } from "../audit/evidence/owners.ts";
import { type Chain, changedAt, claimPathOf, diskIdOf } from "../audit/join/chain.ts";
import type { Scope } from "../config/scopes.ts";
import { clusterUid } from "../kubernetes/objects/storage.ts";
import type { Cluster, Inventory, Memory, RememberedOwner, RememberedVolume, Sighting } from "../model/inventory.ts";
import { CLOUDS } from "../providers/registry.ts";
import { type AuditTimes, recallUses, sightingsIn, usesAfter } from "./last-use.ts";

/**
 * What an audit remembers of one thing: a disk's owner (keyed by disk id), where a PV's data is (keyed by PV
 * uid), some storage's last use, or a cluster.
 */
export interface LastSeen extends RememberedOwner {
  key: string;
  cluster: string;
  claim: string | null;
  /** The disk's unique id, in clouds where a new disk can re-use a deleted disk's id. */
  uid?: string;
  left?: Pick<RememberedVolume, "name" | "sizeGiB" | "backing">;
  /** Set on the entry for some storage's last use. It is `ongoing` if the last audit saw the storage being used. */
  use?: "ongoing" | Sighting;
  /** Set on the entry for a cluster itself. The uid is empty if it could not be read. */
  audited?: { uid: string; managed: boolean; gone?: boolean };
}

const rememberCluster = (cluster: string, audited: NonNullable<LastSeen["audited"]>): LastSeen => ({
  key: `cluster#${audited.uid || cluster}`,
  cluster,
  claim: null,
  audited,
});

export interface Recalled {
  /** The earlier entries, updated with their clusters' current names. */
  lastSeen: LastSeen[];
  memory: Memory;
}

/** Matches the clusters that were seen before to those of this audit, by uid, so that a rename loses nothing. */
export function recall(
  before: readonly LastSeen[],
  { clusters, cloud }: Inventory,
  scope: Pick<Scope, "goneClusters" | "discover">,
  times: AuditTimes,
): Recalled {
  const diskUids = new Map(cloud?.disks.flatMap(({ id, uid }) => (uid ? [[id, uid] as const] : [])));
  const objects = before.filter(
    ({ audited, use, key, uid }) => !audited && !use && (!uid || (diskUids.get(key) ?? uid) === uid),
  );
  const earlier = before.filter(({ audited }) => audited);
  const named = new Set(objects.map(({ cluster }) => cluster));
  for (const name of named)
    if (!earlier.some(({ cluster }) => cluster === name))
      earlier.push(rememberCluster(name, { uid: "", managed: false }));

  const unlisted = cloud?.unread.find(({ list }) => list === "clusters");
  const renamed = new Map<string, string>();
  const known = new Map<string, LastSeen>();
  const droppedClusters = new Set<string>();
  for (const entry of earlier) {
    const { cluster: name, audited = { uid: "", managed: false } } = entry;
    const same = findSameCluster(name, audited.uid, clusters);
    if (same) {
      renamed.set(name, same.name);
      if (!clusterUid(same.namespaces)) known.set(entry.key, entry);
      continue;
    }
    // A cluster that was audited did start once, even if the cloud now lists it as failed.
    const isListed =
      cloud?.otherClusters.some((other) => other.name === name) || cloud?.unstartedClusters?.includes(name);
    const cloudDeletedIt = audited.managed && !unlisted && !isListed;
    const gone = audited.gone || cloudDeletedIt || scope.goneClusters.includes(name);
    // While discovery fails, that failure is reported as the gap, so a managed cluster is not also called dropped.
    if (!gone && !(audited.managed && scope.discover && unlisted)) droppedClusters.add(name);
    if (!gone || named.has(name)) known.set(entry.key, rememberCluster(name, { ...audited, gone }));
  }
  for (const { name, namespaces, managed = false } of clusters) {
    const uid = clusterUid(namespaces);
    const wasManaged = Boolean(unlisted) && earlier.some(({ audited }) => audited?.uid === uid && audited.managed);
    const entry = rememberCluster(name, { uid, managed: managed || wasManaged });
    if (uid) known.set(entry.key, entry);
  }

  const current = objects.map((entry) => ({
    ...entry,
    cluster: renamed.get(entry.cluster) ?? entry.cluster,
  }));
  const uses = recallUses(before, times);
  return {
    lastSeen: [...current, ...known.values(), ...uses],
    memory: {
      owners: new Map(current.filter(({ left }) => !left).map((entry) => [entry.key, entry])),
      volumes: current.flatMap(({ key, cluster, claim, owner, left }) =>
        left ? { uid: key, cluster, claim, owner, ...left } : [],
      ),
      droppedClusters: [...droppedClusters],
      sightings: sightingsIn(uses),
    },
  };
}

/** Finds a remembered cluster among this audit's: by uid, or by name where either uid is not known. */
function findSameCluster(name: string, uid: string, clusters: readonly Cluster[]): Cluster | undefined {
  const namesake = clusters.find((cluster) => cluster.name === name);
  const namesakeUid = namesake && clusterUid(namesake.namespaces);
  if (namesake && (!uid || !namesakeUid || namesakeUid === uid)) return namesake;
  return clusters.find(({ namespaces }) => uid && clusterUid(namespaces) === uid);
}

export interface AuditView {
  chains: readonly Chain[];
  examined: readonly Examined[];
  /** False if a read failed. Earlier entries are then kept, since what was not seen may still be there. */
  complete: boolean;
  /** PVs released after this are still being reclaimed. */
  settledBefore: number;
  ownerKeys?: readonly string[];
}

/**
 * A backing longer than this is not remembered, because entries share table items, and one huge path could overfill an
 * item.
 */
const LONGEST_BACKING = 2000;

/** Returns the last-seen entries to store after this audit, for the next audit to read. */
export function lastSeenAfter(
  before: readonly LastSeen[],
  { chains, examined, complete, settledBefore, ownerKeys }: AuditView,
): LastSeen[] {
  const earlier = new Map(before.map((entry) => [entry.key, entry]));
  const next = new Map([...earlier].filter(([, { audited }]) => audited || !complete));
  const carry = (key: string | undefined): void => {
    const entry = earlier.get(key ?? "");
    if (entry) next.set(entry.key, entry);
  };

  for (const chain of chains) {
    const { clusterIndex, volume, disk, vanished } = chain;
    if (!clusterIndex || !volume) {
      carry(disk?.id ?? vanished?.uid);
      continue;
    }
    const diskId = diskIdOf(chain);
    const last = earlier.get(diskId ?? volume.uid);
    const ofClaim = chain.claim ? ownerOn(chain.claim, ownerKeys) : last?.isClaims ? last.owner : undefined;
    const owner = {
      cluster: clusterIndex.name,
      claim: claimPathOf(chain) ?? null,
      owner: ofClaim ?? ownerOf(chain, ownerKeys) ?? (chain.claim ? undefined : last?.owner),
      isClaims: ofClaim ? true : undefined,
    };
    // If several PVs share a disk, the disk's owner is taken from the PV that has a PVC.
    // Where a new disk can re-use an id, a disk is remembered only with its uid, so that the two are not confused.
    if (CLOUDS.isReusable(diskId) && !disk?.uid) carry(diskId);
    else if (diskId && (chain.claim || !next.has(diskId))) next.set(diskId, { key: diskId, uid: disk?.uid, ...owner });

    const { uid, name, sizeGiB, backing, policy, phase } = volume;
    const unreclaimed = (phase === "Released" || phase === "Failed") && changedAt(volume) <= settledBefore;
    const isUnlisted = backing.type !== "disk" && backing.type !== "other";
    if (isUnlisted && (policy === "Retain" || unreclaimed) && JSON.stringify(backing).length <= LONGEST_BACKING)
      next.set(uid, { key: uid, ...owner, left: { name, sizeGiB, backing } });
    else next.delete(uid);
  }
  for (const entry of usesAfter(chains, examined, earlier)) next.set(entry.key, entry);
  return [...next.values()];
}
