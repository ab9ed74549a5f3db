// An override is a delete of idle or kept storage, in which a person overrules the signs that the storage is wanted.

/** A sign that unused storage is wanted, which a person may overrule. */
export interface Objection {
  /** Identifies the sign from one audit to the next. Plans store these ids, so their form must not change. */
  id: string;
  text: string;
}

/** What an audit found that a person must know before overriding an idle or kept finding. */
export interface OverrideReview {
  objections: Objection[];
  /** Sentences on what other software will do once the PVC is gone, such as make it again. */
  warnings: string[];
  /** A sentence on why nobody may override the finding. Absent if the finding's `canOverride` is true. */
  refusal?: string;
  /** Set if finished pods would keep Kubernetes from removing the PVC. The text has the command that removes them. */
  heldByRun?: string;
}

/** The part of a delete's plan that makes the delete an override. */
export interface Override {
  /** Why the approver wants the storage deleted. Empty in a plan that has only been shown. */
  reason: string;
  overruled: Objection[];
  warnings: string[];
}

/** The ending of an objection's id when its workload is scaled to zero or suspended. */
export const STOPPED = ":stopped";

/** Whether an override covers an objection. Overruling a workload also covers that workload once it has been stopped. */
export const isOverruled = (id: string | undefined, override: Override | undefined): boolean =>
  override?.overruled.some((objection) => objection.id === id || objection.id + STOPPED === id) ?? false;
