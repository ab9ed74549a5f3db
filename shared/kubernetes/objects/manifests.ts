import type { V1PersistentVolume, V1PersistentVolumeClaim } from "@kubernetes/client-node";
import type { Named } from "../../model/inventory.ts";
import { cloudOf } from "../../providers/registry.ts";
import { quantityInGiB } from "../decode/quantity.ts";
import { LAST_APPLIED, type Manifest } from "./metadata.ts";

/**
 * An annotation that records a PV's policy when a delete changes it to Retain. The admission policy lets the actor
 * change it back only to the policy named here.
 */
export const POLICY_WAS = "pv-auditor/policy-was";

/**
 * An annotation that a delete writes when it reserves a PV: the uid of the PV's former PVC and, if it is known, the time
 * of the last use. The delete changes the PV's phase, whose date would otherwise look like a use.
 */
export const DELETE_BEGUN = "pv-auditor/delete-begun";

/** The annotation of a PV in quarantine: its former PVC's uid, the id of the delete, and when the quarantine began. */
export const QUARANTINE = "pv-auditor/quarantine";
/** The annotation that gives a quarantine's last day. The admission policy depends on it too. */
export const QUARANTINE_UNTIL = "pv-auditor/quarantine-until";

const OWN_ANNOTATIONS = [POLICY_WAS, DELETE_BEGUN, QUARANTINE, QUARANTINE_UNTIL];

/** The annotations that Kubernetes' controllers write. A PVC that kept `bind-completed` would come back Lost. */
const CONTROLLERS_OWN =
  /^(pv\.kubernetes\.io\/(bind-completed|bound-by-controller)|volume\.(beta\.)?kubernetes\.io\/(storage-provisioner|storage-resizer|selected-node))$/;

const annotationsOf = ({ metadata }: Manifest): Record<string, string> =>
  Object.fromEntries(
    Object.entries(metadata?.annotations ?? {}).filter(
      ([key]) => !OWN_ANNOTATIONS.includes(key) && !CONTROLLERS_OWN.test(key),
    ),
  );

/** The object without its managed fields, which are bulky and which a restore cannot write. */
export function withoutManagedFields<Kept extends Manifest>(object: Kept): Kept {
  const { managedFields: _, ...metadata } = object.metadata ?? {};
  return { ...object, metadata };
}

/** The manifest of a restored PV. With an empty `diskId`, it names the same storage as the old PV. */
export function restoredVolume(
  old: V1PersistentVolume,
  name: string,
  diskId: string,
  claim: Named | undefined,
): V1PersistentVolume {
  const { spec = {} } = old;
  // The manifest that was last applied names the old disk, and may have a policy other than Retain.
  const { [LAST_APPLIED]: _, ...annotations } = annotationsOf(old);
  return {
    apiVersion: "v1",
    kind: "PersistentVolume",
    metadata: { name, labels: old.metadata?.labels, annotations },
    spec: {
      ...(diskId ? cloudOf(diskId).withDisk(spec, diskId) : spec),
      persistentVolumeReclaimPolicy: "Retain",
      claimRef: claim && { apiVersion: "v1", kind: "PersistentVolumeClaim", ...claim },
    },
  };
}

/**
 * The manifest of a restored PVC. Under its old name it gets its whole spec back, because a PVC's spec is immutable
 * and its owner's manifest must still apply. Under a new name it gets no labels or annotations, or the old PVC's
 * operator would take it for its own.
 */
export function restoredClaim(
  old: V1PersistentVolumeClaim | undefined,
  volume: V1PersistentVolume,
  { namespace, name }: Named,
): V1PersistentVolumeClaim {
  const same = old?.metadata?.namespace === namespace && old.metadata.name === name;
  const spec = same ? old.spec : undefined;
  const requested = old?.spec?.resources?.requests?.storage;
  const capacity = volume.spec?.capacity?.storage ?? "";
  // A resize that never finished leaves a request that the PV cannot meet.
  const storage =
    requested && Number(quantityInGiB(requested)) <= Number(quantityInGiB(capacity)) ? requested : capacity;
  return {
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { namespace, name, ...(same && { labels: old.metadata?.labels, annotations: annotationsOf(old) }) },
    spec: {
      storageClassName: volume.spec?.storageClassName ?? "",
      volumeAttributesClassName: volume.spec?.volumeAttributesClassName,
      volumeMode: volume.spec?.volumeMode,
      ...spec,
      accessModes: old?.spec?.accessModes ?? volume.spec?.accessModes,
      resources: { ...spec?.resources, requests: { ...spec?.resources?.requests, storage } },
      // Provisioners and volume populators act only on a PVC that names no PV, so the data source is not used again.
      volumeName: volume.metadata?.name,
    },
  };
}
