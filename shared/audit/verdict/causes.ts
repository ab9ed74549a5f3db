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

/** A rule's cause must have this type, so that the list which filters are checked against cannot fall behind. */
export type Cause = (typeof GENERAL_CAUSES)[number] | `Left by ${string}`;

export const CAUSES: readonly string[] = [...GENERAL_CAUSES, ...KNOWN_OPERATORS.map(({ by }) => `Left by ${by}`)];
