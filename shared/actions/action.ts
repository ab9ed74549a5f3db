import type { LiveClaim, LiveVolume } from "../kubernetes/client/cluster-objects.ts";
import type { DiskRecipe } from "../providers/provider.ts";
import { isIrreversible, objectsOf, type Plan, type RestorePlan } from "./plan.ts";
import type { StopReason } from "./stops.ts";

export const ACTION_FORMAT = 1;

export type ActionState = "holding" | "running" | "done" | "stopped" | "cancelled";

/** The saved record of one approved plan: a table item in a deployment, a receipt on the command line. */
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
  /** `failingSince` is the time of the first of the `failures` that have come in a row. */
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
  /** In a deployment: the keys under which the action is listed in its storage's history. */
  listedUnder?: string[];
}

export interface Approval {
  by: string;
  at: number;
  /** When the action may start, which for a delete is the end of its hold. */
  startsAt: number;
  /** A deployment's signature over `by`, `startsAt`, the action's id and its plan. */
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
  /** The ids of the creator marks that the fresh audit saw, and found harmless. Any other mark stops the delete. */
  creatorMarks?: string[];
  volume?: LiveVolume["manifest"];
  claim?: LiveClaim["manifest"];
  disk?: DiskRecipe;
  /** The uid of a newer PVC that already had the old PVC's name, and a PV of its own, when the action began. */
  bystanderUid?: string;
  snapshotId?: string;
  /** The disk made to show that the snapshot can be restored, and what became of it. */
  trial?: { diskId: string; madeAt: number; result?: "passed" | "failed" };
  /** When the disk was last seen detached. Tracked from the snapshot step on. */
  watchedAt?: number;
  /** On a rebind that left its PV waiting: the uid of the PVC that the PV had before. */
  formerClaimUid?: string;
  /** On a rebind: a PVC has taken the PV, so there is nothing to undo. */
  isBound?: boolean;
  /** On a restore: what it made or found to re-use. */
  restored?: { diskId?: string; volumeName?: string };
}

export interface FollowUp {
  announced?: boolean;
  snapshotExpiresAt?: number;
  warnedAt?: number;
  snapshotGoneAt?: number;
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
  ...(attempt ? [`May have happened (no answer came): ${attempt.change}`] : []),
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
  // A delete that did not finish left its disk, and needs no snapshot.
  if (!hasEnded(action) || (afterwards?.snapshotGoneAt && state === "done")) return false;
  if (plan.kind === "protect") return saved.volume !== undefined;
  if (plan.kind === "rebind") return !plan.target.successor && !saved.isBound && changesOf(action).length > 0;
  // A PV that its provisioner removed has no snapshot.
  return plan.kind === "delete" && changesOf(action).length > 0 && !(isIrreversible(plan) && state === "done");
}

/** A snapshot whose request got no answer may exist all the same, and is found by its tag. */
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
  state !== "done" &&
  plan.target.claim !== undefined &&
  saved.volume?.spec?.persistentVolumeReclaimPolicy === "Delete" &&
  !["await-volume-gone", "delete-disk", "confirm"].includes(step);

export const restoreOf = (action: Action, as?: string): RestorePlan => ({
  ...action.plan,
  reason: undefined,
  until: undefined,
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
  /** Raises `action.revision`, or throws ConflictError if the stored one differs. */
  save(action: Action): Promise<void>;
  /** Locks the keys for `holder`. If an unfinished action holds one of them, returns that action's id instead. */
  lock(keys: readonly string[], holder: string): Promise<string | undefined>;
}
