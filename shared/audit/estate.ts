import { Aliases, type VolumeInCluster } from "./aliases.ts";
import { Backings } from "./backings.ts";
import type { Chain } from "./chain.ts";
import { ClusterIndex } from "./cluster-index.ts";
import { Coverage } from "./coverage.ts";
import {
  areaOf,
  type CloudDisk,
  cloudDisk,
  cloudSnapshot,
  type Dialect,
  type Dialects,
  dialectFor,
  originOfDisk,
} from "./dialect.ts";
import { DirectUsers } from "./direct-users.ts";
import { isResourcePath, isVague } from "./identity.ts";
import type { Backing, Claim, CustomObject, Inventory, Memory, Volume } from "./inventory.ts";
import { Multimap } from "./multimap.ts";
import { onceEach } from "./once.ts";
import { type AuditOptions, DEFAULT_MIN_AGE_MS } from "./options.ts";
import { ParentMounts } from "./parent-mounts.ts";
import { NodeIndex, zoneKeysOf } from "./placement.ts";
import { isArgoApplication } from "./signs.ts";
import { path, shortName } from "./words.ts";

/** The volume and cluster names in the tags of the disks that belong to a volume. */
interface TagsInUse {
  disksByVolumeName: Multimap<CloudDisk>;
  /** The cluster names in those tags, and the names of the audited clusters. */
  clusters: ReadonlySet<string>;
}

const isVolumeInCluster = (chain: Chain): chain is Chain & VolumeInCluster =>
  chain.volume !== undefined && chain.clusterIndex !== undefined;

const membersOf = onceEach((chains: readonly Chain[]): ReadonlySet<Chain> => new Set(chains));

const unionOf = onceEach((first: readonly Chain[]) =>
  onceEach((second: readonly Chain[]): readonly Chain[] => [...new Set([...first, ...second])]),
);

/** The inventory joined into chains, with the look-ups that cross clusters and cloud. */
export class Estate {
  readonly options: AuditOptions;
  readonly memory?: Memory;
  readonly nodesOf: (clusterIndex: ClusterIndex) => NodeIndex;
  readonly clusterIndexes: ClusterIndex[];
  readonly chains: Chain[] = [];
  readonly coverage: Coverage;
  readonly directUsers: DirectUsers;
  /** By name: the Argo CD Applications of every cluster, since one Argo CD often serves several. */
  readonly applications = new Multimap<CustomObject>();
  /** The snapshots that are still being taken, by the disk id or volume handle of their source. */
  readonly unfinishedSnapshots = new Multimap<string>();
  /** How many times `isSettled` has said no. The audit uses it to find the chains that the minimum age affected. */
  timesTooYoung = 0;
  #minAgeMs: number;
  readonly #dialects: Dialects;
  readonly #disks = new Map<string, CloudDisk>();
  readonly #disksByPath = new Backings<CloudDisk>();
  readonly #backings = new Backings<Chain>();
  readonly #bySnapshot = new Multimap<Chain>();
  readonly #aliases: Aliases<Chain & VolumeInCluster>;
  #parentMounts?: ParentMounts;
  #tagsInUse?: TagsInUse;

  constructor(inventory: Inventory, options: AuditOptions, dialects: Dialects) {
    this.#dialects = dialects;
    this.nodesOf = onceEach(({ inventory }) => new NodeIndex(inventory.nodes, zoneKeysOf(dialects)));
    this.options = options;
    this.#minAgeMs = options.minAgeMs ?? DEFAULT_MIN_AGE_MS;
    this.memory = inventory.memory;
    this.clusterIndexes = inventory.clusters.map((cluster) => new ClusterIndex(cluster));
    for (const read of inventory.cloud?.disks ?? []) {
      const disk = cloudDisk(read, this.dialectOf(read.id));
      if (disk.status === "deleting") continue;
      this.#disks.set(disk.id, disk);
      if (isResourcePath(disk.id)) this.#disksByPath.add({ type: "disk", id: disk.id }, { name: "" }, disk);
    }

    for (const clusterIndex of this.clusterIndexes) {
      this.#joinCluster(clusterIndex);
      this.#index(clusterIndex);
    }
    this.#aliases = new Aliases(this.chains.filter(isVolumeInCluster));
    this.directUsers = new DirectUsers(this.clusterIndexes);
    this.#joinDisks();
    this.#joinSnapshots(inventory);
    this.#joinVanished();
    this.coverage = new Coverage(inventory, this.chains, this.#disks, options.allClusters ?? false, dialects);
  }

  dialectOf(id: string): Dialect {
    return dialectFor(this.#dialects, id);
  }

  /** Whether something that began at `time` has had long enough to finish. */
  isSettled(time: number): boolean {
    const settled = this.options.asOf.getTime() - time >= this.#minAgeMs;
    if (!settled) this.timesTooYoung++;
    return settled;
  }

  /** Runs `judge` as with a minimum age of 0. */
  withNoMinAge<Result>(judge: () => Result): Result {
    const minAgeMs = this.#minAgeMs;
    this.#minAgeMs = 0;
    const result = judge();
    this.#minAgeMs = minAgeMs;
    return result;
  }

  /** Worked out on first use, because only the search for an orphaned disk's cause needs it. */
  get tagsInUse(): TagsInUse {
    if (!this.#tagsInUse) {
      const disks = this.chains.flatMap(({ volume, disk }) => (volume && disk) || []);
      this.#tagsInUse = {
        disksByVolumeName: Multimap.of(disks, (disk) => originOfDisk(disk).volumeName),
        clusters: new Set([
          ...this.clusterIndexes.map(({ name }) => name),
          ...disks.flatMap((disk) => originOfDisk(disk).clusters),
        ]),
      };
    }
    return this.#tagsInUse;
  }

  /** Worked out on first use, because only a leak that is not a cloud disk needs it. */
  get parentMounts(): ParentMounts {
    this.#parentMounts ??= new ParentMounts(this.chains);
    return this.#parentMounts;
  }

  /** Every chain on the same data as this one, itself included. */
  sameData(chain: Chain): readonly Chain[] {
    if (!isVolumeInCluster(chain)) {
      const sharers = this.#bySnapshot.get(chain.content?.snapshotIds[0]);
      return sharers.length > 0 ? sharers : [chain];
    }
    const sharers = this.#backings.surelySharing(chain.volume.backing, chain.clusterIndex);
    const aliases = this.#aliases.certainOf(chain);
    if (aliases.length > 0) return sharers.length > 1 ? unionOf(sharers)(aliases) : aliases;
    return sharers.length > 0 ? sharers : [chain];
  }

  /** The crowds of other chains that might be on the same data. */
  perhapsSameData(chain: Chain): (readonly Chain[])[] {
    if (!isVolumeInCluster(chain)) return [];
    const crowds = this.#backings.perhapsSharing(chain.volume.backing, chain.clusterIndex);
    const aliases = this.#aliases.possibleOf(chain).filter((alias) => !membersOf(this.sameData(chain)).has(alias));
    return aliases.length > 0 ? [...crowds, aliases] : crowds;
  }

  #joinCluster(clusterIndex: ClusterIndex): void {
    const joined = new Set<Claim>();
    for (const volume of clusterIndex.inventory.volumes) {
      const claim = boundClaim(clusterIndex, volume);
      const named = volume.backing.type === "disk" ? volume.backing : undefined;
      const disk = named && this.#disks.get(named.id);
      const chain = { clusterIndex, volume, claim, disk, pods: clusterIndex.podsByClaim.get(claim) };
      if (named && !disk) Object.assign(chain, this.#place(named, clusterIndex));
      this.chains.push(chain);
      this.#backings.add(volume.backing, clusterIndex, chain);
      if (claim) joined.add(claim);
    }
    for (const claim of clusterIndex.inventory.claims) {
      if (joined.has(claim)) continue;
      clusterIndex.unjoinedClaims.add(claim.volumeName, claim);
      this.chains.push({ clusterIndex, claim, pods: clusterIndex.podsByClaim.get(claim) });
    }
    for (const attachment of clusterIndex.inventory.attachments)
      if (!clusterIndex.volumes.has(attachment.volumeName ?? ""))
        this.chains.push({ clusterIndex, attachment, pods: [] });
  }

  /** For a volume whose handle is no disk's id: where its disk would be and, if only one fits a vague handle, that. */
  #place(named: Extract<Backing, { type: "disk" }>, clusterIndex: ClusterIndex): Partial<Chain> {
    const dialect = this.dialectOf(named.id);
    const zoneRegion = dialect.regionOfZone(named.zone);
    if (!isVague(named.id)) return { zoneRegion, area: dialect.areaIn(named.id) };
    // A handle that leaves out its project means that of the cluster's nodes.
    const area = dialect.areaIn(named.id) ?? (named.id.includes("/UNSPECIFIED/") ? clusterIndex.area : undefined);
    const candidates = this.#disksByPath
      .sharing(named, clusterIndex)
      .filter((it) => areaOf(it) === (area ?? areaOf(it)));
    const [disk, another] = candidates;
    const isOnly = disk && !another && !named.id.includes("/multi-zone/");
    return isOnly ? { disk, isGuess: area === undefined } : { zoneRegion, area, candidates };
  }

  #index({ inventory: cluster }: ClusterIndex): void {
    for (const { reading, name } of cluster.snapshotContents)
      this.unfinishedSnapshots.add(reading, `VolumeSnapshotContent ${name}`);
    for (const object of cluster.customObjects ?? [])
      if (isArgoApplication(object)) this.applications.add(object.name, object);
  }

  #joinDisks(): void {
    for (const disk of this.#disks.values())
      if (this.#backings.onDisk(disk.id).length === 0) this.chains.push({ disk, pods: [] });
  }

  #joinSnapshots({ cloud }: Inventory): void {
    const snapshots = new Map(cloud?.snapshots.map((read) => [read.id, cloudSnapshot(read, this.dialectOf(read.id))]));
    for (const snapshot of snapshots.values())
      if (snapshot.status === "in-progress" && !snapshot.dialect.snapshotOrigin(snapshot).isSafetySnapshot)
        this.unfinishedSnapshots.add(snapshot.diskId, `Snapshot ${snapshot.id}`);
    const namedVaguely = new Set<string>();
    for (const clusterIndex of this.clusterIndexes) {
      const volumeSnapshots = new Map(clusterIndex.inventory.volumeSnapshots?.map((object) => [path(object), object]));
      for (const content of clusterIndex.inventory.snapshotContents) {
        const { snapshotRef: ref, snapshotIds } = content;
        const namesake = ref && volumeSnapshots.get(path(ref));
        const volumeSnapshot = !ref?.uid || ref.uid === namesake?.uid ? namesake : undefined;
        const [id = ""] = snapshotIds;
        const chain = {
          clusterIndex,
          area: this.dialectOf(id).areaIn(id),
          content,
          volumeSnapshot,
          snapshot: snapshots.get(id),
          pods: [],
        };
        this.chains.push(chain);
        for (const id of new Set(snapshotIds)) this.#bySnapshot.add(id, chain);
        for (const vague of snapshotIds.filter(isVague)) namedVaguely.add(shortName(vague));
      }
    }
    for (const snapshot of snapshots.values())
      if (this.#bySnapshot.get(snapshot.id).length === 0 && !namedVaguely.has(shortName(snapshot.id)))
        this.chains.push({ snapshot, pods: [] });
  }

  #joinVanished(): void {
    const clusterIndexes = new Map(this.clusterIndexes.map((clusterIndex) => [clusterIndex.name, clusterIndex]));
    for (const vanished of this.memory?.volumes ?? []) {
      const clusterIndex = clusterIndexes.get(vanished.cluster);
      const stillNamed = this.#backings.isNamed(vanished.backing, clusterIndex ?? { name: vanished.cluster });
      if (!stillNamed) this.chains.push({ clusterIndex, vanished, pods: [] });
    }
  }
}

/** The claim that is bound to the volume. A newer claim that merely has the same name does not count. */
function boundClaim(clusterIndex: ClusterIndex, volume: Volume): Claim | undefined {
  const claim = clusterIndex.namesake(volume);
  if (claim?.volumeName !== volume.name) return undefined;
  const uid = volume.claimRef?.uid;
  return claim.phase === "Bound" || (uid && uid === claim.uid) ? claim : undefined;
}
