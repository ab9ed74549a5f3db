import { type Action, changesOf } from "../actions/action.ts";
import { VERDICT_LABELS } from "../report/text.ts";
import { formatDay } from "../util/time.ts";
import type { FindingRecord, Silence } from "./record.ts";
import { hasQuarantined, isFinishedDelete, type StorageHistory } from "./storage.ts";
import { verdictsOf } from "./verdicts.ts";

export interface TimelineEntry {
  at: number;
  text: string;
  /** The action that the timeline entry describes. */
  action?: Action;
}

const APPROVED: Record<Action["plan"]["kind"], string> = {
  delete: "Delete",
  restore: "Restore",
  rebind: "Rebind",
  protect: "Protect",
  keep: "Keep",
  unkeep: "Stop keeping",
};

/** Lists everything that has happened to one piece of storage, oldest first. */
export function timelineOf(
  history: StorageHistory,
  records: readonly FindingRecord[],
  silences: readonly Silence[],
): TimelineEntry[] {
  return [
    ...records.flatMap((record) => entriesOfRecord(record, history)),
    ...silences.flatMap((silence) => [...(silence.earlier ?? []), silence]).map(entryOfSilence),
    ...history.actions.flatMap(entriesOfAction),
  ].sort((a, b) => a.at - b.at);
}

function entriesOfRecord(record: FindingRecord, history: StorageHistory): TimelineEntry[] {
  const { resolvedAt, unreported, subject } = record;
  const verdicts = verdictsOf(record).map(({ at, verdict }) => ({
    at,
    text: verdict === "closed" ? "The finding closed" : `Verdict: ${VERDICT_LABELS[verdict].one.toLowerCase()}`,
  }));
  const askedAt = record.question?.askedAt;
  const entries = askedAt
    ? [...verdicts, { at: askedAt, text: "Its owner was asked whether it is still needed" }]
    : verdicts;
  if (!resolvedAt || history.deleteOf(subject)) return entries;
  return [...entries, { at: resolvedAt, text: unreported ? "No longer reported" : "Resolved" }];
}

function entryOfSilence({ by, at, until }: Omit<Silence, "key">): TimelineEntry {
  if (until === undefined) return { at, text: `Dismissed by ${by}` };
  return { at, text: until > at ? `Snoozed until ${formatDay(until)} by ${by}` : `Snooze ended by ${by}` };
}

function entriesOfAction(action: Action): TimelineEntry[] {
  const { plan, approval, saved, afterwards, endedAt } = action;
  const details = [
    plan.as && `as ${plan.as}`,
    plan.reason && `“${plan.reason}”`,
    plan.override && !plan.endsQuarantineOf && `as an override, “${plan.override.reason}”`,
    plan.until && `until ${plan.until}`,
    plan.kind === "restore" &&
      saved.snapshotId &&
      saved.restored?.diskId !== plan.target.disk?.id &&
      `from snapshot ${saved.snapshotId}`,
    isFinishedDelete(action) && saved.snapshotId && `with snapshot ${saved.snapshotId}`,
    hasQuarantined(action) && `in quarantine until ${saved.quarantinedUntil}`,
    endedAt && action.state !== "done" && (changesOf(action).length > 0 ? "ended half-way" : "changed nothing"),
  ];
  const text = [
    `${plan.endsQuarantineOf ? "End of quarantine" : APPROVED[plan.kind]}, approved by ${approval.by}`,
    ...details.filter(Boolean),
  ].join(", ");
  const expiry = afterwards?.snapshotGoneAt;
  return [
    { at: approval.at, text, action },
    ...(expiry ? [{ at: expiry, text: `Snapshot ${saved.snapshotId} is gone` }] : []),
  ];
}
