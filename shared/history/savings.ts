import { toCents } from "../audit/cost.ts";
import { MONTH } from "./record.ts";

/** One deleted disk. */
export interface Saving {
  since: number;
  diskMonthly: number;
  snapshotMonthly: number;
  snapshotGoneAt?: number;
  restoredAt?: number;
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
    disks: entries.filter(({ restoredAt }) => !restoredAt).length,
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
