import type { Backing, Disk, DiskBacking, Node, Snapshot } from "./inventory.ts";
import type { Mark } from "./marks.ts";
import type { Prices, Rates } from "./prices.ts";
import type { ProviderName } from "./report.ts";

/** All that rules need to know of one cloud. It is pure, and is handed to the audit. */
export interface CloudRules {
  name: ProviderName;
  /**
   * Whether disks are listed by region, under ids that are never used again. Otherwise they are listed by project or
   * subscription, and a disk's id is a path that names its location, and that a later disk can have too.
   */
  locationsAreRegions: boolean;
  /** Whether a location, or a disk's or snapshot's id, is one of this cloud's. */
  owns(id: string): boolean;
  parseId(id: string): ParsedId;
  /** In a cloud with vague handles: whether two handles, of which at least one is vague, could name the same disk. */
  couldMatch?(a: DiskBacking, b: DiskBacking): boolean;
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
  /**
   * In a cloud that deletes storage along with a cluster: whether it would delete this. Undefined if that is not known.
   */
  goesWithCluster?(storage: Backing | { id: string }, nodes: readonly Node[]): boolean | undefined;

  bundledPrices: Prices;
  /** The disk's cost in dollars a month, or NaN if a rate that it needs is unknown. */
  diskCost(disk: Disk, rates: Rates): number;
  advice: Advice;
}

/** What an id or a handle says of its disk or snapshot. Only the cloud's own folder knows how to read one. */
export interface ParsedId {
  /** The project or subscription that the id names. */
  location?: string;
  /** In a cloud whose lists leave out what the caller may not see: the part of the id that access is granted on. */
  accessGroup?: string;
  /** The handle leaves out a project or a zone, so it could name any disk of that name. */
  isVague?: boolean;
  /** The vague handle means the location of the cluster's own nodes. */
  isInLocationOfCluster?: boolean;
  /** The handle stands for a disk in each of several zones. */
  namesSeveralDisks?: boolean;
  /** The id names something that is in neither the list of disks nor that of snapshots, such as an image. */
  isNeverListed?: boolean;
}

/** How a cloud spells pv-auditor's keep mark and its note. */
export interface KeepTags {
  key: string;
  noteKey: string;
  /** Shortens a note to what a tag can hold. By default the whole note is stored. */
  storedNote?(note: string): string;
  /** Whether the cloud takes keys that differ only in case as one. */
  ignoresCase?: boolean;
  /** How many tags a disk or a snapshot can have. */
  mostTags?: number;
}

export type DiskStatus = "creating" | "detached" | "attached" | "deleting" | "failed";
export type SnapshotStatus = "in-progress" | "complete" | "failed";

/** What a disk's tags say of where it came from. Tags outlive migrations and restores, so these are only hints. */
export interface DiskOrigin {
  /** Whether a storage driver made the disk for a PV. */
  isForVolume: boolean;
  /** True if `isForVolume` is, or if the disk has the tag that lets the EBS CSI driver manage it. */
  isForDriver: boolean;
  volumeName?: string;
  claimName?: string;
  claimNamespace?: string;
  /** For a node's disk: the software that made it, and the setting that would have removed it with the node. */
  node?: { creator: string; setting: string };
  clusters: string[];
}

/** What a safety snapshot records of its delete, so that it can be restored with no other record. */
export interface SafetyNote {
  action: string;
  cluster?: string;
  /** The uid of the cluster's kube-system namespace. Snapshots from before release 0.3 lack this and the last three. */
  clusterUid?: string;
  volume?: string;
  claim?: string;
  className?: string;
  volumeMode?: string;
  fsType?: string;
}

/** What a safety snapshot records of its disk. */
export interface DiskNote {
  zone?: string;
  /** For a disk that is kept in several zones: those zones, with spaces between. */
  replicaZones?: string;
  type?: string;
  iops?: number;
  throughput?: number;
}

export interface SnapshotOrigin {
  /** The name under which a storage driver took the snapshot. Absent if no driver took it. */
  takenAs?: string;
  /** Set if pv-auditor took the snapshot before a delete. */
  safetyNote?: SafetyNote & DiskNote;
  /** The name of the Velero Backup that the snapshot was taken for. */
  veleroBackup?: string;
}

/** The words and commands of findings that differ from cloud to cloud. Commands are in backticks. */
export interface Advice {
  /** The name of the cloud service in which a person can look at a disk. */
  service: string;
  /** The cloud's Kubernetes service, such as "GKE". */
  clusterService: string;
  /** The cloud's command-line program, which starts each command that is suggested for it. */
  program: string;
  /** In a cloud with `goesWithCluster`: what a cluster's storage is in, and goes with, such as "resource group". */
  container?: string;
  /** Completes "It is managed by …". */
  managedBy: string;
  /** Describes a disk's size and type, such as "100 GiB of …". */
  describeDisk(disk: Disk): string;
  deleteDisk(id: string, region: string | undefined): string;
  deleteSnapshot(snapshot: Snapshot): string;
  /** A sentence on where the data of a deleted disk may still be. */
  findDeletedDisk(id: string, location: string): string;
  /** The command that lists the safety snapshots of the actions whose ids match, with `*` as a wildcard. */
  findSafetySnapshots(actionIds: string, location: string): string;
  preventDeletedDisk: string;
  preventRetriedCreate: string;
  preventUnnamedCluster: string;
}

/** A disk as rules and steps see it: with its cloud's rules, and its state in words that every cloud shares. */
export type CloudDisk = Disk & { cloud: CloudRules; status: DiskStatus };
export type CloudSnapshot = Snapshot & { cloud: CloudRules; status: SnapshotStatus };

/** The clouds that an audit knows. */
export class Clouds<Rules extends CloudRules = CloudRules> {
  readonly all: readonly Rules[];
  /** The cloud of any id or location that no cloud recognises. */
  readonly default: Rules;

  constructor(all: readonly [Rules, ...Rules[]]) {
    this.all = all;
    this.default = all[0];
  }

  of(idOrLocation: string): Rules {
    return this.all.find((cloud) => cloud.owns(idOrLocation)) ?? this.default;
  }

  parse(id: string): ParsedId {
    return this.of(id).parseId(id);
  }

  isVague(id: string): boolean {
    return this.parse(id).isVague ?? false;
  }

  /** Whether a later disk or snapshot could have this id too. */
  isReusable(id: string | null | undefined): id is string {
    return Boolean(id) && !this.of(String(id)).locationsAreRegions;
  }

  /** Whether both name one disk, or one of them is vague enough that they may. */
  mayBeSameDisk(a: Backing, b: Backing): boolean {
    if (a.type !== "disk" || b.type !== "disk" || this.of(a.id) !== this.of(b.id)) return false;
    if (!this.isVague(a.id) && !this.isVague(b.id)) return a.id === b.id;
    return this.of(a.id).couldMatch?.(a, b) ?? false;
  }
}

export const cloudDisk = (disk: Disk, cloud: CloudRules): CloudDisk => ({
  cloud,
  status: cloud.diskStatus(disk),
  ...disk,
});

export const cloudSnapshot = (snapshot: Snapshot, cloud: CloudRules): CloudSnapshot => ({
  cloud,
  status: cloud.snapshotStatus(snapshot),
  ...snapshot,
});

export const originOfDisk = (disk: CloudDisk): DiskOrigin => disk.cloud.diskOrigin(disk);

/** The location whose lists have this disk or snapshot. */
export const locationOf = ({ cloud, id, region }: CloudDisk | CloudSnapshot): string | undefined =>
  cloud.parseId(id).location ?? region;
