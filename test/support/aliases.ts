import { createHash } from "node:crypto";

export const uuidOf = (seed) =>
  createHash("sha256")
    .update(seed)
    .digest("hex")
    .replace(/(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");

export const csi = (driver, volumeHandle, volumeAttributes = undefined) => ({
  csi: { driver, volumeHandle, volumeAttributes },
});

export const provisioned = (source) => ({
  source,
  provisioner: source.csi?.driver ?? "example.com/nfs",
  className: "shared",
});
export const byHand = (source) => ({ source, provisioner: null, policy: "Retain", className: "" });

const CEPH = uuidOf("the Ceph cluster");
const cephHandle = (n) => `0001-0024-${CEPH}-0000000000000001-${uuidOf(n)}`;
const subvolumePath = (n) => `/volumes/csi/csi-vol-${uuidOf(n)}/${uuidOf(`inside ${n}`)}`;
export const cephFolder = (rootPath, handle = `static ${rootPath}`) =>
  csi("rook-ceph.cephfs.csi.ceph.com", handle, { clusterID: CEPH, fsName: "files", staticVolume: "true", rootPath });

/**
 * Test PV sources for several storage systems. `dynamic(n)` builds the source of the provisioned PV for a volume named
 * `n`. Each of the `aliases` builds a different way for a hand-written PV to point at the same volume.
 */
export const SYSTEMS = {
  CephFS: {
    dynamic: (n) =>
      csi("rook-ceph.cephfs.csi.ceph.com", cephHandle(n), {
        clusterID: CEPH,
        fsName: "files",
        subvolumeName: `csi-vol-${uuidOf(n)}`,
        subvolumePath: subvolumePath(n),
      }),
    aliases: {
      "its path as rootPath": (n) => cephFolder(subvolumePath(n), `${cephHandle(n)}-copy`),
      "a folder within it": (n) => cephFolder(`${subvolumePath(n)}/films/`, "films"),
      "an in-tree source": (n) => ({ cephfs: { monitors: ["ceph.example"], path: subvolumePath(n) } }),
      "a node's own mount": (n) => ({ hostPath: { path: `/mnt/cephfs${subvolumePath(n)}` } }),
    },
  },
  RBD: {
    dynamic: (n) =>
      csi("rook-ceph.rbd.csi.ceph.com", cephHandle(n), {
        clusterID: CEPH,
        pool: "replicapool",
        imageName: `csi-vol-${uuidOf(n)}`,
      }),
    aliases: {
      "its image as the handle": (n) =>
        csi("rbd.csi.ceph.com", `csi-vol-${uuidOf(n)}`, { clusterID: CEPH, pool: "replicapool", staticVolume: "true" }),
      "an in-tree source": (n) => ({ rbd: { monitors: ["ceph"], pool: "replicapool", image: `csi-vol-${uuidOf(n)}` } }),
    },
  },
  JuiceFS: {
    dynamic: (n) => csi("csi.juicefs.com", `pvc-${uuidOf(n)}`, { subPath: `media-${n}`, capacity: "10737418240" }),
    aliases: {
      "its subPath": (n) => csi("csi.juicefs.com", "static", { subPath: `media-${n}`, capacity: "10737418240" }),
      "a mount option": (n) => ({ ...csi("csi.juicefs.com", "static"), mountOptions: [`ro,subdir=/media-${n}`] }),
    },
  },
  "a driver that no table knows": {
    dynamic: (n) => csi("csi.vault.example", uuidOf(n), { shelf: "tank", ref: `tank/k8s/${n}` }),
    aliases: {
      "the same attribute": (n) => csi("csi.vault.example", "static", { shelf: "tank", ref: `tank/k8s/${n}` }),
      "its handle in an export's path": (n) => ({
        nfs: { server: "10.0.0.9", path: `/vault_${uuidOf(n).replaceAll("-", "_")}` },
      }),
    },
  },
};

export const ALIASES = Object.entries(SYSTEMS).flatMap(([system, { dynamic, aliases }]) =>
  Object.entries(aliases).map(([how, alias]) => [`${system}, by ${how}`, dynamic, alias]),
);
