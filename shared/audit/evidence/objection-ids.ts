import type { Owner, Workload } from "../../model/inventory.ts";
import { path } from "../../model/names.ts";
import { STOPPED } from "../../model/override.ts";
import { type ClaimUser, isLive } from "../join/cluster-index.ts";

// An objection is evidence that unused storage is still wanted. A person may overrule an objection and delete the
// storage anyway. The audit and the delete action check for some of the same objections, and must give them the same
// ids. This file builds those shared ids.

/**
 * A person can approve deleting a PVC even though finished pods and jobs still refer to it. The approval records this
 * single id for all of those pods and jobs, because a PVC can have hundreds of them.
 */
export const FINISHED_RUNS = "finished-runs";

/**
 * Returns the id for a workload that still refers to a PVC. When a person approves deleting the PVC despite the
 * workload, the approval records this id. A stopped workload gets a different id once it is scaled up, so an approval
 * that was given while it was stopped no longer applies.
 */
export const idOfWorkload = (workload: Workload): string =>
  workload.finished ? FINISHED_RUNS : `workload:${workload.kind} ${path(workload)}${workload.stopped ? STOPPED : ""}`;

/**
 * A person can approve deleting a PVC that a pod or workload still refers to. Returns the id under which the approval
 * records that pod or workload. Returns undefined in the two cases that no approval can cover: a pod that has not
 * finished, and a StatefulSet that needs the PVC for a current replica.
 */
export function idOfUser({ pod, workload }: ClaimUser): string | undefined {
  if (pod) return isLive(pod) ? undefined : FINISHED_RUNS;
  return workload && idOfWorkload(workload);
}

export const idOfOwner = ({ kind, name }: Owner): string => `owner:${kind} ${name}`;
