import { totalOf, weightOf } from "../audit/totals.ts";
import { type Finding, needsAPerson, type Total } from "../model/report.ts";
import { titleWithCluster } from "../report/text.ts";
import { DAY } from "../util/time.ts";
import type { FindingRecord } from "./record.ts";
import { needsPersonSince } from "./verdicts.ts";

export const WEEK_MS = 7 * DAY;
const MOST_KEPT = 10;

export interface Change extends Pick<Finding, "verdict" | "monthlyCost" | "sizeGiB" | "owner"> {
  key: string;
  title: string;
  at: number;
}

export const WEEK_KINDS = ["new", "resolved"] as const;
export type WeekKind = (typeof WEEK_KINDS)[number];

/**
 * The findings that began to need attention, and those that were resolved, in the week up to an audit. Only the
 * costliest are listed.
 */
export type Week = Record<WeekKind, Total & { weightiest: Change[] }>;

const TIME_OF: Record<WeekKind, (record: FindingRecord) => number | undefined> = {
  new: (record) => (record.resolvedAt ? undefined : needsPersonSince(record)),
  resolved: ({ resolvedAt, unreported, restoredAt }) => (unreported || restoredAt ? undefined : resolvedAt),
};

/** Lists the findings that were new, or those that were resolved, in the week up to `now`, the costliest first. */
export const changesOfWeek = (records: readonly FindingRecord[], kind: WeekKind, now: number): Change[] =>
  records
    .flatMap((record): Change[] => {
      const { key, finding } = record;
      const { verdict, monthlyCost, sizeGiB, owner } = finding;
      const at = TIME_OF[kind](record) ?? 0;
      return at > now - WEEK_MS && needsAPerson(verdict)
        ? [{ key, at, verdict, monthlyCost, sizeGiB, owner, title: titleWithCluster(finding) }]
        : [];
    })
    .sort((a, b) => weightOf(b) - weightOf(a));

export function weekOf(records: readonly FindingRecord[], now: number): Week {
  const summary = (kind: WeekKind): Week[WeekKind] => {
    const all = changesOfWeek(records, kind, now);
    return { ...totalOf(all), weightiest: all.slice(0, MOST_KEPT) };
  };
  return { new: summary("new"), resolved: summary("resolved") };
}
