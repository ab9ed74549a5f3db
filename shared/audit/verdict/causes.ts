import { KNOWN_OPERATORS } from "../knowledge/operators.ts";

const GENERAL_CAUSES = [
  "Attached to a node that is gone",
  "Claim waits for a Released volume",
  "Class says Retain, volume says Delete",
  "Cluster deleted",
  "Create retried",
  "Delete not finished",
  "Deleted when scaled to zero",
  "Deleted while in use",
  "Disk deleted outside Kubernetes",
  "Held by a finalizer",
  "Its maker may want it",
  "Its namespace is stuck",
  "Kept on purpose",
  "Left by Helm release",
  "Never claimed",
  "No node fits the volume",
  "Only copy is on a replaceable node",
  "Old snapshot",
  "In quarantine",
  "Deleted, and asked for again",
  "Deleted, and replaced by an empty PVC",
  "Made lately",
  "May be used from elsewhere",
  "Storage system's volume left",
  "Has no PV on purpose",
  "Node's disk left",
  "Not read",
  "One disk, several volumes",
  "Reclaim failed",
  "Recycle policy",
  "Reinstalled on a fresh volume",
  "Reserved for a claim",
  "Retain written where it is ignored",
  "Retained after its claim",
  "Retained after its VolumeSnapshot",
  "Snapshot object deleted",
  "Snapshot outlived its claim",
  "Stale owner reference",
  "StatefulSet deleted",
  "StatefulSet scaled down",
  "Still referred to",
  "Used lately",
  "Volume object deleted",
  "Volume object deleted, data left",
  "Workload deleted",
] as const;

/**
 * The cause of a finding. Rules must use this type, so that they can give only causes that are in the `CAUSES` list.
 * Users' filters are validated against that list, so a cause outside it could not be filtered on.
 */
export type Cause = (typeof GENERAL_CAUSES)[number] | `Left by ${string}`;

export const CAUSES: readonly string[] = [...GENERAL_CAUSES, ...KNOWN_OPERATORS.map(({ by }) => `Left by ${by}`)];
