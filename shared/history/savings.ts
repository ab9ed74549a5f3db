import { type Action, mayHaveSnapshot } from "../actions/action.ts";
import { toCents } from "../audit/cost.ts";
import { MONTH } from "./record.ts";
import type { StorageHistory } from "./storage.ts";

/** What one delete saves, and what its snapshot costs. */
export interface Saving {
  since: number;
  diskMonthly: number;
  snapshotMonthly: number;
  snapshotGoneAt?: number;
  restoredAt?: number;
  /** The delete did not finish, so it saves nothing and its snapshot only costs. */
  isUnfinished?: true;
}

/** Undefined for a delete that neither finished nor took a snapshot. */
export function savingOf(action: Action, history: StorageHistory, snapshotMonthly: number): Saving | undefined {
  const { plan, state, saved, endedAt = 0, afterwards } = action;
  const isFinished = state === "done";
  if (!isFinished && !mayHaveSnapshot(action)) return undefined;
  // A disk bills from the moment that it is made, even if its restore then stops.
  const restore = history.actions.find(
    (other) =>
      other.plan.kind === "restore" &&
      other.saved.restored?.diskId !== undefined &&
      other.saved.restored.diskId !== plan.target.disk?.id &&
      other.plan.target.disk?.id === plan.target.disk?.id,
  );
  return {
    since: endedAt,
    diskMonthly: isFinished ? (plan.monthlyCost ?? 0) : 0,
    snapshotMonthly: saved.snapshotId ? snapshotMonthly : 0,
    snapshotGoneAt: afterwards?.snapshotGoneAt,
    restoredAt: isFinished ? restore?.endedAt : undefined,
    isUnfinished: !isFinished || undefined,
  };
}

/** Net of what the safety snapshots cost. */
export interface Savings {
  disks: number;
  monthly: number;
  snapshotsMonthly: number;
  soFar: number;
}

export function savingsOf(entries: readonly Saving[], now: number): Savings {
  const sum = (part: (saving: Saving) => number): number =>
    toCents(entries.reduce((total, entry) => total + part(entry), 0));
  const snapshotsMonthly = sum((it) => (it.snapshotGoneAt ? 0 : it.snapshotMonthly));
  return {
    disks: entries.filter(({ restoredAt, isUnfinished }) => !restoredAt && !isUnfinished).length,
    monthly: toCents(sum((it) => (it.restoredAt ? 0 : it.diskMonthly)) - snapshotsMonthly),
    snapshotsMonthly,
    soFar: sum(
      ({ since, diskMonthly, snapshotMonthly, restoredAt = now, snapshotGoneAt = now }) =>
        (diskMonthly * (restoredAt - since) - snapshotMonthly * (snapshotGoneAt - since)) / MONTH,
    ),
  };
}

export function allSavings(parts: readonly Savings[]): Savings {
  const sum = (field: keyof Savings): number => toCents(parts.reduce((total, part) => total + part[field], 0));
  return {
    disks: sum("disks"),
    monthly: sum("monthly"),
    snapshotsMonthly: sum("snapshotsMonthly"),
    soFar: sum("soFar"),
  };
}
