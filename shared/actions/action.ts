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
  /** Goes up with each save. A save fails if the stored revision differs. */
  revision: number;
  plan: Plan;
  approval: Approval;
  batch?: string;
  /** The alert route that is told how the action ended. */
  route?: string;
  state: ActionState;
  /** The step to run next, or the step at which the action stopped. */
  step: string;
  /** When a runner should next look at the action. Absent once there is nothing more to do. */
  dueAt?: number;
  /**
   * What the current step waits for. `failures` counts consecutive failed tries, and `failingSince` is when the first
   * of them happened.
   */
  waiting?: { since: number; reason: string; failures: number; failingSince?: number };
  /** A write that was begun and is not yet known to have happened. */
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
  /** Set on a delete that was later restored or superseded. Lists show it, because they cannot read every history. */
  laterFate?: "restored" | "superseded";
  /**
   * In Lambda or `serve`: the disk, PV and snapshot keys under which this action is already indexed, so that a save
   * does not index it again.
   */
  listedUnder?: string[];
}

export interface Approval {
  by: string;
  at: number;
  /** When the action may start. A delete first waits out a hold, during which a person can cancel it. */
  startsAt: number;
  /** pv-auditor's signature over `by`, `startsAt`, the action's id and its plan. */
  token?: string;
}

/** What the steps found out, for later steps and for a restore. */
export interface Saved {
  /** When the storage was last used, as the delete's own audit found. */
  lastUsedAt?: string;
  /** Each cluster's kube-system uid, so that another cluster of the same name is noticed. */
  clusters?: Record<string, string>;
  /** The kube-system uid of the target's own cluster, by which it is found again under any name. */
  clusterUid?: string;
  /** On a restore: the target's cluster was not found, so only the disk is made. */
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
  /** The last day of the quarantine, as it is written on the PV. */
  quarantinedUntil?: string;
  /** The disk made to show that the snapshot can be restored, and what became of it. */
  trial?: { diskId: string; madeAt: number; result?: "passed" | "failed" };
  /** When the disk was last seen detached. Tracked from the snapshot step on. */
  watchedAt?: number;
  /** On a rebind: the uid of the PV's deleted PVC, so that an undo can make the PV Released again. */
  formerClaimUid?: string;
  /** On a rebind: a PVC has taken the PV, so there is nothing to undo. */
  isBound?: boolean;
  /** On a restore: the disk and the PV that the restore created, or found and re-used. */
  restored?: { diskId?: string; volumeName?: string };
}

export interface FollowUp {
  announced?: boolean;
  snapshotExpiresAt?: number;
  warnedAt?: number;
  snapshotGoneAt?: number;
  /** When the quarantine was found to be over with no restore: its PV was gone, or a new PVC had taken the PV. */
  quarantineOverAt?: number;
  /** People have been told that the snapshot is past its date and still there. */
  overdueTold?: boolean;
  /** True until the action's finding and its scope's totals have been brought up to date. */
  findingOpen?: boolean;
}

export interface TrailEntry {
  at: number;
  /** The kind of entry. `change` is a write to a cluster or a cloud. */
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

/** The disks, PV and snapshot by which an action is tied to other actions on the same data. */
export const storageKeysOf = ({ plan, saved }: { plan: Pick<Plan, "target">; saved?: Saved }): string[] => [
  ...new Set(
    [...objectsOf(plan), plan.target.snapshot?.id, saved?.restored?.diskId].filter((key) => key !== undefined),
  ),
];

/** Whether the action left something that a restore can put back. `StorageHistory` also checks later actions. */
export function isRestorable(action: Action): boolean {
  const { plan, saved, state, afterwards } = action;
  // An expired snapshot rules out a restore only for a finished delete. An unfinished delete still has its disk.
  if (!hasEnded(action) || (afterwards?.snapshotGoneAt && state === "done")) return false;
  // Nothing can be restored once a quarantine is over. The action that ends a quarantine never offers a restore: if it
  // stops early, the restore is offered by the earlier delete that put the PV in quarantine.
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
 * When the safety snapshot expires: on the date that people were given, or later if `retention` has been raised since.
 * Undefined if there is no snapshot, or a keep mark holds it.
 */
export function snapshotExpiryOf({ afterwards, endedAt = 0 }: Action, retention: number): number | undefined {
  if (afterwards?.snapshotExpiresAt === undefined || afterwards.snapshotGoneAt) return undefined;
  return Math.max(afterwards.snapshotExpiresAt, endedAt + retention);
}

/** Whether a delete stopped before removing a PVC's PV, and may have changed it from Delete to Retain. */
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
  kind: "restore",
  title: as ? `${as} (was ${action.plan.title})` : action.plan.title,
  undoes: action.id,
  as,
  resetsPolicy: (wasLeftRetained(action) && !as) || undefined,
  undoesRebind: action.plan.kind === "rebind" || undefined,
});

/** Where actions are kept. */
export interface Journal {
  load(id: string): Promise<Action | undefined>;
  /**
   * Saves the action and increments `action.revision`. Throws ConflictError if someone else has saved it since it was
   * read.
   */
  save(action: Action): Promise<void>;
  /** Locks the keys for `holder`. If an unfinished action holds one of them, returns that action's id instead. */
  lock(keys: readonly string[], holder: string): Promise<string | undefined>;
}
