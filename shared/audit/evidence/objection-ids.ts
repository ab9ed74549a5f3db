import type { Owner, Workload } from "../../model/inventory.ts";
import { path } from "../../model/names.ts";
import { STOPPED } from "../../model/override.ts";
import { type ClaimUser, isLive } from "../join/cluster-index.ts";

// An objection is evidence that unused storage is still wanted, which a person may overrule to delete the storage. This
// file builds the ids of the objections that both an audit and a delete's own checks must recognise.

/**
 * The one id under which a person overrules all the finished pods and jobs that refer to a PVC, in order to delete it.
 * They share an id because a PVC can have hundreds of them.
 */
export const FINISHED_RUNS = "finished-runs";

/**
 * Returns the id under which a person may approve deleting a PVC although this workload refers to it. A stopped
 * workload's id differs from a running one's, so that the approval no longer applies if the workload is scaled up.
 */
export const idOfWorkload = (workload: Workload): string =>
  workload.finished ? FINISHED_RUNS : `workload:${workload.kind} ${path(workload)}${workload.stopped ? STOPPED : ""}`;

/**
 * Returns the id under which a person may approve deleting a PVC although this pod or workload refers to it. Undefined
 * if nobody may approve that: for a live pod, or a StatefulSet that needs the PVC now.
 */
export function idOfUser({ pod, workload }: ClaimUser): string | undefined {
  if (pod) return isLive(pod) ? undefined : FINISHED_RUNS;
  return workload && idOfWorkload(workload);
}

export const idOfOwner = ({ kind, name }: Owner): string => `owner:${kind} ${name}`;
