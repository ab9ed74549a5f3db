// An override is a delete of idle or kept storage, in which a person overrules the signs that the storage is wanted.

/** A sign that unused storage is wanted, which a person may overrule. */
export interface Objection {
  /**
   * An id for this sign that the storage is wanted, which stays the same from one audit to the next. The plans of
   * deletes store these ids, so their form must not change.
   */
  id: string;
  text: string;
}

/** What a person must know before deleting storage that an audit judged to be idle or kept, and not leaked. */
export interface OverrideReview {
  objections: Objection[];
  /** Sentences on what other software will do once the PVC is gone, such as make it again. */
  warnings: string[];
  /**
   * A sentence that says why nobody may delete this idle or kept storage by overruling the signs that it is wanted.
   * Absent if the finding's `canOverride` is true.
   */
  refusal?: string;
  /** Set if finished pods would keep Kubernetes from removing the PVC. The text has the command that removes them. */
  heldByRun?: string;
}

/** The part of a delete's plan which records that a person overrules the signs that the storage is wanted, and why. */
export interface Override {
  /**
   * Why the approver wants the storage deleted. Empty while the plan is on display and no reason has been typed yet.
   */
  reason: string;
  overruled: Objection[];
  warnings: string[];
}

/**
 * The suffix on the id of an objection (a sign that storage is wanted) if the objection is about a workload that is
 * scaled to zero or suspended.
 */
export const STOPPED = ":stopped";

/**
 * Whether the person who approved a delete overruled the given objection (a sign that the storage is wanted).
 * Overruling an objection about a workload still counts after that workload is scaled to zero or suspended.
 */
export const isOverruled = (id: string | undefined, override: Override | undefined): boolean =>
  override?.overruled.some((objection) => objection.id === id || objection.id + STOPPED === id) ?? false;
