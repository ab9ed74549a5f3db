import type { Backing } from "../../model/inventory.ts";
import { canonicalServer, parseFileSystemHandle, parseShareHandle, SMB } from "../knowledge/file-shares.ts";

/** Storage in one normal form, however it was named. Two names can reach the same data only if `store` is equal. */
export interface Identity {
  store: string;
  /** Folders within the store. Empty for all of it. */
  path: readonly string[];
  /**
   * What distinguishes two stores of the same name, such as a storage account. An empty string could be any account.
   */
  account?: string;
  /** A file server's name or address, or a cloud file system's id. */
  server?: string;
}

type Csi = Extract<Backing, { type: "csi" }>;

/** The CSI drivers that took over in-tree PVs and kept their ids. */
const MIGRATED_TO: Record<string, string> = {
  cinder: "cinder.csi.openstack.org",
  portworxVolume: "pxd.portworx.com",
};

/** A placeholder that begins the path of data behind an access point, whose real folder only its cloud knows. */
const ACCESS_POINT = "\0access point";

/** A placeholder that ends a path whose last part is known only when a pod runs. It matches any folder there. */
export const ANY_FOLDER = "\0any folder";

/** Whether a handle names a device on whichever node mounts it. Two PVs with such a handle do not share data. */
export const isNodeLocal = (handle: string): boolean => /^local-\w+:\/\//.test(handle);

export function foldersOf(directory: string): string[] {
  const folders: string[] = [];
  for (const folder of directory.split("/"))
    if (folder === "..") folders.pop();
    else if (folder && folder !== ".") folders.push(folder);
  return folders;
}

/** The identity of storage that any cluster may reach, and that has several spellings. Otherwise undefined. */
export function identityOf(backing: Backing): Identity | undefined {
  if (backing.type === "nfs") return onServer(backing.server, foldersOf(backing.path));
  if (backing.type !== "csi") return undefined;
  const { driver, handle } = backing;
  return (
    accountShare(backing) ??
    smbShare(backing) ??
    cloudFileSystem(handle) ?? { store: `${MIGRATED_TO[driver] ?? driver} ${handle}`, path: [] }
  );
}

function onServer(host: string, path: readonly string[]): Identity {
  const server = host.toLowerCase().replace(/^\[|[\].]$/g, "");
  return { store: "nfs", path, server: canonicalServer(server) };
}

function accountShare(backing: Csi): Identity | undefined {
  const { share, account = "" } = parseShareHandle(backing) ?? {};
  return share ? { store: `share ${share}`, path: [], account } : undefined;
}

function smbShare({ driver, handle }: Csi): Identity | undefined {
  const [server, ...path] = driver === SMB && handle.startsWith("//") ? foldersOf(handle.toLowerCase()) : [];
  return server ? { store: "smb", server, path } : undefined;
}

function cloudFileSystem(handle: string): Identity | undefined {
  const parsed = parseFileSystemHandle(handle);
  if (!parsed) return undefined;
  const { fileSystem, directory, accessPoint } = parsed;
  return onServer(fileSystem, [...(accessPoint ? [ACCESS_POINT, accessPoint] : []), ...foldersOf(directory)]);
}

export const isBehindAccessPoint = ({ path }: Identity): boolean => path[0] === ACCESS_POINT;

/**
 * The backing of a folder inside this storage. Undefined if the storage has no folders that another name could reach.
 */
export function descendInto(backing: Backing, folder: string): Backing | undefined {
  if (backing.type === "nfs" || backing.type === "node-path") return { ...backing, path: `${backing.path}/${folder}` };
  if (backing.type !== "csi") return undefined;
  if (smbShare(backing)) return { ...backing, handle: `${backing.handle}/${folder}` };
  const { fileSystem, directory, accessPoint } = parseFileSystemHandle(backing.handle) ?? {};
  return fileSystem ? { ...backing, handle: `${fileSystem}:${directory}/${folder}:${accessPoint}` } : undefined;
}
