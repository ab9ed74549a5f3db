import type { Owner, Workload } from "../../model/inventory.ts";
import { path } from "../../model/names.ts";
import { STOPPED } from "../../model/override.ts";
import { type ClaimUser, isLive } from "../join/cluster-index.ts";

// The ids of the objections that both an audit and a delete's own checks must recognise.

/** All finished runs are one objection, because a PVC can have hundreds of them. */
export const FINISHED_RUNS = "finished-runs";

/** A stopped workload has another id than a running one, so that scaling it up counts as a new objection. */
export const idOfWorkload = (workload: Workload): string =>
  workload.finished ? FINISHED_RUNS : `workload:${workload.kind} ${path(workload)}${workload.stopped ? STOPPED : ""}`;

/** Undefined for a user that nobody may overrule: a live pod, or a StatefulSet that needs the PVC now. */
export function idOfUser({ pod, workload }: ClaimUser): string | undefined {
  if (pod) return isLive(pod) ? undefined : FINISHED_RUNS;
  return workload && idOfWorkload(workload);
}

export const idOfOwner = ({ kind, name }: Owner): string => `owner:${kind} ${name}`;
