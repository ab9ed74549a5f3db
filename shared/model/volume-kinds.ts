import type { Resource } from "./inventory.ts";

/** A Kubernetes custom resource kind that a storage system, such as Longhorn, uses to record each of its volumes. */
export interface VolumeKind extends Resource {
  system: "Longhorn" | "OpenEBS ZFS" | "OpenEBS LVM" | "TopoLVM" | "DirectPV";
  /** The name of the CSI driver that the storage system's PVs use. */
  driver: string;
}

const volumeKind = (system: VolumeKind["system"], driver: string, kind: string, group: string): VolumeKind => ({
  system,
  driver,
  kind,
  group,
  plural: `${kind.toLowerCase()}s`,
});

export const VOLUME_KINDS: readonly VolumeKind[] = [
  volumeKind("Longhorn", "driver.longhorn.io", "Volume", "longhorn.io"),
  volumeKind("OpenEBS ZFS", "zfs.csi.openebs.io", "ZFSVolume", "zfs.openebs.io"),
  volumeKind("OpenEBS LVM", "local.csi.openebs.io", "LVMVolume", "local.openebs.io"),
  volumeKind("TopoLVM", "topolvm.io", "LogicalVolume", "topolvm.io"),
  volumeKind("TopoLVM", "topolvm.cybozu.com", "LogicalVolume", "topolvm.cybozu.com"),
  volumeKind("DirectPV", "directpv-min-io", "DirectPVVolume", "directpv.min.io"),
];
