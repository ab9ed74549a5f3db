import { Backings } from "./backings.ts";
import type { Chain } from "./chain.ts";
import { Coverage } from "./coverage.ts";
import type { Claim, Disk, Inventory, Memory, Pod, Volume } from "./inventory.ts";
import { clusterTags, TAGS } from "./knowledge/tags.ts";
import { Multimap } from "./multimap.ts";
import { type AuditOptions, DEFAULT_MIN_AGE_MS } from "./options.ts";
import { Site } from "./site.ts";
import { path } from "./words.ts";

/** What the tags say, on the disks that some volume names. */
interface TagsInUse {
  disksByVolumeName: Multimap<Disk>;
  /** With the audited clusters' own names. */
  clusters: ReadonlySet<string>;
}

/** The inventory joined into chains, with the look-ups that cross clusters and cloud. */
export class Estate {
  readonly options: AuditOptions;
  readonly memory?: Memory;
  readonly sites: Site[];
  readonly chains: Chain[] = [];
  readonly coverage: Coverage;
  /** By disk id: what names it with no volume between, as `Kind namespace/name`. */
  readonly inlineNamers = new Multimap<string>();
  /** By disk id or volume handle: the snapshots still being taken of it. */
  readonly unfinishedSnapshots = new Multimap<string>();
  readonly podsByDisk = new Multimap<Pod>();
  readonly #disks = new Map<string, Disk>();
  readonly #backings = new Backings<Chain>();
  #tagsInUse?: TagsInUse;

  constructor(inventory: Inventory, options: AuditOptions) {
    this.options = options;
    this.memory = inventory.memory;
    this.sites = inventory.clusters.map((cluster) => new Site(cluster));
    for (const disk of inventory.cloud?.disks ?? [])
      if (disk.state !== "deleting" && disk.state !== "deleted") this.#disks.set(disk.id, disk);

    for (const site of this.sites) {
      this.#joinCluster(site);
      this.#indexDirectNamers(site);
    }
    this.#joinCloud(inventory);
    this.#joinVanished();
    this.coverage = new Coverage(inventory, this.chains, this.#disks, options.allClusters ?? false);
  }

  /** Whether something that began at `time` has had long enough to finish. */
  isSettled(time: number): boolean {
    return this.options.asOf.getTime() - time >= (this.options.minAgeMs ?? DEFAULT_MIN_AGE_MS);
  }

  /** Only an orphan's cause needs this, so it is worked out when first asked for. */
  get tagsInUse(): TagsInUse {
    if (!this.#tagsInUse) {
      const disks = this.chains.flatMap(({ volume, disk }) => (volume && disk) || []);
      this.#tagsInUse = {
        disksByVolumeName: Multimap.of(disks, ({ tags }) => tags[TAGS.volumeName]),
        clusters: new Set([...this.sites.map(({ name }) => name), ...disks.flatMap(({ tags }) => clusterTags(tags))]),
      };
    }
    return this.#tagsInUse;
  }

  /** Every chain on the same data as this one, itself included. */
  sharers(chain: Chain): readonly Chain[] {
    const { site, volume } = chain;
    const sharers = site && volume ? this.#backings.sharing(volume.backing, site.name) : [];
    return sharers.length > 0 ? sharers : [chain];
  }

  #joinCluster(site: Site): void {
    const joined = new Set<Claim>();
    for (const volume of site.cluster.volumes) {
      const claim = boundClaim(site, volume);
      const disk = volume.backing.type === "disk" ? this.#disks.get(volume.backing.id) : undefined;
      const chain = { site, volume, claim, disk, pods: site.podsByClaim.get(claim) };
      this.chains.push(chain);
      this.#backings.add(volume.backing, site.name, chain);
      if (claim) joined.add(claim);
    }
    for (const claim of site.cluster.claims) {
      if (joined.has(claim)) continue;
      site.unjoinedClaims.add(claim.volumeName, claim);
      this.chains.push({ site, claim, pods: site.podsByClaim.get(claim) });
    }
    for (const attachment of site.cluster.attachments)
      if (!site.volumes.has(attachment.volumeName ?? "")) this.chains.push({ site, attachment, pods: [] });
  }

  #indexDirectNamers({ cluster }: Site): void {
    for (const pod of cluster.pods) for (const id of pod.disks) this.podsByDisk.add(id, pod);
    for (const workload of cluster.workloads)
      for (const id of workload.disks) this.inlineNamers.add(id, `${workload.kind} ${path(workload)}`);
    for (const { diskId, name } of cluster.attachments) this.inlineNamers.add(diskId, `VolumeAttachment ${name}`);
    for (const { reading, name } of cluster.snapshotContents)
      this.unfinishedSnapshots.add(reading, `VolumeSnapshotContent ${name}`);
  }

  #joinCloud({ cloud, clusters }: Inventory): void {
    for (const disk of this.#disks.values())
      if (this.#backings.onDisk(disk.id).length === 0) this.chains.push({ disk, pods: [] });

    const named = new Set(clusters.flatMap((c) => c.snapshotContents.flatMap((content) => content.snapshotIds)));
    for (const snapshot of cloud?.snapshots ?? []) {
      if (snapshot.state === "pending") this.unfinishedSnapshots.add(snapshot.diskId, `Snapshot ${snapshot.id}`);
      if (!named.has(snapshot.id)) this.chains.push({ snapshot, pods: [] });
    }
  }

  #joinVanished(): void {
    const sites = new Map(this.sites.map((site) => [site.name, site]));
    for (const vanished of this.memory?.volumes ?? []) {
      const stillNamed = this.#backings.sharing(vanished.backing, vanished.cluster).length > 0;
      if (!stillNamed) this.chains.push({ site: sites.get(vanished.cluster), vanished, pods: [] });
    }
  }
}

/** A later claim of the same name is a stranger to the volume. */
function boundClaim(site: Site, volume: Volume): Claim | undefined {
  const claim = site.namesake(volume);
  if (claim?.volumeName !== volume.name) return undefined;
  const uid = volume.claimRef?.uid;
  return claim.phase === "Bound" || (uid && uid === claim.uid) ? claim : undefined;
}
