// Classifies a PV's volume attributes by their names. Each storage driver chooses its own attribute names, so the names
// are matched by pattern.

/** Attributes that say which pool, server or file system holds a PV's data. Many PVs have the same values. */
export const PLACE_ATTRIBUTES =
  /(pool|cluster|^fs|^filesystem|server|monitor|portal|endpoint|host|node|zone|region|group|^vg|backend|array)s?[-_]?(name|id|uuid|ip|address)?$/i;

/**
 * Matches the volume attributes that are only settings for creating or mounting a PV. It is safe for this pattern to be
 * incomplete. At worst, the audit mistakes an unmatched setting for an identifier, and thinks that two PVs with the
 * same value share storage.
 */
export const SETTING_ATTRIBUTES =
  /^(csi\.)?storage\.(k8s|kubernetes)\.io\/|secret|(type|size|capacity|iops|throughput|replicas|protocol|options|features|format|mounter|policy|timeout|namespace)$/i;

/**
 * The volume attributes that give the folder that a PV mounts. If a PV has several, its driver uses the one that comes
 * first in this list.
 */
export const FOLDER_ATTRIBUTES = ["rootpath", "subvolumepath", "subpath", "subdir", "path", "directory", "folder"];

/**
 * Matches the volume attributes that identify a PV's storage by a name, such as an image or a bucket, instead of by a
 * folder.
 */
export const NAME_ATTRIBUTES = /^(image|(sub)?volume|dataset|bucket|share|internal)_?(name|id)?$/i;

/**
 * Matches the storage systems that several drivers can reach. For example, Rook's driver, Ceph's own CSI driver and the
 * in-tree plugin all reach Ceph RBD.
 */
export const STORAGE_SYSTEMS = /\b(rbd|cephfs|juicefs)\b/;

/** Storage systems whose PVs mount the whole file system unless they name a folder. */
export const MOUNTS_ROOT_BY_DEFAULT = ["cephfs", "juicefs"];
