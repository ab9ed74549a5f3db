import { type CloudDisk, type CloudSnapshot, locationOf, originOfDisk } from "../../model/cloud-rules.ts";
import type {
  Attachment,
  Claim,
  DriverVolume,
  Named,
  Pod,
  RememberedVolume,
  SnapshotContent,
  Volume,
  VolumeSnapshot,
} from "../../model/inventory.ts";
import { path, splitPath } from "../../model/names.ts";
import { type ClusterIndex, isLive } from "./cluster-index.ts";

/** Workload → pod → PVC → PV → disk, with whichever links exist. */
export interface Chain {
  clusterIndex?: ClusterIndex;
  /** The pods that name the PVC, in any phase. */
  pods: readonly Pod[];
  claim?: Claim;
  volume?: Volume;
  disk?: CloudDisk;
  /** For a PV whose disk was not read: the region of the PV's zone. */
  zoneRegion?: string;
  /** The location of a disk or snapshot that was not read. */
  location?: string;
  /** The PV's handle is vague, and nothing confirms that `disk`, the only one that fits it, is its own. */
  isGuess?: boolean;
  /** The disks that a vague handle could mean, where no one of them is `disk`. */
  candidates?: readonly CloudDisk[];
  snapshot?: CloudSnapshot;
  content?: SnapshotContent;
  volumeSnapshot?: VolumeSnapshot;
  /** The storage system's own object for the data, such as a Longhorn Volume. */
  driverVolume?: DriverVolume;
  /** For a safety snapshot that is the newest way back to a PVC of `clusterIndex`: that PVC's name. */
  deletedClaim?: Named;
  /** A PV that an earlier audit saw and this one does not. */
  vanished?: RememberedVolume;
  /** An attachment whose PV does not exist. */
  attachment?: Attachment;
}

export const livePods = (chain: Chain): Pod[] => chain.pods.filter(isLive);

export const isInUse = ({ pods, disk, driverVolume }: Chain): boolean =>
  pods.some(isLive) || disk?.status === "attached" || Boolean(driverVolume?.isAttached);

/** A key for the chain's lowest object: its disk, its storage system's volume, or its PV. It does not change when the objects above that one go. */
export const storageKeyOf = ({ disk, driverVolume, volume }: Chain): string | undefined =>
  disk?.uid ?? disk?.id ?? (driverVolume ?? volume)?.uid;

/** When the newest of the chain's objects was made. */
export const madeAt = ({ claim, volume, disk, snapshot, content, driverVolume }: Chain): number =>
  Math.max(...[claim, volume, disk, snapshot, content, driverVolume].map((object) => object?.createdAt ?? 0));

export const isBeingDeleted = ({
  clusterIndex,
  claim,
  volume,
  content,
  volumeSnapshot,
  driverVolume,
}: Chain): boolean =>
  [claim, volume, content, volumeSnapshot, driverVolume, claim && clusterIndex?.namespaces.get(claim.namespace)].some(
    (object) => object?.deletedAt !== undefined,
  );

/** The snapshot's id, which the VolumeSnapshotContent gives even when the snapshot itself was not read. */
export const snapshotIdOf = ({ snapshot, content }: Chain): string | undefined =>
  snapshot?.id ?? content?.snapshotIds[0];

/** The disk's id, which the PV gives even when the disk itself was not read. */
export const diskIdOf = ({ disk, volume }: Chain): string | undefined =>
  disk?.id ?? (volume?.backing.type === "disk" ? volume.backing.id : undefined);

export function regionOf({ disk, snapshot, volume, zoneRegion, clusterIndex }: Chain): string | undefined {
  if (volume?.backing.type !== "disk") return disk?.region ?? snapshot?.region;
  return disk?.region ?? zoneRegion ?? clusterIndex?.region;
}

/** The location whose lists would have the chain's disk or snapshot. Undefined if it could be any. */
export function locationOfChain({ disk, snapshot, location }: Chain): string | undefined {
  const read = disk ?? snapshot;
  return read ? locationOf(read) : location;
}

export function claimPathOf({ claim, volume, vanished, driverVolume, deletedClaim }: Chain): string | undefined {
  const named = claim ?? deletedClaim ?? (volume ? volume.claimRef : driverVolume?.formerClaim);
  return named ? path(named) : (vanished?.claim ?? undefined);
}

export function namespaceOf(chain: Chain): string | undefined {
  const claim = claimPathOf(chain);
  if (claim) return splitPath(claim).namespace;
  return chain.content?.snapshotRef?.namespace ?? (chain.disk && originOfDisk(chain.disk).claimNamespace);
}

/** Names the chain for the start of a sentence, such as "PVC shop/data". */
export function describeChain(chain: Chain): string {
  const { claim, volume, disk, driverVolume } = chain;
  const snapshot = snapshotIdOf(chain);
  if (claim) return `PVC ${path(claim)}`;
  if (volume) return `PV ${volume.name}`;
  if (driverVolume) return `${driverVolume.system} volume ${driverVolume.name}`;
  return snapshot ? `Snapshot ${snapshot}` : `Disk ${disk?.id}`;
}

export const changedAt = (volume: Volume): number => volume.deletedAt ?? volume.phaseSince ?? volume.createdAt;

/** The Kubernetes object by which a chain names its storage. */
export const objectOf = ({ volume, content }: Chain): string =>
  volume ? `PersistentVolume ${volume.name}` : `VolumeSnapshotContent ${content?.name}`;

/**
 * Indexes chains by disk id, snapshot id, PV uid and PVC uid. If several share a key, one with a live pod wins.
 */
export function chainsByObject(chains: readonly Chain[]): Map<string, Chain> {
  const byKey = new Map<string, Chain>();
  for (const chain of chains)
    for (const key of [diskIdOf(chain), snapshotIdOf(chain), chain.volume?.uid, chain.claim?.uid])
      if (key && (!byKey.has(key) || chain.pods.some(isLive))) byKey.set(key, chain);
  return byKey;
}
