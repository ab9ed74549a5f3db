import type { LiveClaim, LiveVolume } from "../kubernetes/client/cluster-objects.ts";
import type { DiskRecipe } from "../providers/provider.ts";
import { isIrreversible, isQuarantine, objectsOf, type Plan, type RestorePlan } from "./plan.ts";
import type { StopReason } from "./stops.ts";

export const ACTION_FORMAT = 1;

export type ActionState = "holding" | "running" | "done" | "stopped" | "cancelled";

/** The saved record of one approved plan: a table item in Lambda or `serve`, a receipt file on the command line. */
export interface Action {
  format: typeof ACTION_FORMAT;
  id: string;
  /** The action's revision number goes up with each save. A save fails if the stored revision is different. */
  revision: number;
  plan: Plan;
  approval: Approval;
  batch?: string;
  /** The alert route (a named set of alert channels) that receives the alert about how the action ended. */
  route?: string;
  state: ActionState;
  /** The step to run next, or the step at which the action stopped. */
  step: string;
  /** When the action should next be processed. Absent once the action has no work left. */
  dueAt?: number;
  /**
   * What the action's current step is waiting for. `failures` counts the step's consecutive failed tries, and
   * `failingSince` is the time of the first failure.
   */
  waiting?: { since: number; reason: string; failures: number; failingSince?: number };
  /** A write to a cluster or cloud that the action has started, but whose success has not been confirmed. */
  attempt?: { at: number; change: string };
  cancelledBy?: string;
  saved: Saved;
  trail: TrailEntry[];
  endedAt?: number;
  /** Why the action stopped, or what the person should know now that it is done. */
  outcome?: string;
  /** Why the action stopped, as a code with fields. */
  stop?: StopReason;
  afterwards?: FollowUp;
  /**
   * Whether a later action restored the deleted storage, or superseded this delete by deleting the storage again. The
   * answer is stored on the action, because a page that lists actions cannot afford to read the history of each disk.
   */
  laterFate?: "restored" | "superseded";
  /**
   * The disk ids, PV uid and snapshot id under which the action is already indexed in the table (in Lambda or `serve`).
   * They are recorded so that the next save does not write the same index entries again.
   */
  listedUnder?: string[];
}

export interface Approval {
  by: string;
  at: number;
  /** When the action may start. A delete starts only after a delay (the hold), during which a person can cancel it. */
  startsAt: number;
  /** pv-auditor's signature of the approval. It covers the approver, the start time, the action's id and its plan. */
  token?: string;
}

/** The data that an action's steps save for its later steps, and for a later restore. */
export interface Saved {
  /** When the storage was last used, according to the audit that runs as the first step of a delete. */
  lastUsedAt?: string;
  /**
   * The uid of each cluster's kube-system namespace, by cluster name. The uid reveals whether a cluster has been
   * replaced by another with the same name.
   */
  clusters?: Record<string, string>;
  /** The uid of the kube-system namespace in the action's cluster. It identifies the cluster even after a rename. */
  clusterUid?: string;
  /** True if a restore could not find the PV's cluster. The restore then creates only the cloud disk. */
  clusterLost?: boolean;
  /**
   * The ids of the creator marks (labels or annotations showing which software made the PVC) that the delete's own
   * audit judged harmless. A creator mark that appears later stops the delete.
   */
  creatorMarks?: string[];
  volume?: LiveVolume["manifest"];
  claim?: LiveClaim["manifest"];
  disk?: DiskRecipe;
  /**
   * The uid of an unrelated, newer PVC that has the deleted PVC's name but is bound to another PV. It existed when the
   * action began, so it is not a sign that someone wants this data.
   */
  bystanderUid?: string;
  snapshotId?: string;
  /** The last day of the PV's quarantine, as recorded in the PV's annotation. */
  quarantinedUntil?: string;
  /** The temporary disk that was created to test that the snapshot can be restored, and the result of that test. */
  trial?: { diskId: string; madeAt: number; result?: "passed" | "failed" };
  /** When a delete last confirmed that its disk was detached. This time is recorded from the snapshot step onwards. */
  watchedAt?: number;
  /**
   * The uid of the deleted PVC that the PV belonged to before a rebind. Undoing the rebind puts this uid back in the
   * PV's claimRef, which makes the PV Released again.
   */
  formerClaimUid?: string;
  /** True once a PVC has bound to the PV that a rebind reserved for it. The rebind can then no longer be undone. */
  isBound?: boolean;
  /** The disk and the PV that a restore created, or found and re-used. */
  restored?: { diskId?: string; volumeName?: string };
}

export interface FollowUp {
  announced?: boolean;
  snapshotExpiresAt?: number;
  warnedAt?: number;
  snapshotGoneAt?: number;
  /**
   * When pv-auditor found that the PV's quarantine had ended without a restore, because the PV was gone or a new PVC
   * had bound to it.
   */
  quarantineOverAt?: number;
  /** True once an alert has said that the safety snapshot or the quarantine is still in place after its end date. */
  overdueTold?: boolean;
  /**
   * True until the result of this action has been applied to the stored finding, and to the totals of the audited
   * clusters and disks.
   */
  findingOpen?: boolean;
}

export interface TrailEntry {
  at: number;
  /** The kind of entry in the action's audit trail. A `change` entry records a write to a cluster or a cloud. */
  type: "approval" | "step" | "change" | "end" | "note";
  text: string;
}

export const hasEnded = ({ state }: Pick<Action, "state">): boolean => state !== "holding" && state !== "running";

export const soonestDue = (actions: readonly Action[]): number =>
  actions.reduce((soonest, { dueAt = 0 }) => Math.min(soonest, dueAt), Number.POSITIVE_INFINITY);

export const changesOf = ({ trail, attempt }: Action): string[] => [
  ...trail.filter(({ type }) => type === "change").map(({ text }) => text),
  ...(attempt ? [`May have happened (the request got no answer): ${attempt.change}`] : []),
];

/** Returns the ids of an action's disks, PV and snapshot. Actions that share one of these ids concern the same data. */
export const storageKeysOf = ({ plan, saved }: { plan: Pick<Plan, "target">; saved?: Saved }): string[] => [
  ...new Set(
    [...objectsOf(plan), plan.target.snapshot?.id, saved?.restored?.diskId].filter((key) => key !== undefined),
  ),
];

/**
 * Whether a restore could undo the action, judging by the action's own record. `StorageHistory` also takes later
 * actions on the same storage into account.
 */
export function isRestorable(action: Action): boolean {
  const { plan, saved, state, afterwards } = action;
  // An expired snapshot rules out a restore only for a finished delete. An unfinished delete still has its disk.
  if (!hasEnded(action) || (afterwards?.snapshotGoneAt && state === "done")) return false;
  // Nothing can be restored once a PV's quarantine is over. The action that ends a quarantine never offers a restore.
  // If that action stops early, the earlier delete that put the PV in quarantine offers the restore.
  if (afterwards?.quarantineOverAt || plan.endsQuarantineOf) return false;
  if (plan.kind === "protect") return saved.volume !== undefined;
  if (plan.kind === "rebind") return !plan.target.successor && !saved.isBound && changesOf(action).length > 0;
  // A finished delete of a PV with no cloud disk took no snapshot, so nothing can be restored.
  return plan.kind === "delete" && changesOf(action).length > 0 && !(isIrreversible(plan) && state === "done");
}

/**
 * Whether a delete may have taken a snapshot. If the request got no answer, the snapshot may exist without a saved id,
 * and can be found by its action tag.
 */
export const mayHaveSnapshot = ({ plan, saved, step, attempt }: Action): boolean =>
  plan.kind === "delete" && Boolean(saved.snapshotId ?? (step === "snapshot" && attempt));

/**
 * Returns when a delete's safety snapshot expires. That is the date given in the alerts, or a later date if the
 * retention period has been raised since. Returns undefined if there is no snapshot, or if it is marked to be kept.
 */
export function snapshotExpiryOf({ afterwards, endedAt = 0 }: Action, retention: number): number | undefined {
  if (afterwards?.snapshotExpiresAt === undefined || afterwards.snapshotGoneAt) return undefined;
  return Math.max(afterwards.snapshotExpiresAt, endedAt + retention);
}

/**
 * Whether a delete of a PVC left the PV in place, and may have changed the PV's reclaim policy from Delete to Retain.
 */
const wasLeftRetained = ({ plan, state, saved, step }: Action): boolean =>
  plan.kind === "delete" &&
  (state !== "done" || isQuarantine(plan)) &&
  plan.target.claim !== undefined &&
  saved.volume?.spec?.persistentVolumeReclaimPolicy === "Delete" &&
  !["await-volume-gone", "delete-disk", "confirm"].includes(step);

export const restoreOf = (action: Action, as?: string): RestorePlan => ({
  ...action.plan,
  reason: undefined,
  until: undefined,
  endsQuarantineOf: undefined,
  override: undefined,
  kind: "restore",
  title: as ? `${as} (was ${action.plan.title})` : action.plan.title,
  undoes: action.id,
  as,
  resetsPolicy: (wasLeftRetained(action) && !as) || undefined,
  undoesRebind: action.plan.kind === "rebind" || undefined,
});

/** The store that holds the records of actions, and their locks on disks and PVs. */
export interface Journal {
  load(id: string): Promise<Action | undefined>;
  /**
   * Saves the action and increments `action.revision`. Throws ConflictError if someone else has saved it since it was
   * read.
   */
  save(action: Action): Promise<void>;
  /**
   * Locks disks and PVs, given by their ids, for the action `holder`. If another unfinished action already holds one of
   * the locks, returns that action's id instead.
   */
  lock(keys: readonly string[], holder: string): Promise<string | undefined>;
}
