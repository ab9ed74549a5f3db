import type { Action } from "../actions/action.ts";
import { recordKeyOf } from "../actions/plan.ts";
import { totalsOf } from "../audit/audit.ts";
import { day } from "../audit/words.ts";
import { MINUTE } from "../config/duration.ts";
import type { Deployment } from "../deployment.ts";
import type { FindingRecord } from "../history/record.ts";
import { savingsOf } from "../history/savings.ts";
import { weekOf } from "../history/week.ts";
import { abridged, leaksBy } from "../report/breakdown.ts";
import { seriesOf } from "../report/series.ts";
import type { ScopeState } from "../store/scopes.ts";

const TREND_DAYS = 90;

/** A scope's figures, from its records. */
export function scopeTotalsOf(
  records: readonly FindingRecord[],
  before: ScopeState | undefined,
  gaps: readonly string[],
  now: number,
): Pick<ScopeState, "totals" | "leaks" | "trend" | "unknownTrend" | "unpricedLeaks" | "series" | "week"> {
  const findings = records.filter(({ resolvedAt }) => !resolvedAt).map(({ finding }) => finding);
  const totals = totalsOf(findings);
  const trend = Object.entries({ ...before?.trend, [day(now)]: totals.leak.monthlyCost }).slice(-TREND_DAYS);
  const isPartial = gaps.length > 0 || totals.unknown.count > 0;
  const unknownTrend = trend.flatMap(([date]): [string, number][] => {
    const unknown = date !== day(now) ? before?.unknownTrend?.[date] : isPartial && totals.unknown.monthlyCost;
    return typeof unknown === "number" ? [[date, unknown]] : [];
  });
  return {
    totals,
    leaks: abridged(leaksBy(findings)),
    series: seriesOf(findings),
    week: weekOf(records, now),
    trend: Object.fromEntries(trend),
    unknownTrend: Object.fromEntries(unknownTrend),
    unpricedLeaks: findings.filter(({ verdict, monthlyCost }) => verdict === "leak" && monthlyCost === null).length,
  };
}

/** Closes the findings of finished deletes without waiting for an audit. False if an audit holds the scope's lease. */
export async function closeFindings(
  scope: string,
  deletes: readonly Action[],
  { store, now }: Deployment,
): Promise<boolean> {
  const keys = new Set(deletes.map(({ plan }) => recordKeyOf(plan)));
  const result = await store.controls.withLease(`audit#${scope}`, now() + MINUTE, async () => {
    const [records, state, saved] = await Promise.all([
      store.findings.inScope(scope),
      store.scopes.get(scope),
      store.scopes.savings(scope),
    ]);
    const closing = records.filter(({ key, resolvedAt }) => keys.has(key) && !resolvedAt);
    for (const record of closing) record.resolvedAt = now();
    await store.findings.save(closing);
    if (state)
      await store.scopes.save({
        ...state,
        ...scopeTotalsOf(records, state, state.gaps, now()),
        savings: savingsOf(saved, now()),
      });
  });
  return result !== "busy";
}
