import type { SafetyNote, SnapshotOrigin } from "../../model/cloud-rules.ts";
import type { Cluster, Disk, Named, Snapshot } from "../../model/inventory.ts";
import { splitPath } from "../../model/names.ts";
import { memoize } from "../../util/memoize.ts";
import type { Chain } from "./chain.ts";
import type { ClusterIndex } from "./cluster-index.ts";

// Finds the storage that pv-auditor deleted and can still restore. No stored record is needed, because each delete
// action leaves something behind: a tagged safety snapshot or a PV in quarantine.

export const safetyNoteOf = ({ snapshot }: Pick<Chain, "snapshot">): SnapshotOrigin["safetyNote"] =>
  snapshot?.cloud.snapshotOrigin(snapshot).safetyNote;

/**
 * Finds the audited cluster in which the delete that took a safety snapshot ran. Clusters are matched by the uid of
 * their kube-system namespace, and by name only if that uid is not available.
 */
export const findClusterOfNote = <Found extends Pick<Cluster, "name" | "namespaces">>(
  { cluster, clusterUid: uid }: SafetyNote,
  clusters: readonly Found[],
): Found | undefined =>
  clusters.find(({ name, namespaces }) => {
    const identity = uid && namespaces.find((namespace) => namespace.name === "kube-system");
    return identity ? identity.uid === uid : name === cluster;
  });

/**
 * Finds the newest snapshot that pv-auditor took before it deleted each PVC, and records on that snapshot the name and
 * cluster of the PVC that it can restore.
 */
export function joinSafetySnapshots(
  chains: readonly Chain[],
  clusterIndexes: readonly ClusterIndex[],
  disks: ReadonlyMap<string, Disk>,
): void {
  const clusterOf = memoize((key: string) => {
    const [cluster, clusterUid] = JSON.parse(key);
    const found = findClusterOfNote(
      { action: "", cluster, clusterUid },
      clusterIndexes.map(({ inventory }) => inventory),
    );
    return clusterIndexes.find(({ inventory }) => inventory === found);
  });
  const newest = new Map<string, { chain: Chain; joined: Pick<Chain, "clusterIndex" | "deletedClaim"> }>();
  for (const chain of chains) {
    const { snapshot } = chain;
    const note = chain.content ? undefined : safetyNoteOf(chain);
    if (snapshot?.status !== "complete" || !note?.claim || findSourceDisk(snapshot, disks)) continue;
    const clusterIndex = clusterOf(JSON.stringify([note.cluster, note.clusterUid]));
    const key = `${clusterIndex?.name} ${note.claim}`;
    if (clusterIndex && snapshot.createdAt > (newest.get(key)?.chain.snapshot?.createdAt ?? 0))
      newest.set(key, { chain, joined: { clusterIndex, deletedClaim: splitPath(note.claim) } });
  }
  for (const { chain, joined } of newest.values()) Object.assign(chain, joined);
}

/** The disk that a snapshot was taken of, if that disk still exists, as it does after a delete that did not finish. */
export function findSourceDisk({ diskId = "", diskUid }: Snapshot, disks: ReadonlyMap<string, Disk>): Disk | undefined {
  const disk = disks.get(diskId);
  return disk && (diskUid ?? disk.uid) === disk.uid ? disk : undefined;
}

export interface WayBack {
  /** The PVC whose storage was deleted. */
  claim: Named;
  actionId: string;
  deletedAt: number;
  /** What the data can be restored from: the id of a safety snapshot, or the name of a PV in quarantine. */
  name: string;
}

export function wayBackOf(chain: Chain): WayBack | undefined {
  const { volume, snapshot, deletedClaim } = chain;
  if (volume?.quarantine && volume.claimRef) {
    const { actionId, since } = volume.quarantine;
    return { claim: volume.claimRef, actionId, deletedAt: since, name: volume.name };
  }
  const actionId = deletedClaim && safetyNoteOf(chain)?.action;
  return snapshot && deletedClaim && actionId
    ? { claim: deletedClaim, actionId, deletedAt: snapshot.createdAt, name: snapshot.id }
    : undefined;
}
