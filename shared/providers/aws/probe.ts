import { DescribeSnapshotsCommand, DescribeVolumesCommand, EC2Client } from "@aws-sdk/client-ec2";
import { KEEP } from "../../audit/knowledge/marks.ts";
import { EbsDisks, liveDisk } from "./disks.ts";
import { fromTags } from "./ebs.ts";
import { type AwsSession, clientConfig, whyAwsFailed } from "./session.ts";

/**
 * Checks the credentials' EC2 permissions, using dry runs for writes. Returns a description of what is allowed, or
 * throws an error that names the missing permission.
 */
export async function probeEc2(region: string, session: AwsSession, withWrites: boolean): Promise<string> {
  const ec2 = new EC2Client(clientConfig(region, session));
  const needs =
    (permission: string) =>
    (error: unknown): never => {
      throw new Error(whyAwsFailed(error, permission), { cause: error });
    };
  const { Volumes = [] } = await ec2
    .send(new DescribeVolumesCommand({ MaxResults: 100 }))
    .catch(needs("ec2:DescribeVolumes"));
  await ec2
    .send(new DescribeSnapshotsCommand({ OwnerIds: ["self"], MaxResults: 5 }))
    .catch(needs("ec2:DescribeSnapshots"));
  const volume = Volumes.find(({ Tags, State }) => State === "available" && !(KEEP in fromTags(Tags)));
  if (!withWrites || !volume) return "may list disks and snapshots";

  const disks = new EbsDisks(region, session);
  const disk = liveDisk(volume, region);
  await disks.takeSnapshot(disk, { action: "doctor" }, { dryRun: true });
  await disks.markKept(disk.id, "doctor", { dryRun: true });
  return `may list disks and snapshots and, in a dry run on ${disk.id}, take a snapshot and add a tag`;
}
