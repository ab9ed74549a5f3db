import { randomBytes } from "node:crypto";
import type { Snapshot, Tag, Volume, VolumeType } from "@aws-sdk/client-ec2";
import { Contents } from "./contents.ts";
import { AwsError, numbered, type Params, tagsIn, valuesOf } from "./query.ts";

const MOST_TAGS = 50;

const newId = (prefix: string): string => `${prefix}-0${randomBytes(8).toString("hex")}`;

const tagSet = (tags: Tag[] = []): object[] => tags.map(({ Key, Value }) => ({ key: Key, value: Value }));

const volumeXml = (it: Volume): object => ({
  volumeId: it.VolumeId,
  size: it.Size,
  snapshotId: it.SnapshotId,
  availabilityZone: it.AvailabilityZone,
  status: it.State,
  createTime: it.CreateTime,
  attachmentSet: it.Attachments?.map(({ InstanceId, State }) => ({ instanceId: InstanceId, status: State })),
  tagSet: tagSet(it.Tags),
  volumeType: it.VolumeType,
  iops: it.Iops,
  throughput: it.Throughput,
  encrypted: it.Encrypted,
  kmsKeyId: it.KmsKeyId,
  multiAttachEnabled: it.MultiAttachEnabled,
  multiAvailabilityZoneConfiguration: it.MultiAvailabilityZoneConfiguration && {
    configurationType: it.MultiAvailabilityZoneConfiguration.ConfigurationType,
    standbyAvailabilityZoneSet: it.MultiAvailabilityZoneConfiguration.StandbyAvailabilityZones?.map((zone) => ({
      availabilityZone: zone.AvailabilityZone,
      availabilityZoneId: zone.AvailabilityZoneId,
    })),
  },
});

const snapshotXml = (it: Snapshot): object => ({
  snapshotId: it.SnapshotId,
  volumeId: it.VolumeId,
  status: it.State,
  startTime: it.StartTime,
  volumeSize: it.VolumeSize,
  tagSet: tagSet(it.Tags),
});

/**
 * A fake of one region's EBS API. It has features that the moto emulator lacks: pagination, idempotency tokens, and
 * snapshots that take time to complete.
 */
export class Ec2 {
  readonly volumes = new Map<string, Volume>();
  readonly snapshots = new Map<string, Snapshot>();
  readonly contents = new Contents();
  /**
   * The KMS keys whose policies deny the caller. EC2 accepts a request to create a disk with such a key, but the disk
   * then disappears.
   */
  readonly refusingKeys = new Set<string>();
  snapshotMs = 0;
  pageSize = Number.POSITIVE_INFINITY;
  /** A callback that receives a description whenever a fake EBS disk is created, snapshotted or deleted. */
  onChange?: (change: string) => void;
  readonly #byToken = new Map<string, Volume>();
  readonly #completesAt = new Map<Snapshot, number>();

  /** An alias of `volumes`, because the fake Google Cloud and Azure servers call the same map `disks`. */
  get disks(): Map<string, Volume> {
    return this.volumes;
  }

  hasCompleteSnapshot(diskId: string): boolean {
    return [...this.snapshots.values()].some(({ VolumeId, State }) => VolumeId === diskId && State === "completed");
  }

  clear(): void {
    for (const collection of [this.volumes, this.snapshots, this.contents]) collection.clear();
    this.snapshotMs = 0;
  }

  load({ disks, snapshots = [] }: { disks: readonly Volume[]; snapshots?: readonly Snapshot[] }): void {
    for (const disk of disks) this.volumes.set(disk.VolumeId ?? "", structuredClone(disk));
    for (const snapshot of snapshots) this.snapshots.set(snapshot.SnapshotId ?? "", structuredClone(snapshot));
  }

  answer(action: string, params: Params): object {
    if (params.DryRun === "true")
      throw new AwsError("DryRunOperation", "Request would have succeeded, but DryRun flag is set.", 412);
    for (const [snapshot, at] of this.#completesAt) {
      if (at > Date.now()) continue;
      if (snapshot.State === "pending") snapshot.State = "completed";
      this.#completesAt.delete(snapshot);
    }
    switch (action) {
      case "DescribeVolumes":
        return this.#page("volumeSet", this.#select(this.volumes, "Volume", params), params, volumeXml);
      case "DescribeSnapshots":
        return this.#page("snapshotSet", this.#select(this.snapshots, "Snapshot", params), params, snapshotXml);
      case "CreateSnapshot":
        return snapshotXml(this.#createSnapshot(params));
      case "CreateVolume":
        return volumeXml(this.#createVolume(params));
      case "DeleteVolume":
        if (found(this.volumes, "Volume", params.VolumeId).State !== "available") throw new AwsError("VolumeInUse");
        this.onChange?.(`disk ${params.VolumeId} deleted`);
        return { return: this.volumes.delete(params.VolumeId ?? "") };
      case "DeleteSnapshot":
        found(this.snapshots, "Snapshot", params.SnapshotId);
        return { return: this.snapshots.delete(params.SnapshotId ?? "") };
      case "CreateTags":
      case "DeleteTags":
        for (const id of valuesOf(params, "ResourceId")) {
          const tagged = this.snapshots.get(id) ?? found(this.volumes, "Volume", id);
          const given = tagsIn(params);
          const others = (tagged.Tags ?? []).filter(({ Key }) => !given.some((tag) => tag.Key === Key));
          const tags = action === "CreateTags" ? [...others, ...given] : others;
          if (tags.length > MOST_TAGS) throw new AwsError("TagLimitExceeded");
          tagged.Tags = tags;
        }
        return { return: true };
      default:
        throw new AwsError("InvalidAction", action);
    }
  }

  #select<Item extends Volume | Snapshot>(items: Map<string, Item>, noun: string, params: Params): Item[] {
    const ids = valuesOf(params, `${noun}Id`);
    const filters = numbered(params, "Filter").map((filter) => ({
      name: params[`${filter}.Name`],
      values: valuesOf(params, `${filter}.Value`),
    }));
    return (ids.length > 0 ? ids.map((id) => found(items, noun, id)) : [...items.values()]).filter((item) =>
      filters.every(({ name, values }) =>
        values.includes(
          (name === "snapshot-id" ? item.SnapshotId : item.Tags?.find(({ Key }) => `tag:${Key}` === name)?.Value) ?? "",
        ),
      ),
    );
  }

  #page<Item>(set: string, items: Item[], params: Params, toXml: (item: Item) => object): object {
    const from = Number(params.NextToken ?? 0);
    const to = params.MaxResults ? from + Math.min(Number(params.MaxResults), this.pageSize) : items.length;
    return { [set]: items.slice(from, to).map(toXml), nextToken: to < items.length ? to : undefined };
  }

  #createSnapshot(params: Params): Snapshot {
    const { VolumeId, Size } = found(this.volumes, "Volume", params.VolumeId);
    const SnapshotId = newId("snap");
    const snapshot: Snapshot = {
      SnapshotId,
      VolumeId,
      VolumeSize: Size,
      State: "pending",
      StartTime: new Date(Date.now()),
      Tags: tagsIn(params),
    };
    this.snapshots.set(SnapshotId, snapshot);
    this.contents.copy(VolumeId ?? "", SnapshotId);
    this.#completesAt.set(snapshot, Date.now() + this.snapshotMs);
    this.onChange?.(`snapshot ${SnapshotId} of disk ${VolumeId} started`);
    return snapshot;
  }

  #createVolume(params: Params): Volume {
    const { ClientToken = newId("token"), SnapshotId, AvailabilityZone, KmsKeyId, VolumeType = "gp2" } = params;
    const earlier = this.#byToken.get(ClientToken);
    if (earlier) return earlier;
    if (SnapshotId && found(this.snapshots, "Snapshot", SnapshotId).State !== "completed")
      throw new AwsError("IncorrectState");
    if (params.Iops && !/^(gp3|io)/.test(VolumeType))
      throw new AwsError("InvalidParameterCombination", `iops is not supported for ${VolumeType}`);
    const standby = "MultiAvailabilityZoneConfiguration.StandbyAvailabilityZone.1.AvailabilityZone";
    if (params[standby] && params[`${standby}Id`])
      throw new AwsError("InvalidParameterCombination", "give a standby zone's name or its id, but not both");
    const VolumeId = newId("vol");
    const volume: Volume = {
      VolumeId,
      SnapshotId,
      AvailabilityZone,
      KmsKeyId,
      VolumeType: VolumeType as VolumeType,
      Size: Number(params.Size),
      Iops: Number(params.Iops) || undefined,
      Throughput: Number(params.Throughput) || undefined,
      Encrypted: params.Encrypted === "true",
      MultiAvailabilityZoneConfiguration: params[standby]
        ? { ConfigurationType: "multi-az-1", StandbyAvailabilityZones: [{ AvailabilityZone: params[standby] }] }
        : undefined,
      State: "available",
      CreateTime: new Date(Date.now()),
      Attachments: [],
      Tags: tagsIn(params),
    };
    this.#byToken.set(ClientToken, volume);
    if (this.refusingKeys.has(KmsKeyId ?? "")) return Object.assign(volume, { State: "creating" });
    this.volumes.set(VolumeId, volume);
    if (SnapshotId) this.contents.copy(SnapshotId, VolumeId);
    this.onChange?.(`disk ${VolumeId} made${SnapshotId ? ` from snapshot ${SnapshotId}` : ""}`);
    return volume;
  }
}

function found<Item>(items: Map<string, Item>, noun: string, id = ""): Item {
  const item = items.get(id);
  if (!item) throw new AwsError(`Invalid${noun}.NotFound`, `The ${noun.toLowerCase()} '${id}' does not exist.`);
  return item;
}
