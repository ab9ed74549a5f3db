import { isDeepStrictEqual } from "node:util";
import {
  CreateSnapshotCommand,
  CreateTagsCommand,
  CreateVolumeCommand,
  DeleteSnapshotCommand,
  DeleteTagsCommand,
  DeleteVolumeCommand,
  DescribeSnapshotsCommand,
  DescribeVolumesCommand,
  type Volume as EbsVolume,
  EC2Client,
} from "@aws-sdk/client-ec2";
import { DescribeKeyCommand, type KeyMetadata, KMSClient } from "@aws-sdk/client-kms";
import { KEEP, KEEP_NOTE } from "../../audit/knowledge/marks.ts";
import { type CloudSnapshot, cloudDisk, cloudSnapshot, type SafetyNote } from "../../model/cloud-rules.ts";
import type { Labels } from "../../model/inventory.ts";
import type { WriteOptions } from "../../model/writes.ts";
import { BusyError, RefusedError } from "../../util/errors.ts";
import type { DiskRecipe, Disks, DrillNames, DrillPlace, LiveDisk } from "../provider.ts";
import { type EbsRecipe, recipeOf, toDisk, toSnapshot, toTags } from "./ebs.ts";
import { AWS_RULES } from "./rules.ts";
import { type AwsSession, clientConfig, isDenied, isNamed, whyAwsFailed } from "./session.ts";
import { ACTION_TAG, DISK_TAG, DRILL_TAG, driverTags, TRIAL_TAG, VOLUME_TAGS } from "./tags.ts";

const TAG_VALUE_LIMIT = 256;
const MOST_TAGS = 50;

const TRY_LATER = [
  "RequestLimitExceeded",
  "Throttling",
  "ThrottlingException",
  "SnapshotCreationPerVolumeRateExceeded",
  "ConcurrentSnapshotLimitExceeded",
];

export function liveDisk(volume: EbsVolume, region: string): LiveDisk & { recipe: EbsRecipe } {
  const disk = toDisk(volume, region);
  return { ...cloudDisk(disk, AWS_RULES), recipe: recipeOf(volume, disk) };
}

/**
 * Builds the tags for a safety snapshot, which record enough to restore the disk by hand. The disk's own tags are not
 * copied, so that no other tool mistakes the snapshot for one that it manages.
 */
function safetyTags(disk: LiveDisk, note: SafetyNote): Labels {
  const recipe = disk.recipe as EbsRecipe;
  const tags = {
    ...Object.fromEntries(Object.entries(note).map(([field, value]) => [`pv-auditor/${field}`, value])),
    "pv-auditor/format": "1",
    [DISK_TAG]: disk.id,
    "pv-auditor/zone": recipe.AvailabilityZone,
    "pv-auditor/type": recipe.VolumeType,
    "pv-auditor/iops": recipe.Iops,
    "pv-auditor/throughput": recipe.Throughput,
  };
  return Object.fromEntries(
    Object.entries(tags).flatMap(([key, value]) => (value ? [[key, String(value).slice(0, TAG_VALUE_LIMIT)]] : [])),
  );
}

export class EbsDisks implements Disks {
  readonly #region: string;
  readonly #session: AwsSession;
  readonly #ec2: EC2Client;
  /** A client that never retries. CreateSnapshot has no idempotency token, so a retry could make two snapshots. */
  readonly #ec2Once: EC2Client;

  constructor(region: string, session: AwsSession) {
    this.#region = region;
    this.#session = session;
    this.#ec2 = new EC2Client(clientConfig(region, session));
    this.#ec2Once = new EC2Client({ ...clientConfig(region, session), maxAttempts: 1 });
  }

  async disk(id: string): Promise<LiveDisk | undefined> {
    const found = await this.#call(
      "ec2:DescribeVolumes",
      this.#ec2.send(new DescribeVolumesCommand({ VolumeIds: [id] })),
      "InvalidVolume.NotFound",
    );
    const volume = found?.Volumes?.find(({ VolumeId, State }) => VolumeId === id && State !== "deleted");
    return volume && liveDisk(volume, this.#region);
  }

  async restoredDisks(snapshotId: string, recipe: DiskRecipe): Promise<LiveDisk[]> {
    return (await this.#volumesWith("snapshot-id", snapshotId))
      .filter(({ SnapshotId }) => SnapshotId === snapshotId)
      .map((volume) => liveDisk(volume, this.#region))
      .filter((disk) => isDeepStrictEqual(disk.recipe.tags, (recipe as EbsRecipe).tags));
  }

  async madeByDrill(drillId: string): Promise<{ disks: LiveDisk[]; snapshots: CloudSnapshot[] }> {
    const [volumes, snapshots] = await Promise.all([
      this.#volumesWith(`tag:${DRILL_TAG}`, drillId),
      this.#snapshotsTagged(ACTION_TAG, drillId),
    ]);
    const disks = volumes.map((volume) => liveDisk(volume, this.#region));
    return { disks: disks.filter(({ tags, state }) => tags[DRILL_TAG] === drillId && state !== "deleted"), snapshots };
  }

  async #volumesWith(Name: string, value: string): Promise<EbsVolume[]> {
    const command = new DescribeVolumesCommand({ Filters: [{ Name, Values: [value] }] });
    return (await this.#call("ec2:DescribeVolumes", this.#ec2.send(command)))?.Volumes ?? [];
  }

  async snapshot(id: string): Promise<CloudSnapshot | undefined> {
    const command = new DescribeSnapshotsCommand({ SnapshotIds: [id] });
    const found = await this.#call("ec2:DescribeSnapshots", this.#ec2.send(command), "InvalidSnapshot.NotFound");
    const snapshot = found?.Snapshots?.find(({ SnapshotId }) => SnapshotId === id);
    return snapshot && cloudSnapshot(toSnapshot(snapshot, this.#region), AWS_RULES);
  }

  async safetySnapshots(diskId: string, actionId?: string): Promise<CloudSnapshot[]> {
    const tagged = await this.#snapshotsTagged(actionId ? ACTION_TAG : DISK_TAG, actionId ?? diskId);
    return tagged.filter((snapshot) => snapshot.diskId === diskId);
  }

  async #snapshotsTagged(key: string, value: string): Promise<CloudSnapshot[]> {
    const command = new DescribeSnapshotsCommand({
      OwnerIds: ["self"],
      Filters: [{ Name: `tag:${key}`, Values: [value] }],
    });
    const found = await this.#call("ec2:DescribeSnapshots", this.#ec2.send(command));
    return (found?.Snapshots ?? [])
      .map((snapshot) => cloudSnapshot(toSnapshot(snapshot, this.#region), AWS_RULES))
      .filter((snapshot) => snapshot.tags[key] === value);
  }

  async keyProblem({ recipe }: LiveDisk): Promise<string | undefined> {
    const { KmsKeyId } = recipe as EbsRecipe;
    const state = KmsKeyId ? ((await this.#key(KmsKeyId))?.KeyState ?? "gone") : "Enabled";
    return state === "Enabled" ? undefined : state;
  }

  async hasCustomerKey(recipe: DiskRecipe): Promise<boolean> {
    const { KmsKeyId } = recipe as EbsRecipe;
    return KmsKeyId ? (await this.#key(KmsKeyId))?.KeyManager !== "AWS" : false;
  }

  async #key(keyId: string): Promise<KeyMetadata | undefined> {
    const kms = new KMSClient(clientConfig(this.#region, this.#session));
    const found = await this.#call(
      "kms:DescribeKey",
      kms.send(new DescribeKeyCommand({ KeyId: keyId })),
      "NotFoundException",
    );
    return found?.KeyMetadata;
  }

  async takeSnapshot(disk: LiveDisk, note: SafetyNote, { dryRun }: WriteOptions = {}): Promise<string | undefined> {
    const command = new CreateSnapshotCommand({
      VolumeId: disk.id,
      Description: `Taken by pv-auditor before deleting ${disk.id}`,
      TagSpecifications: [{ ResourceType: "snapshot", Tags: toTags(safetyTags(disk, note)) }],
      DryRun: dryRun,
    });
    return (await this.#call("ec2:CreateSnapshot", this.#ec2Once.send(command), "DryRunOperation"))?.SnapshotId;
  }

  async createDisk(
    recipe: DiskRecipe,
    snapshotId: string | undefined,
    token: string,
    { dryRun }: WriteOptions = {},
  ): Promise<string | undefined> {
    const { tags, MultiAvailabilityZoneConfiguration: multiZone, ...settings } = recipe as EbsRecipe;
    const command = new CreateVolumeCommand({
      ...settings,
      // DescribeVolumes returns both the name and the id of a standby zone, but CreateVolume accepts only one of them.
      MultiAvailabilityZoneConfiguration: multiZone && {
        ConfigurationType: multiZone.ConfigurationType,
        StandbyAvailabilityZones: multiZone.StandbyAvailabilityZones?.map(({ AvailabilityZone, AvailabilityZoneId }) =>
          AvailabilityZone ? { AvailabilityZone } : { AvailabilityZoneId },
        ),
      },
      SnapshotId: snapshotId,
      ClientToken: token,
      TagSpecifications: Object.keys(tags).length > 0 ? [{ ResourceType: "volume", Tags: toTags(tags) }] : undefined,
      DryRun: dryRun,
    });
    return (await this.#call("ec2:CreateVolume", this.#ec2.send(command), "DryRunOperation"))?.VolumeId;
  }

  /**
   * Tests a snapshot by restoring it to a temporary disk. That disk gets the original disk's tags, because the
   * account's policies may require them. The tags also let an audit find the temporary disk if it is left behind.
   */
  async createTrialDisk(recipe: DiskRecipe, snapshotId: string, actionId: string): Promise<string> {
    const own = Object.entries((recipe as EbsRecipe).tags).sort(
      ([a], [b]) => Number(VOLUME_TAGS.includes(b)) - Number(VOLUME_TAGS.includes(a)),
    );
    const tags = { ...Object.fromEntries(own.slice(0, MOST_TAGS - 1)), [TRIAL_TAG]: actionId };
    return (await this.createDisk({ ...recipe, tags }, snapshotId, `${actionId}-trial`)) ?? "";
  }

  async createDrillDisk({ id, volume, namespace, claim }: DrillNames, place: DrillPlace): Promise<string> {
    const recipe: EbsRecipe = {
      AvailabilityZone: place.zone,
      VolumeType: "gp3",
      Size: 1,
      Encrypted: true,
      KmsKeyId: place.key,
      tags: { ...driverTags(volume, namespace, claim), [DRILL_TAG]: id },
    };
    return (await this.createDisk(recipe, undefined, id)) ?? "";
  }

  async deleteDisk(id: string, { dryRun }: WriteOptions = {}): Promise<void> {
    // The SDK must not retry DeleteVolume by itself. AWS takes no precondition on that call, so before every attempt,
    // pv-auditor has to check that the disk is still safe to delete.
    const sent = this.#ec2Once.send(new DeleteVolumeCommand({ VolumeId: id, DryRun: dryRun }));
    await this.#call("ec2:DeleteVolume", sent, "DryRunOperation", "InvalidVolume.NotFound");
  }

  async deleteSnapshot(id: string): Promise<void> {
    await this.#call(
      "ec2:DeleteSnapshot",
      this.#ec2.send(new DeleteSnapshotCommand({ SnapshotId: id })),
      "InvalidSnapshot.NotFound",
    );
  }

  async markKept(id: string, note?: string, { dryRun }: WriteOptions = {}): Promise<void> {
    const Tags = toTags({ [KEEP]: "true", ...(note && { [KEEP_NOTE]: note }) });
    const command = new CreateTagsCommand({ Resources: [id], Tags, DryRun: dryRun });
    await this.#call("ec2:CreateTags", this.#ec2.send(command), "DryRunOperation");
  }

  async unmark(id: string, { dryRun }: WriteOptions = {}): Promise<void> {
    const command = new DeleteTagsCommand({
      Resources: [id],
      Tags: [{ Key: KEEP }, { Key: KEEP_NOTE }],
      DryRun: dryRun,
    });
    await this.#call("ec2:DeleteTags", this.#ec2.send(command), "DryRunOperation");
  }

  /**
   * Awaits an AWS call and converts its errors. An error named in `expected` gives undefined. Throttling throws a
   * BusyError, and a rejected request throws a RefusedError. Any other failure throws a plain Error, because the call
   * may have taken effect.
   */
  async #call<Result>(permission: string, sent: Promise<Result>, ...expected: string[]): Promise<Result | undefined> {
    try {
      return await sent;
    } catch (error) {
      if (isNamed(error, ...expected)) return undefined;
      const message = `${permission}: ${whyAwsFailed(error, permission)}`;
      if (isNamed(error, ...TRY_LATER)) throw new BusyError(message, { cause: error });
      const status = (error as { $metadata?: { httpStatusCode?: number } }).$metadata?.httpStatusCode ?? 0;
      throw isDenied(error) || (status >= 400 && status < 500)
        ? new RefusedError(message, { cause: error })
        : new Error(message, { cause: error });
    }
  }
}
