import type { Backing } from "../../model/inventory.ts";

// Parses the volume handles of shared file systems, such as Amazon EFS and Azure Files.

type Csi = Extract<Backing, { type: "csi" }>;

export const AZURE_FILE = "file.csi.azure.com";
export const SMB = "smb.csi.k8s.io";

const EFS_HANDLE = /^(?:\w+:)?((?:[\w-]+\.)?fs-[0-9a-f]+[\w.-]*)(?::([^:]*)(?::(fsap-\w+)?)?)?$/;
const EFS_HOST = /^(?:[\w-]+\.)?(fs-[0-9a-f]+)(?:\.efs|$)/;

/**
 * If an NFS server's host name is an Amazon EFS address, returns the id of the EFS file system. Otherwise returns the
 * host name unchanged.
 */
export const canonicalServer = (host: string): string => host.match(EFS_HOST)?.[1] ?? host;

export function parseFileSystemHandle(
  handle: string,
): { fileSystem: string; directory: string; accessPoint: string } | undefined {
  const [, fileSystem, directory = "", accessPoint = ""] = handle.trim().match(EFS_HANDLE) ?? [];
  return fileSystem ? { fileSystem, directory, accessPoint } : undefined;
}

/**
 * Parses the handle of an Azure Files PV. The CSI driver's handle is `group#account#share#…`. An in-tree PV names only
 * the share, and keeps the storage account in a Secret.
 */
export function parseShareHandle({
  driver,
  handle,
}: Csi): { group?: string; account?: string; share: string } | undefined {
  if (driver === "azureFile") return handle ? { share: handle } : undefined;
  const [group, account, share] = driver === AZURE_FILE ? handle.toLowerCase().split("#") : [];
  return share ? { group, account, share } : undefined;
}
