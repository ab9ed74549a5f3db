import type { V1PersistentVolumeSpec } from "@kubernetes/client-node";
import { isNodeLocal } from "../../audit/join/identity.ts";
import { clip } from "../../util/text.ts";

// How Kubernetes objects name EBS volumes, machines and zones.

const DISK_ID = /^(?:aws:\/\/([^/]*)\/)?(vol-[0-9a-z]+)$/;

/** Returns the AWS region that a zone's name starts with, as for `us-east-1a` or the Local Zone `us-west-2-lax-1a`. */
export const regionOfZone = (zone: string | undefined): string | undefined =>
  zone?.match(/^[a-z]{2,4}(?:-[a-z]+){1,2}-\d+/)?.[0];

export function machineOf(providerId: string): { instanceId: string; region?: string } | undefined {
  const [, zone, instanceId] = providerId.match(/^aws:\/\/\/?([^/]*)\/(?:.*\/)?([^/]+)$/) ?? [];
  return instanceId ? { instanceId, region: regionOfZone(zone) } : undefined;
}

/** Parses an EBS volume id in any form that Kubernetes accepts: `vol-x`, `aws:///vol-x` or `aws://<zone>/vol-x`. */
export function parseDiskId(text: string | undefined): { id: string; zone?: string } | undefined {
  const [, zone, id] = text?.trim().match(DISK_ID) ?? [];
  return id ? { id, zone: zone || undefined } : undefined;
}

type Source = Pick<V1PersistentVolumeSpec, "awsElasticBlockStore" | "csi">;

/**
 * Returns the EBS disk that a volume source refers to. A source counts as EBS if it uses an EBS driver, or if its
 * handle looks like an EBS volume id. The test is broad on purpose, because failing to recognise a PV's disk is
 * dangerous in two ways. The disk would look orphaned. And pv-auditor, which snapshots only the disks that it
 * recognises, could delete the PV and its data without a snapshot.
 */
export function diskOf({ awsElasticBlockStore: inTree, csi }: Source): ReturnType<typeof parseDiskId> {
  const handle = String(inTree?.volumeID ?? csi?.volumeHandle ?? "").toLowerCase();
  if (!handle || isNodeLocal(handle)) return undefined;
  if (inTree || String(csi?.driver).startsWith("ebs.csi.")) return parseDiskId(handle) ?? { id: clip(handle, 200) };
  return /^vol-([0-9a-f]{8}|[0-9a-f]{17})$/.test(handle) ? { id: handle } : undefined;
}

export function withDisk(spec: V1PersistentVolumeSpec, id: string): V1PersistentVolumeSpec {
  const { csi, awsElasticBlockStore: inTree } = spec;
  // An in-tree PV's EBS volume id may begin with `aws://<zone>/`. That prefix is kept when the id is replaced.
  const withNewId = (volumeID: string): string => volumeID.slice(0, volumeID.lastIndexOf("/") + 1) + id;
  return {
    ...spec,
    csi: csi && { ...csi, volumeHandle: id },
    awsElasticBlockStore: inTree && { ...inTree, volumeID: withNewId(inTree.volumeID) },
  };
}
