import type { Backing, Disk, DiskBacking, Node, Snapshot } from "./inventory.ts";
import type { Mark } from "./marks.ts";
import type { Prices, Rates } from "./prices.ts";
import type { ProviderName } from "./report.ts";

/**
 * Everything that the audit rules need to know about one cloud provider. The caller passes it to the audit, and none of
 * its methods does any I/O.
 */
export interface CloudRules {
  name: ProviderName;
  /**
   * True if the cloud lists disks by region and never reuses a disk id, as AWS does. If false, the cloud lists disks by
   * project or subscription. A disk's id is then a path that includes the project or subscription, and a later disk can
   * have the same id.
   */
  locationsAreRegions: boolean;
  /** Whether a disk id, snapshot id, region, project or subscription belongs to this cloud provider. */
  owns(id: string): boolean;
  parseId(id: string): ParsedId;
  /**
   * Whether two volume handles could name the same disk, when at least one of them leaves out the project or the zone.
   * Defined only for clouds that allow such incomplete handles.
   */
  couldMatch?(a: DiskBacking, b: DiskBacking): boolean;
  regionOfZone(zone: string | undefined): string | undefined;
  /** The node labels by which this cloud's storage drivers name a zone. */
  zoneKeys: readonly string[];

  diskStatus(disk: Disk): DiskStatus;
  snapshotStatus(snapshot: Snapshot): SnapshotStatus;
  diskOrigin(disk: Disk): DiskOrigin;
  snapshotOrigin(snapshot: Snapshot): SnapshotOrigin;
  /** The tags that show that software other than Kubernetes, such as Terraform, manages a disk or a snapshot. */
  heldBy: Record<"disk" | "snapshot", readonly Mark[]>;
  keep: KeepTags;
  /**
   * Whether deleting the cluster would also delete the given storage, or undefined if that is not known. Defined only
   * for clouds that delete storage along with a cluster, such as Azure.
   */
  goesWithCluster?(storage: Backing | { id: string }, nodes: readonly Node[]): boolean | undefined;

  bundledPrices: Prices;
  /** The disk's cost in dollars a month, or NaN if a rate that it needs is unknown. */
  diskCost(disk: Disk, rates: Rates): number;
  advice: Advice;
}

/**
 * The facts that can be read from a disk id, snapshot id or volume handle. Only the code in each cloud's own folder
 * knows the format of that cloud's ids.
 */
export interface ParsedId {
  /** The Google project or Azure subscription that is named in the disk's or snapshot's id. */
  location?: string;
  /**
   * The group that the disk is in, such as an Azure resource group. Set only for clouds that grant access by group.
   * When such a cloud lists disks, it silently leaves out the groups that the caller may not read.
   */
  accessGroup?: string;
  /**
   * True if the volume handle leaves out the project or the zone, so that it could refer to any disk with that name.
   */
  isVague?: boolean;
  /** True if the volume handle leaves out the project, and so refers to the project that the cluster's nodes are in. */
  isInLocationOfCluster?: boolean;
  /** True if the volume handle refers to several disks, each in a different zone. */
  namesSeveralDisks?: boolean;
  /**
   * True if the id names something other than a disk or a snapshot, such as an image. Such a resource never appears in
   * the lists that an audit reads, so its absence from them does not mean that it was deleted.
   */
  isNeverListed?: boolean;
}

/**
 * Describes the two tags that pv-auditor writes in one cloud: the tag that marks a disk or snapshot to be kept, and the
 * tag that holds the user's note.
 */
export interface KeepTags {
  key: string;
  noteKey: string;
  /**
   * Shortens the user's note about why storage is kept, so that it fits in a tag. By default the whole note is stored.
   */
  storedNote?(note: string): string;
  /** Whether the cloud treats tag keys that differ only in case as the same key. */
  ignoresCase?: boolean;
  /** How many tags a disk or a snapshot can have. */
  mostTags?: number;
}

export type DiskStatus = "creating" | "detached" | "attached" | "deleting" | "failed";
export type SnapshotStatus = "in-progress" | "complete" | "failed";

/**
 * What a disk's tags say about the PV, PVC and cluster that the disk was created for. Tags survive migrations and
 * restores, so they are only hints.
 */
export interface DiskOrigin {
  /** Whether a storage driver made the disk for a PV. */
  isForVolume: boolean;
  /**
   * True if a storage driver created the disk for a PV, or if the disk has the tag that lets the EBS CSI driver manage
   * it.
   */
  isForDriver: boolean;
  volumeName?: string;
  claimName?: string;
  claimNamespace?: string;
  /**
   * Set if the disk was created for a node. Names the software that created the disk, and the setting that would have
   * deleted the disk along with the node.
   */
  node?: { creator: string; setting: string };
  clusters: string[];
}

/**
 * Facts about a deleted PV and PVC. pv-auditor records them on the snapshot that it takes before the delete, so that
 * the PV and PVC can be restored from the snapshot alone.
 */
export interface SafetyNote {
  action: string;
  cluster?: string;
  /**
   * The uid of the cluster's kube-system namespace. Snapshots taken by releases before 0.3 lack this uid, and also lack
   * `className`, `volumeMode` and `fsType`.
   */
  clusterUid?: string;
  volume?: string;
  claim?: string;
  className?: string;
  volumeMode?: string;
  fsType?: string;
}

/** Facts about a deleted disk. pv-auditor records them on the snapshot that it takes before deleting the disk. */
export interface DiskNote {
  zone?: string;
  /** For a disk that is replicated across several zones: the names of those zones, separated by spaces. */
  replicaZones?: string;
  type?: string;
  iops?: number;
  throughput?: number;
}

export interface SnapshotOrigin {
  /**
   * The name that a storage driver gave the snapshot when it took it. Absent if no storage driver took the snapshot.
   */
  takenAs?: string;
  /** Set if pv-auditor took the snapshot before a delete. */
  safetyNote?: SafetyNote & DiskNote;
  /** The name of the Velero Backup that the snapshot was taken for. */
  veleroBackup?: string;
}

/** One cloud provider's wording and suggested commands, for use in findings. Commands are in backticks. */
export interface Advice {
  /** The name of the cloud service that holds the disks, as messages show it, such as "EC2" or "Compute Engine". */
  service: string;
  /** The cloud's Kubernetes service, such as "GKE". */
  clusterService: string;
  /**
   * The name of the cloud's command-line tool, such as `aws`. Every command suggested for that cloud starts with it.
   */
  program: string;
  /**
   * Some clouds delete a whole group of resources, including any disks in it, when a cluster is deleted. This is the
   * cloud's word for that group, such as "resource group". Set only for clouds that define `goesWithCluster`.
   */
  container?: string;
  /**
   * Names the manager of a disk that a cloud service owns. The text completes the sentence "The disk is managed by …".
   */
  managedBy: string;
  /** Describes a disk's size and type, such as "100 GiB of …". */
  describeDisk(disk: Disk): string;
  deleteDisk(id: string, region: string | undefined): string;
  deleteSnapshot(snapshot: Snapshot): string;
  /** Returns a sentence that tells the user where a deleted disk's data may still be found. */
  findDeletedDisk(id: string, location: string): string;
  /**
   * Returns the command that lists the snapshots that pv-auditor took before the given delete actions. `actionIds` may
   * contain `*` as a wildcard.
   */
  findSafetySnapshots(actionIds: string, location: string): string;
  preventDeletedDisk: string;
  preventRetriedCreate: string;
  preventUnnamedCluster: string;
}

/**
 * A disk as the audit rules and action steps use it. It carries its cloud provider's rules, and a status that has the
 * same values in every cloud.
 */
export type CloudDisk = Disk & { cloud: CloudRules; status: DiskStatus };
export type CloudSnapshot = Snapshot & { cloud: CloudRules; status: SnapshotStatus };

/** The cloud providers that an audit supports, with a lookup from a disk id or location to its provider. */
export class Clouds<Rules extends CloudRules = CloudRules> {
  readonly all: readonly Rules[];
  /** The cloud provider that is assumed for an id or location that no provider recognises. */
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

  /** Whether the cloud could give the same id to a disk or snapshot that is created later. */
  isReusable(id: string | null | undefined): id is string {
    return Boolean(id) && !this.of(String(id)).locationsAreRegions;
  }

  /**
   * Whether two PVs could be backed by the same disk, either because their disk ids are equal, or because one id leaves
   * out the project or zone and could match the other.
   */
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

/** Returns the AWS region, Google project or Azure subscription in which a disk or snapshot is listed. */
export const locationOf = ({ cloud, id, region }: CloudDisk | CloudSnapshot): string | undefined =>
  cloud.parseId(id).location ?? region;
