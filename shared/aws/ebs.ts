import type { Snapshot as EbsSnapshot, Volume as EbsVolume, Tag } from "@aws-sdk/client-ec2";
import type { Disk, Labels, Snapshot } from "../audit/inventory.ts";
import { regionOfZone } from "../audit/placement.ts";

// The SDK and the AWS CLI use the same field names, so these serve live reads and files alike.

function required<Value>(value: Value | undefined | null, field: string): Value {
  if (value === undefined || value === null) throw new Error(`it has no ${field}`);
  return value;
}

function timeOf(value: Date | undefined, field: string): number {
  const time = new Date(required(value, field)).getTime();
  if (Number.isNaN(time)) throw new Error(`${field} is not a time`);
  return time;
}

function numberOf(value: unknown, field: string): number {
  const number = Number(required(value, field));
  if (!(number >= 0 && Number.isFinite(number))) throw new Error(`${field} is not a number`);
  return number;
}

export const fromTags = (tags: Tag[] | undefined): Labels =>
  Object.fromEntries(
    (tags ?? []).map(({ Key, Value }) => [String(required(Key, "Key in a tag")), String(Value ?? "")]),
  );

export const toTags = (labels: Labels): Tag[] => Object.entries(labels).map(([Key, Value]) => ({ Key, Value }));

export function toDisk(volume: EbsVolume, region?: string): Disk {
  const zone = String(required(volume.AvailabilityZone, "AvailabilityZone"));
  return {
    id: String(required(volume.VolumeId, "VolumeId")),
    region: region ?? required(regionOfZone(zone), "region in its AvailabilityZone"),
    zone,
    type: String(required(volume.VolumeType, "VolumeType")),
    sizeGiB: numberOf(volume.Size, "Size"),
    iops: volume.Iops ? numberOf(volume.Iops, "Iops") : undefined,
    throughput: volume.Throughput ? numberOf(volume.Throughput, "Throughput") : undefined,
    state: String(required(volume.State, "State")),
    createdAt: timeOf(volume.CreateTime, "CreateTime"),
    attachedTo: (volume.Attachments ?? [])
      .filter(({ State }) => State !== "detached")
      .map(({ InstanceId }) => InstanceId || null),
    managed: volume.Operator?.Managed === true,
    tags: fromTags(volume.Tags),
  };
}

export const toSnapshot = (snapshot: EbsSnapshot, region?: string): Snapshot => ({
  id: String(required(snapshot.SnapshotId, "SnapshotId")),
  region,
  diskId: snapshot.VolumeId,
  sizeGiB: numberOf(snapshot.VolumeSize, "VolumeSize"),
  state: String(required(snapshot.State, "State")),
  archived: snapshot.StorageTier === "archive",
  createdAt: timeOf(snapshot.StartTime, "StartTime"),
  tags: fromTags(snapshot.Tags),
});
