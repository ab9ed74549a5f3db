import { type Action, changesOf } from "../actions/action.ts";
import { showsUse } from "../actions/stops.ts";
import { isAuditOverdue } from "../config/times.ts";
import type { Finding } from "../model/report.ts";
import { DAY, MINUTE } from "../util/time.ts";
import type { FindingRecord } from "./record.ts";

// Works out a leak's grace period, the time that storage must stay unused before it can be deleted.
// Use of the storage restarts that period. Failed audits only pause it, and pv-auditor's own changes do neither.

/** Once audits have failed for longer than this, the storage could have been used unseen. */
const LONGEST_BLIND_SPELL_MS = 2 * DAY;

/** A margin for a cluster's clock skew, and for the time that its controllers take to react to a write. */
const CLOCK_SLACK_MS = MINUTE;

export type Grace = Pick<FindingRecord, "leakSince" | "blindSince" | "pausedMs">;

/** Whether scheduled audits have not run at all for so long that the storage could have been used unseen. */
export const wasUnaudited = (schedule: string, auditedAt: number, now: number): boolean =>
  isAuditOverdue(schedule, auditedAt, now - LONGEST_BLIND_SPELL_MS);

/** The grace period of a leak that this audit could not confirm. */
export function graceInDoubt({ leakSince, blindSince, pausedMs }: Grace, now: number): Grace {
  if (leakSince === undefined || now - (blindSince ?? now) > LONGEST_BLIND_SPELL_MS)
    return { leakSince: undefined, blindSince: undefined, pausedMs: undefined };
  return { leakSince, blindSince: blindSince ?? now, pausedMs };
}

/** The grace period of a leak that this audit confirmed. `usedAt` is 0 unless it was used since the last audit. */
export function graceOfLeak(open: Grace | undefined, usedAt: number, gracePeriod: number, now: number): Grace {
  const { leakSince = now, blindSince, pausedMs = 0 } = open ?? {};
  if (now - (blindSince ?? now) > LONGEST_BLIND_SPELL_MS) return { leakSince: now };
  if (usedAt > leakSince) return { leakSince: usedAt };
  const wasRunning = blindSince !== undefined && blindSince < leakSince + pausedMs + gracePeriod;
  return { leakSince, pausedMs: pausedMs + (wasRunning ? now - blindSince : 0) || undefined };
}

/**
 * When the storage fell unused. A delete that stops, and its restore, give the PV and PVC new dates without anyone
 * having used them. Such a date is kept as `ownDate`, so that later audits know it without reading the actions again.
 */
export function unusedSinceOf(
  { unusedSince }: Finding,
  open: FindingRecord | undefined,
  actions: readonly Action[],
  now: number,
): Pick<FindingRecord, "ownDate"> & Pick<Finding, "unusedSince"> {
  if (!open || unusedSince === open.finding.unusedSince) return { unusedSince };
  const isOwn =
    unusedSince === open.ownDate ||
    actions.some((action) => action.approval.at >= open.firstSeenAt && explains(action, unusedSince, now));
  return isOwn ? { unusedSince: open.finding.unusedSince, ownDate: unusedSince } : { unusedSince };
}

function explains(action: Action, date: string | null, now: number): boolean {
  const { plan, approval, endedAt = now, stop } = action;
  if (!["delete", "restore", "rebind"].includes(plan.kind) || changesOf(action).length === 0) return false;
  // A pv-auditor delete reserves the PV, which erases its date of last use. So a missing date need not mean use.
  if (date === null) return plan.kind === "delete";
  const time = Date.parse(date);
  return !showsUse(stop) && time >= approval.at - CLOCK_SLACK_MS && time <= endedAt + CLOCK_SLACK_MS;
}
