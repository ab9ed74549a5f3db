import { totalOf, weightOf } from "../audit/audit.ts";
import { type Finding, needsAPerson, type Total } from "../audit/report.ts";
import { DAY } from "../config/duration.ts";
import { titleWithCluster } from "../report/text.ts";
import type { FindingRecord } from "./record.ts";

export const WEEK_MS = 7 * DAY;
const MOST_KEPT = 10;

export interface Change extends Pick<Finding, "verdict" | "monthlyCost" | "sizeGiB" | "owner"> {
  key: string;
  title: string;
  at: number;
}

/** What was first seen, and what was resolved, in the week up to an audit. Only the weightiest are kept by name. */
export type Week = Record<"new" | "resolved", Total & { weightiest: Change[] }>;

export function weekOf(records: readonly FindingRecord[], now: number): Week {
  const changes = (timeOf: (record: FindingRecord) => number | undefined): Week["new"] => {
    const all = records.flatMap((record): Change[] => {
      const { key, finding } = record;
      const { verdict, monthlyCost, sizeGiB, owner } = finding;
      const at = timeOf(record) ?? 0;
      return at > now - WEEK_MS && needsAPerson(verdict)
        ? [{ key, at, verdict, monthlyCost, sizeGiB, owner, title: titleWithCluster(finding) }]
        : [];
    });
    return { ...totalOf(all), weightiest: all.sort((a, b) => weightOf(b) - weightOf(a)).slice(0, MOST_KEPT) };
  };
  return {
    new: changes(({ firstSeenAt, resolvedAt }) => (resolvedAt ? undefined : firstSeenAt)),
    resolved: changes(({ resolvedAt, unreported }) => (unreported ? undefined : resolvedAt)),
  };
}
