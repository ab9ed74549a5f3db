import type { Backing } from "./inventory.ts";
import { regionOfGoogleZone } from "./placement.ts";

/** Storage in one normal form, however it was named. Two names can reach the same data only if `store` is equal. */
export interface Identity {
  store: string;
  /** Folders within the store. Empty for all of it. */
  path: readonly string[];
  /** What tells apart stores of one name, such as a project or a zone. An absent one could be any. */
  place?: readonly (string | undefined)[];
  /** A file server's name or address, or an EFS file system's id. */
  server?: string;
}

type Csi = Extract<Backing, { type: "csi" }>;

export const AZURE_FILE = "file.csi.azure.com";
export const SMB = "smb.csi.k8s.io";

const GOOGLE_DISK = /(?:^|\/)projects\/([^/]+)\/(?:zones|regions)\/([^/]+)\/disks\/([^/]+)\/?$/i;
const EFS_HANDLE = /^(?:\w+:)?((?:[\w-]+\.)?fs-[0-9a-f]+[\w.-]*)(?::([^:]*)(?::(fsap-\w+)?)?)?$/;
const EFS_HOST = /^(?:[\w-]+\.)?(fs-[0-9a-f]+)(?:\.efs|$)/;

/** The CSI drivers that took over in-tree volumes and kept their ids. */
const MIGRATED_TO: Record<string, string> = {
  cinder: "cinder.csi.openstack.org",
  portworxVolume: "pxd.portworx.com",
};

/** A placeholder that begins the path of data behind an EFS access point, whose real folder only EFS knows. */
const ACCESS_POINT = "\0access point";

/** A placeholder that ends a path whose last part is known only when a pod runs. It matches any folder there. */
export const ANY_FOLDER = "\0any folder";

/** Whether a handle names a device on whichever node mounts it. Two volumes with such a handle do not share data. */
export const isNodeLocal = (handle: string): boolean => /^local-\w+:\/\//.test(handle);

/** Whether an id is a path, as Google's and Azure's are. Such an id has several spellings, and can be used again. */
export const isResourcePath = (id: string | null | undefined): id is string =>
  /^(projects|\/subscriptions)\//.test(id ?? "");

/** Whether a Google disk's id leaves open which project or zone it is in. A project's number could be any project. */
export const isVague = (id: string): boolean =>
  /^projects\/(UNSPECIFIED|\d+)\/|\/(UNSPECIFIED|multi-zone)\/disks\//.test(id);

/** Whether both name one disk, or one of them is vague enough that they may. */
export function maybeSameDisk(a: Backing, b: Backing): boolean {
  if (a.type !== "disk" || b.type !== "disk") return false;
  if (!isVague(a.id) && !isVague(b.id)) return a.id === b.id;
  const [first, second] = [identityOf(a), identityOf(b)];
  if (!first || first.store !== second?.store) return false;
  return !first.place?.some((part, at) => part && second.place?.[at] && part !== second.place[at]);
}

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
  if (backing.type === "disk") return googleDisk(backing);
  if (backing.type !== "csi") return undefined;
  const { driver, handle } = backing;
  return (
    azureShare(backing) ??
    smbShare(backing) ??
    efs(handle) ?? { store: `${MIGRATED_TO[driver] ?? driver} ${handle}`, path: [] }
  );
}

function onServer(host: string, path: readonly string[]): Identity {
  const server = host.toLowerCase().replace(/^\[|[\].]$/g, "");
  return { store: "nfs", path, server: server.match(EFS_HOST)?.[1] ?? server };
}

function googleDisk({ id, zone }: { id: string; zone?: string }): Identity | undefined {
  const [, project, given, name] = id.match(GOOGLE_DISK) ?? [];
  if (!name) return undefined;
  const location = given === "UNSPECIFIED" ? zone : given;
  // A project given by number could be any project, and `a__b` is an in-tree volume's name for a regional disk's zones.
  // Neither is exact enough to tell two disks apart.
  const exact = (part: string | undefined): string | undefined =>
    part && !/^(UNSPECIFIED|multi-zone|\d+)$|__/.test(part) ? part : undefined;
  const region = regionOfGoogleZone(location);
  return {
    store: `google ${name.toLowerCase()}`,
    path: [],
    place: [exact(project), region, location === region ? undefined : exact(location)],
  };
}

/** The driver's handle is `group#account#share#…`. An in-tree volume's account is in a Secret. */
function azureShare({ driver, handle }: Csi): Identity | undefined {
  const [, account, share] = driver === "azureFile" ? ["", "", handle] : handle.toLowerCase().split("#");
  const isAzure = driver === "azureFile" || driver === AZURE_FILE;
  return isAzure && share ? { store: `azure share ${share}`, path: [], place: [account] } : undefined;
}

function smbShare({ driver, handle }: Csi): Identity | undefined {
  const [server, ...path] = driver === SMB && handle.startsWith("//") ? foldersOf(handle.toLowerCase()) : [];
  return server ? { store: "smb", server, path } : undefined;
}

function efs(handle: string): Identity | undefined {
  const [, fileSystem, directory = "", accessPoint] = handle.trim().match(EFS_HANDLE) ?? [];
  if (!fileSystem) return undefined;
  return onServer(fileSystem, [...(accessPoint ? [ACCESS_POINT, accessPoint] : []), ...foldersOf(directory)]);
}

export const isBehindAccessPoint = ({ path }: Identity): boolean => path[0] === ACCESS_POINT;

/**
 * The backing of a folder inside this storage. Undefined if the storage has no folders that another name could reach.
 */
export function within(backing: Backing, folder: string): Backing | undefined {
  if (backing.type === "nfs" || backing.type === "node-path") return { ...backing, path: `${backing.path}/${folder}` };
  if (backing.type !== "csi") return undefined;
  if (smbShare(backing)) return { ...backing, handle: `${backing.handle}/${folder}` };
  const [, fileSystem, directory = "", accessPoint = ""] = backing.handle.match(EFS_HANDLE) ?? [];
  return fileSystem ? { ...backing, handle: `${fileSystem}:${directory}/${folder}:${accessPoint}` } : undefined;
}
