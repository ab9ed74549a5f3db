import type { V1PersistentVolumeSpec } from "@kubernetes/client-node";
import type { Backing, NodeRequirement } from "../audit/inventory.ts";
import { ZONE_KEYS } from "../audit/placement.ts";

const DISK_ID = /^(?:aws:\/\/([^/]*)\/)?(vol-[0-9a-z]+)$/;
const NODE_LOCAL = "local-ebs://";
const SELECTED_NODE = "local.path.provisioner/selected-node";

/** Reads `vol-x`, `aws:///vol-x` and `aws://<zone>/vol-x`. */
export function parseDiskId(text: string | undefined): { id: string; zone?: string } | undefined {
  const [, zone, id] = text?.trim().match(DISK_ID) ?? [];
  return id ? { id, zone: zone || undefined } : undefined;
}

type Source = Pick<V1PersistentVolumeSpec, "awsElasticBlockStore" | "csi">;

/**
 * Missing an EBS volume here would make its disk an orphan, and its own delete one with no snapshot. So any driver
 * counts if its handle is a disk id, and any handle counts if its driver is EBS's.
 */
export function diskOf({ awsElasticBlockStore: inTree, csi }: Source = {}): ReturnType<typeof parseDiskId> {
  const handle = (inTree?.volumeID ?? csi?.volumeHandle)?.toLowerCase();
  if (!handle || handle.startsWith(NODE_LOCAL)) return undefined;
  if (inTree || csi?.driver.startsWith("ebs.csi.")) return parseDiskId(handle) ?? { id: handle };
  return /^vol-([0-9a-f]{8}|[0-9a-f]{17})$/.test(handle) ? { id: handle } : undefined;
}

export function backingOf(
  spec: V1PersistentVolumeSpec,
  affinity: readonly (readonly NodeRequirement[])[],
  marks: Record<string, string>,
): Backing {
  const pinnedTo = (keys: readonly string[]): string | undefined =>
    affinity.flat().find(({ key, operator }) => operator === "In" && keys.includes(key))?.values?.[0] ??
    keys.map((key) => marks[key]).find(Boolean);

  const disk = diskOf(spec);
  if (disk) return { type: "disk", id: disk.id, zone: disk.zone ?? pinnedTo(ZONE_KEYS) };
  const directory = spec.hostPath ?? spec.local;
  if (directory)
    return {
      type: "node-path",
      node: pinnedTo(["kubernetes.io/hostname", "metadata.name", SELECTED_NODE]),
      path: directory.path,
    };
  if (spec.nfs) return { type: "nfs", server: spec.nfs.server, path: spec.nfs.path };
  if (!spec.csi) return inTree(spec);
  const { driver, volumeHandle, volumeAttributes: nfs } = spec.csi;
  if (driver === "nfs.csi.k8s.io" && nfs?.server && nfs.share)
    return { type: "nfs", server: nfs.server, path: [nfs.share, nfs.subdir ?? nfs.subDir].filter(Boolean).join("/") };
  // Such a handle names a device on whichever node mounts it, so equal handles are not shared data.
  return volumeHandle.startsWith(NODE_LOCAL) ? { type: "other" } : { type: "csi", driver, handle: volumeHandle };
}

/** The fields by which each older kind of volume names its data. */
const IDENTIFYING = {
  gcePersistentDisk: ["pdName"],
  azureDisk: ["diskURI"],
  azureFile: ["shareName"],
  cinder: ["volumeID"],
  vsphereVolume: ["volumePath"],
  portworxVolume: ["volumeID"],
  rbd: ["pool", "image"],
  cephfs: ["path"],
  glusterfs: ["path"],
  iscsi: ["iqn", "lun"],
  fc: ["targetWWNs", "wwids", "lun"],
} as const;

function inTree(spec: V1PersistentVolumeSpec): Backing {
  for (const [driver, fields] of Object.entries(IDENTIFYING)) {
    const source = spec[driver as keyof typeof IDENTIFYING] as Record<string, unknown> | undefined;
    if (source) return { type: "csi", driver, handle: fields.flatMap((field) => source[field] ?? []).join("/") };
  }
  return { type: "other" };
}
