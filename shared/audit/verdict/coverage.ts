import { type CloudRules, type Clouds, locationOf, originOfDisk } from "../../model/cloud-rules.ts";
import { byGap, type Gap, keyOfGap } from "../../model/gaps.ts";
import type { Cloud, CloudList, Cluster, ClusterList, Disk, Inventory, Memory } from "../../model/inventory.ts";
import { Multimap } from "../../util/multimap.ts";
import { type Chain, diskIdOf, locationOfChain } from "../join/chain.ts";
import { type ClusterIndex, isLive } from "../join/cluster-index.ts";

const MOST_EXAMPLES = 5;

function gapsIn(cluster: Cluster, counts: (unread: Cluster["unread"][number]) => boolean, namespace?: string): Gap[] {
  return cluster.unread
    .filter((unread) => counts(unread) && !(namespace && unread.exceptIn?.includes(namespace)))
    .map(({ list, reason }) => ({ code: "cluster-unread", cluster: cluster.name, list, detail: reason }));
}

const failuresOf = (cluster: Cluster, lists: readonly ClusterList[], namespace?: string): Gap[] =>
  gapsIn(cluster, ({ why, list }) => why !== "omitted" && lists.includes(list), namespace);

const gapOf = ({ location, list, reason }: Cloud["unread"][number]): Gap => ({
  code: "cloud-unread",
  region: location,
  list,
  detail: reason,
});

/**
 * Whether a cluster could be using the cloud's disks. The config can declare that a cluster runs outside the cloud.
 * That setting is ignored if the cluster has a PV on one of the cloud's disks, or had one in an earlier audit.
 */
export const mayUseDisks = (
  { name, outsideCloud, volumes }: Cluster,
  memory: Memory | undefined,
  clouds: Clouds,
): boolean =>
  !outsideCloud ||
  volumes.some(({ backing }) => backing.type === "disk" && clouds.of(backing.id) === clouds.default) ||
  [...(memory?.owners.values() ?? [])].some(({ cluster }) => cluster === name);

/**
 * Tracks the coverage gaps of an audit, which are the things that it could not read. Rules ask this class which gaps
 * affect a verdict, and the class collects the gaps for the report.
 */
export class Coverage {
  readonly #clusters: readonly Cluster[];
  /** The clusters that could be using a disk or snapshot of the cloud. */
  readonly #diskUsers: readonly Cluster[];
  readonly #cloud?: Cloud;
  readonly #allClusters: boolean;
  readonly #clouds: Clouds;
  readonly #memory?: Memory;
  readonly #gaps = new Map<string, Gap>();
  /**
   * For each location, the coverage gap that reports Kubernetes disks attached to machines outside every audited
   * cluster.
   */
  readonly #unauditedAttachments = new Map<string, Gap>();
  /**
   * The coverage gap for each cluster whose pods mount only disks that are missing from the cloud's disk list. The list
   * may then be from the wrong account or location.
   */
  readonly #mismatches = new Map<string, { rules: CloudRules; gap: Gap }>();
  /**
   * The access groups, such as Azure resource groups, in which at least one disk or snapshot was listed. The audit's
   * credentials are known to have access to those groups.
   */
  readonly #seenGroups = new Set<string | undefined>();

  constructor(
    { clusters, cloud, memory }: Inventory,
    chains: readonly Chain[],
    disks: ReadonlyMap<string, Disk>,
    allClusters: boolean,
    clouds: Clouds,
  ) {
    this.#clouds = clouds;
    this.#clusters = clusters;
    this.#diskUsers = clusters.filter((cluster) => mayUseDisks(cluster, memory, clouds));
    this.#cloud = cloud;
    this.#allClusters = allClusters;
    this.#memory = memory;
    this.note(clusters.flatMap((cluster) => gapsIn(cluster, ({ why }) => why !== "omitted")));
    this.note(clusters.flatMap((cluster) => gapsIn(cluster, ({ list }) => list === "driverVolumes")));
    this.note(this.droppedClusterGaps(undefined));
    this.note(cloud?.unread.filter(({ why }) => why !== "omitted").map(gapOf) ?? []);
    for (const { id } of [...(cloud?.disks ?? []), ...(cloud?.snapshots ?? [])])
      this.#seenGroups.add(clouds.parse(id).accessGroup);
    if (!cloud || cloud.withoutDisks) return;
    this.#findUnauditedAttachments(chains);
    this.#findMismatches(chains, disks);
    this.note([...this.#unauditedAttachments.values(), ...[...this.#mismatches.values()].map(({ gap }) => gap)]);
  }

  get gaps(): Gap[] {
    return [...this.#gaps.values()].sort(byGap);
  }

  /** Adds coverage gaps to the report. Call this method when something in the report depends on what was not read. */
  note(gaps: readonly Gap[]): void {
    for (const gap of gaps) this.#gaps.set(`${keyOfGap(gap)} ${"detail" in gap && gap.detail}`, gap);
  }

  /** Whether a list that a rule needs was not read. If so, the gap is also added to the report. */
  lacks(clusterIndex: ClusterIndex, list: ClusterList, namespace?: string): boolean {
    const gaps = this.inCluster(clusterIndex, [list], namespace);
    this.note(gaps);
    return gaps.length > 0;
  }

  inCluster(clusterIndex: ClusterIndex, lists: readonly ClusterList[], namespace?: string): Gap[] {
    return gapsIn(clusterIndex.inventory, ({ list }) => lists.includes(list), namespace);
  }

  /**
   * Returns the coverage gaps (things the audit could not read) in the given `lists` of Kubernetes objects, for every
   * cluster that could be using the given storage.
   */
  inAnyCluster(chain: Chain, lists: readonly ClusterList[]): Gap[] {
    return this.#couldUse(chain).flatMap((cluster) => gapsIn(cluster, ({ list }) => lists.includes(list)));
  }

  /**
   * Returns a cluster's coverage gaps that come from failed or partial reads. Kinds of object that a dump left out are
   * not included.
   */
  failures(clusterIndex: ClusterIndex, lists: readonly ClusterList[], namespace?: string): Gap[] {
    return failuresOf(clusterIndex.inventory, lists, namespace);
  }

  failuresInAnyCluster(chain: Chain, lists: readonly ClusterList[]): Gap[] {
    return this.#couldUse(chain).flatMap((cluster) => failuresOf(cluster, lists));
  }

  #couldUse({ disk, snapshot }: Chain): readonly Cluster[] {
    return disk || snapshot ? this.#diskUsers : this.#clusters;
  }

  inCloud(location: string | undefined, lists: readonly CloudList[]): Gap[] {
    return (this.#cloud?.unread ?? [])
      .filter(
        (unread) => lists.includes(unread.list) && (!location || !unread.location || unread.location === location),
      )
      .map(gapOf);
  }

  /** Returns the coverage gaps which suggest that an unaudited cluster might be using storage in this location. */
  unseenClusterGaps(location: string | undefined): Gap[] {
    if (this.#diskUsers.length === 0) return [{ code: "no-cluster" }];
    const here = (other: string): boolean => !location || other === location;
    return [
      ...(this.#allClusters ? [] : this.#unauditedClusters(location, here)),
      ...[...this.#unauditedAttachments].filter(([other]) => here(other)).map(([, gap]) => gap),
      ...[...this.#mismatches.values()].flatMap(({ rules, gap }) =>
        !location || rules === this.#clouds.of(location) ? gap : [],
      ),
    ];
  }

  /**
   * Returns a coverage gap for each cluster that was removed from the audit and might be using this disk. If an earlier
   * audit saw which cluster had the disk, only that cluster counts.
   */
  droppedClusterGaps(diskId: string | undefined): Gap[] {
    const owner = this.#memory?.owners.get(diskId ?? "")?.cluster;
    return (this.#memory?.droppedClusters ?? [])
      .filter((name) => (owner ?? name) === name)
      .map((cluster) => ({ code: "dropped-cluster", cluster }));
  }

  /** Whether a cluster that this audit did not read may still exist. */
  mayExist(cluster: string): boolean {
    return (
      Boolean(this.#memory?.droppedClusters?.includes(cluster)) ||
      this.inCloud(undefined, ["clusters"]).length > 0 ||
      Boolean(this.#cloud?.otherClusters.some(({ name }) => name === cluster))
    );
  }

  /**
   * Whether a PV's disk is known to be gone: the disk list of the disk's region, project or subscription was read in
   * full, and does not include the disk.
   */
  isDiskMissing(chain: Chain): boolean {
    const id = diskIdOf(chain);
    if (chain.disk || !chain.clusterIndex || !id || !this.#wouldBeListed(id)) return false;
    const location = locationOfChain(chain);
    return (
      location !== undefined &&
      (this.#cloud?.locations.includes(location) ?? false) &&
      !this.#cloud?.withoutDisks &&
      this.inCloud(location, ["disks"]).length === 0 &&
      !this.#mismatches.has(chain.clusterIndex.name)
    );
  }

  /**
   * Whether the snapshot that a VolumeSnapshotContent names is known to be gone: its location's snapshot list was read
   * in full, and does not have it.
   */
  isSnapshotMissing(chain: Chain): boolean {
    const { locations = [], withoutSnapshots } = this.#cloud ?? {};
    const id = chain.content?.snapshotIds[0] ?? "";
    const location = locationOfChain(chain);
    return (
      !chain.snapshot &&
      !withoutSnapshots &&
      this.#clouds.of(id).owns(id) &&
      this.#wouldBeListed(id) &&
      Boolean(location && locations.includes(location)) &&
      this.inCloud(location, ["snapshots"]).length === 0 &&
      !this.#mismatches.has(chain.clusterIndex?.name ?? "")
    );
  }

  /**
   * Whether a complete list of a location's disks or snapshots would include this id, if the resource existed. It would
   * not if the id is incomplete, names an image, or is in a group that the credentials may be unable to see.
   */
  #wouldBeListed(id: string): boolean {
    const { isVague, isNeverListed, accessGroup } = this.#clouds.parse(id);
    return !isVague && !isNeverListed && (!accessGroup || this.#seenGroups.has(accessGroup));
  }

  #unauditedClusters(location: string | undefined, here: (location: string) => boolean): Gap[] {
    const others = (this.#cloud?.otherClusters ?? []).filter((other) => here(other.location)).map(({ name }) => name);
    const service = this.#clouds.of(location ?? this.#cloud?.otherClusters[0]?.location ?? "").advice.clusterService;
    const gap: Gap = { code: "unaudited-clusters", region: location, service, clusters: others.sort() };
    return [...this.inCloud(location, ["clusters"]), ...(others.length > 0 ? [gap] : [])];
  }

  #findUnauditedAttachments(chains: readonly Chain[]): void {
    if (this.#clusters.length === 0) return;
    if (this.#diskUsers.some(({ unread }) => unread.some(({ list }) => list === "nodes" || list === "volumes"))) return;
    const nodes = new Set<string | null | undefined>(
      this.#clusters.flatMap((cluster) => cluster.nodes.map((node) => node.instanceId)),
    );
    const signs = new Multimap<string>();
    for (const { disk, volume } of chains) {
      if (volume || !disk || disk.attachedTo.length === 0 || !originOfDisk(disk).isForDriver) continue;
      for (const instance of disk.attachedTo)
        if (!nodes.has(instance)) signs.add(locationOf(disk), `${disk.id} on ${instance ?? "a managed resource"}`);
    }
    for (const [location, disks] of signs.entries())
      this.#unauditedAttachments.set(location, {
        code: "unaudited-attachments",
        region: location,
        attachments: disks.sort().slice(0, MOST_EXAMPLES),
      });
  }

  #findMismatches(chains: readonly Chain[], disks: ReadonlyMap<string, Disk>): void {
    const locations = this.#cloud?.locations ?? [];
    for (const rules of this.#clouds.all) {
      const own = locations.filter((location) => this.#clouds.of(location) === rules);
      // An inventory has no locations if its disk list was an empty file. Such a file could be from any cloud.
      const wasAsked = own.length > 0 || locations.length === 0;
      const wasRead = (own.length > 0 ? own : [undefined]).every(
        (location) => this.inCloud(location, ["disks"]).length === 0,
      );
      if (wasAsked && wasRead)
        for (const cluster of this.#unmatchedClusters(rules, chains, disks))
          this.#mismatches.set(cluster, { rules, gap: { code: "foreign-disk-list", cluster } });
    }
  }

  /**
   * Returns the clusters whose pods mount disks of this cloud, where none of those disks is in the disk list that was
   * read.
   */
  #unmatchedClusters(rules: CloudRules, chains: readonly Chain[], disks: ReadonlyMap<string, Disk>): string[] {
    const matched = new Set<string>();
    const locationsOfUnmatched = new Multimap<string | undefined>();
    const mounts = (cluster: string, isRead: boolean, location?: string): void => {
      if (isRead) matched.add(cluster);
      else locationsOfUnmatched.add(cluster, location);
    };
    const isOwn = (id: string | undefined): boolean =>
      id !== undefined && this.#clouds.of(id) === rules && !this.#clouds.isVague(id);
    for (const chain of chains)
      if (chain.clusterIndex && chain.pods.some(isLive) && isOwn(diskIdOf(chain)))
        mounts(chain.clusterIndex.name, Boolean(chain.disk), chain.disk ? undefined : locationOfChain(chain));
    for (const { name, pods } of this.#clusters)
      for (const pod of pods) for (const id of pod.disks) if (isLive(pod) && isOwn(id)) mounts(name, disks.has(id));

    // If the cloud's disk list includes the disks of at least one cluster, another cluster's missing disks may simply
    // be in a region, project or subscription that the audit was not asked to read.
    const wasExpected = (location: string | undefined): boolean =>
      matched.size === 0 || !location || Boolean(this.#cloud?.locations.includes(location));
    return [...locationsOfUnmatched.entries()].flatMap(([name, locations]) =>
      !matched.has(name) && locations.some(wasExpected) ? name : [],
    );
  }
}
