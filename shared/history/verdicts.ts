import { needsAPerson, type Verdict } from "../model/report.ts";
import type { FindingRecord } from "./record.ts";

export interface VerdictChange {
  at: number;
  /** The finding's new verdict, or `closed` if the finding closed at this time and was later reopened. */
  verdict: Verdict | "closed";
}

const MOST_KEPT = 20;

/** A finding's verdicts over time, oldest first. A record stores them only once its verdict has changed. */
export const verdictsOf = ({ verdicts, firstSeenAt, finding }: FindingRecord): VerdictChange[] =>
  verdicts ?? [{ at: firstSeenAt, verdict: finding.verdict }];

export function verdictsAfter(earlier: FindingRecord, verdict: Verdict, now: number): VerdictChange[] | undefined {
  const { resolvedAt } = earlier;
  if (!resolvedAt && verdict === earlier.finding.verdict) return earlier.verdicts;
  const before = [...verdictsOf(earlier), ...(resolvedAt ? [{ at: resolvedAt, verdict: "closed" as const }] : [])];
  // A temporary failure to read is left out of the finding's history. For example, the verdicts `leak`, `unknown`,
  // `leak` are recorded as a single `leak`.
  if (before.at(-1)?.verdict === "unknown" && before.at(-2)?.verdict === verdict) return before.slice(0, -1);
  return [...before, { at: now, verdict }].slice(-MOST_KEPT);
}

/** When the finding last changed to a verdict that calls for a fix, such as leak. Undefined if it needs no fix. */
export function needsPersonSince(record: FindingRecord): number | undefined {
  const known = verdictsOf(record).filter(({ verdict }) => verdict !== "unknown");
  return known[known.findLastIndex(({ verdict }) => verdict === "closed" || !needsAPerson(verdict)) + 1]?.at;
}
