import type { CloudDisk, CloudSnapshot, SafetyNote } from "../model/cloud-rules.ts";
import type { Cloud, Sighting } from "../model/inventory.ts";
import type { Prices, Rates } from "../model/prices.ts";
import type { WriteOptions } from "../model/writes.ts";

/** What the cloud's own command line prints, or its API answers, for an audit from files. */
export interface Listing<Item> {
  /** What the listing holds, in words such as "EBS volumes". */
  of: string;
  command: string;
  /** The items in a page of the list, or in one item by itself. Undefined if the document is neither. */
  itemsIn(document: Record<string, unknown>): unknown[] | undefined;
  /** Why the list is not whole, if a page shows that. It completes "FILE …". */
  whyPartial(page: Record<string, unknown>, isLast: boolean): string | undefined;
  /** The field that has an item's id. */
  idKey: string;
  reduce(raw: object): Item;
}

/** A cloud, with the credentials to call it. A location is an AWS region, `projects/P` or `/subscriptions/S`. */
export interface Provider {
  /**
   * Lists a location's disks and snapshots. It never throws: a list that fails part-way is dropped and marked unread.
   */
  list(location: string, onObject?: () => void): Promise<Cloud>;
  /** Lists a location's managed clusters. It never throws: a failure is returned in `unread`. */
  clusters(location: string): Promise<{ found: ManagedCluster[]; unread: Cloud["unread"] }>;
  /** Undefined if the cloud did not give rates for every region. */
  prices(regions: readonly string[], cache: PriceCache): Promise<Prices | undefined>;
  /** In a cloud whose disks do not say when they were detached: the monitoring service that knows. */
  diskMetrics?: DiskMetrics;
  disks(location: string): Promise<Disks>;
  identity(location: string): Promise<{ name: string; account: string }>;
  /** Says what these credentials may do, or throws with what they lack. It changes nothing. */
  probe(location: string, withWrites: boolean): Promise<string>;
}

export interface DiskMetrics {
  /** When each of these detached disks was last attached, by id. Throws, with the fix, if the service does not answer. */
  lastUse(location: string, diskIds: readonly string[], now: number): Promise<Map<string, Sighting>>;
  /** Throws, with the fix, unless these credentials may ask. */
  probe(location: string): Promise<void>;
}

export interface ManagedCluster {
  name: string;
  /** The name that the cloud's own tools give it in a kubeconfig. */
  fullName?: string;
  /** Absent while the cluster is being made. */
  endpoint?: string;
  /** The addresses that show a kubeconfig to be this cluster's, if not just its endpoint. */
  addresses?: string[];
  /** Its certificate authority, in base64. Throws, with the fix, if the cluster cannot be signed in to. */
  authority(): Promise<string | undefined>;
  /** The cluster has no endpoint, because it is still being created or its creation failed. */
  neverStarted?: boolean;
  token(): Promise<string>;
}

export interface RegionPrices {
  fetchedAt: number;
  types: Record<string, Rates>;
}

export interface PriceCache {
  get(region: string): Promise<RegionPrices | undefined>;
  set(region: string, prices: RegionPrices): Promise<void>;
}

/** All that is needed to make the same disk again. It is stored as it is, and only its provider looks inside. */
export type DiskRecipe = object;

export type LiveDisk = CloudDisk & { recipe: DiskRecipe };

/** Where a drill's disk is made: in a node's zone, and optionally encrypted with a key. */
export interface DrillPlace {
  zone: string;
  machine?: string;
  key?: string;
}

/** The names of what one drill makes. Its `id` is also the id of its delete. */
export interface DrillNames {
  id: string;
  namespace: string;
  claim: string;
  volume: string;
}

/**
 * Reads and writes individual disks and snapshots in one location, for actions. Reading or deleting one that is gone is
 * not an error. A call throws RefusedError or BusyError only if it surely did nothing.
 */
export interface Disks {
  /** With a `uid`, a later disk of the same id counts as gone. */
  disk(id: string, uid?: string): Promise<LiveDisk | undefined>;
  snapshot(id: string): Promise<CloudSnapshot | undefined>;
  /** The safety snapshots that pv-auditor took of the disk, for one action or, with no `actionId`, for any. */
  safetySnapshots(diskId: string, actionId?: string, knownId?: string): Promise<CloudSnapshot[]>;
  /** The disks that `createDisk` made from this snapshot and recipe. */
  restoredDisks(snapshotId: string, recipe: DiskRecipe): Promise<LiveDisk[]>;
  /** The state of the disk's encryption key, if that would keep its snapshot from being restored. */
  keyProblem(disk: LiveDisk): Promise<string | undefined>;
  /** Whether the disk is under a key whose policy its owner writes, and which may therefore refuse a restore. */
  hasCustomerKey(recipe: DiskRecipe): Promise<boolean>;
  takeSnapshot(disk: LiveDisk, note: SafetyNote, options?: WriteOptions): Promise<string | undefined>;
  /** A repeat with the same token gives the same disk. */
  createDisk(
    recipe: DiskRecipe,
    snapshotId: string,
    token: string,
    options?: WriteOptions,
  ): Promise<string | undefined>;
  /** Like `createDisk`, for a copy that `restoredDisks` never returns. A repeat for one action gives the same disk. */
  createTrialDisk(recipe: DiskRecipe, snapshotId: string, actionId: string): Promise<string>;
  /**
   * Makes an empty disk of the least size, labelled as a driver would and as the drill's. A repeat gives the same disk.
   */
  createDrillDisk(drill: DrillNames, place: DrillPlace): Promise<string>;
  /** The drill's disk with every copy of it, and its safety snapshots. */
  madeByDrill(drillId: string): Promise<{ disks: LiveDisk[]; snapshots: CloudSnapshot[] }>;
  /** With a `uid`, it checks last of all that the id is still that disk's. */
  deleteDisk(id: string, options?: WriteOptions & { uid?: string }): Promise<void>;
  deleteSnapshot(id: string): Promise<void>;
  markKept(id: string, note?: string, options?: WriteOptions): Promise<void>;
  unmark(id: string, options?: WriteOptions): Promise<void>;
}
