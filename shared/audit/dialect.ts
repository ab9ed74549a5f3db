import type { Prices, Rates } from "./cost.ts";
import type { Disk, Node, Snapshot } from "./inventory.ts";
import type { Mark } from "./knowledge/marks.ts";
import type { ProviderName } from "./report.ts";

/** All that rules need to know of one cloud. It is pure, and is handed to the audit. */
export interface Dialect {
  name: ProviderName;
  /** Whether an area, or a disk's or snapshot's id, is one of this cloud's. */
  owns(id: string): boolean;
  /** The project or subscription that an id names. Undefined if it names none, or the cloud's areas are its regions. */
  areaIn(id: string): string | undefined;
  /** In a cloud whose lists leave out what the caller may not see: the part of an id that access is granted on. */
  groupIn?(id: string): string;
  regionOfZone(zone: string | undefined): string | undefined;
  /** The node labels by which this cloud's storage drivers name a zone. */
  zoneKeys: readonly string[];

  diskStatus(disk: Disk): DiskStatus;
  snapshotStatus(snapshot: Snapshot): SnapshotStatus;
  diskOrigin(disk: Disk): DiskOrigin;
  snapshotOrigin(snapshot: Snapshot): SnapshotOrigin;
  /** The marks by which something other than Kubernetes decides how long a disk or a snapshot lives. */
  heldBy: Record<"disk" | "snapshot", readonly Mark[]>;
  keep: KeepTags;
  /** In a cloud that deletes storage along with a cluster: whether it would delete this. Undefined if that is not known. */
  goesWithCluster?(id: string, nodes: readonly Node[]): boolean | undefined;

  bundledPrices: Prices;
  /** The disk's cost in dollars a month, or NaN if a rate that it needs is unknown. */
  diskCost(disk: Disk, rates: Rates): number;
  advice: Advice;
}

/** How a cloud spells pv-auditor's keep mark and its note. */
export interface KeepTags {
  key: string;
  noteKey: string;
  /** As much of a note as a tag can hold. By default that is all of it. */
  storedNote?(note: string): string;
  /** Whether the cloud takes keys that differ only in case as one. */
  ignoresCase?: boolean;
}

export type DiskStatus = "creating" | "detached" | "attached" | "deleting" | "failed";
export type SnapshotStatus = "in-progress" | "complete" | "failed";

/** What a disk's tags say of where it came from. Tags outlive migrations and restores, so these are only hints. */
export interface DiskOrigin {
  /** Whether a storage driver made the disk for a volume. */
  isForVolume: boolean;
  /** Whether a storage driver made the disk, or has been allowed to use it. */
  isForDriver: boolean;
  volumeName?: string;
  claimName?: string;
  claimNamespace?: string;
  /** For a node's disk: the software that made it, and the setting that would have removed it with the node. */
  node?: { maker: string; setting: string };
  clusters: string[];
}

export interface SnapshotOrigin {
  /** The name under which a storage driver took the snapshot. Absent if no driver took it. */
  takenAs?: string;
  /** Whether pv-auditor took the snapshot before a delete. */
  isSafetySnapshot: boolean;
}

/** The words and commands of findings that differ from cloud to cloud. Commands are in backticks. */
export interface Advice {
  /** The name of the cloud service in which a person can look at a disk. */
  service: string;
  /** The cloud's Kubernetes service, such as "GKE". */
  clusterService: string;
  /** Completes "It is managed by …". */
  managedBy: string;
  /** Describes a disk's size and type, such as "100 GiB of …". */
  describeDisk(disk: Disk): string;
  deleteDisk(id: string, region: string | undefined): string;
  deleteSnapshot(snapshot: Snapshot): string;
  /** A sentence on where the data of a deleted disk may still be. */
  findDeletedDisk(id: string, area: string): string;
  /** The command that lists the safety snapshots of the actions whose ids match, with `*` as a wildcard. */
  findSafetySnapshots(actionIds: string, area: string): string;
  preventDeletedDisk: string;
  preventRetriedCreate: string;
  preventUnnamedCluster: string;
}

/** A disk as rules and steps see it: with its cloud's dialect, and its state in words that every cloud shares. */
export type CloudDisk = Disk & { dialect: Dialect; status: DiskStatus };
export type CloudSnapshot = Snapshot & { dialect: Dialect; status: SnapshotStatus };

export type Dialects<Each extends Dialect = Dialect> = readonly [Each, ...Each[]];

/** The dialect of the cloud that owns this id, or the first dialect if none does. */
export const dialectFor = <Each extends Dialect>(dialects: Dialects<Each>, id: string): Each =>
  dialects.find((dialect) => dialect.owns(id)) ?? dialects[0];

export const cloudDisk = (disk: Disk, dialect: Dialect): CloudDisk => ({
  dialect,
  status: dialect.diskStatus(disk),
  ...disk,
});

export const cloudSnapshot = (snapshot: Snapshot, dialect: Dialect): CloudSnapshot => ({
  dialect,
  status: dialect.snapshotStatus(snapshot),
  ...snapshot,
});

export const originOfDisk = (disk: CloudDisk): DiskOrigin => disk.dialect.diskOrigin(disk);

/** The area whose lists have this disk or snapshot. */
export const areaOf = ({ dialect, id, region }: CloudDisk | CloudSnapshot): string | undefined =>
  dialect.areaIn(id) ?? region;
