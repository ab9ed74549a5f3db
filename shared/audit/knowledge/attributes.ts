// What the names of a PV's attributes suggest about their values. Drivers choose these names freely, so they are
// patterns.

/** Attributes that say which pool, server or file system holds a PV's data. Many PVs have the same values. */
export const PLACE_ATTRIBUTES =
  /(pool|cluster|^fs|^filesystem|server|monitor|portal|endpoint|host|node|zone|region|group|^vg|backend|array)s?[-_]?(name|id|uuid|ip|address)?$/i;

/** Attributes that say how a PV is made or mounted. If one is missing here, more PVs are taken to share storage. */
export const SETTING_ATTRIBUTES =
  /^(csi\.)?storage\.(k8s|kubernetes)\.io\/|secret|(type|size|capacity|iops|throughput|replicas|protocol|options|features|format|mounter|policy|timeout|namespace)$/i;

/** Attributes that give the folder which a PV mounts. Of several, the earliest here is the one that the driver uses. */
export const FOLDER_ATTRIBUTES = ["rootpath", "subvolumepath", "subpath", "subdir", "path", "directory", "folder"];

/** Attributes that name one piece of storage that has no folder. */
export const NAME_ATTRIBUTES = /^(image|(sub)?volume|dataset|bucket|share|internal)_?(name|id)?$/i;

/** Storage systems that several drivers reach, such as Rook's, Ceph's own and the in-tree one. */
export const STORAGE_SYSTEMS = /\b(rbd|cephfs|juicefs)\b/;

/** Storage systems whose PVs mount the whole file system unless they name a folder. */
export const MOUNTS_ROOT_BY_DEFAULT = ["cephfs", "juicefs"];
