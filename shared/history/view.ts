import { isUnpriced, likelyWasteOf, totalsOf } from "../audit/totals.ts";
import type { Report } from "../model/report.ts";
import type { Facet } from "../report/breakdown.ts";
import { type Changes, type Gone, groupsOf, type View } from "../report/view.ts";
import { type Condition, conditionText, matches } from "./filter.ts";

export function viewOf(
  report: Report,
  { where = [], groupBy, changes }: { where?: Condition[]; groupBy?: Facet; changes?: Changes },
): View {
  const chosen = <Item extends Gone>(items: readonly Item[]): Item[] => items.filter((item) => matches(item, where));
  const findings = chosen(report.findings);
  const ids = new Set(findings.map(({ id }) => id));
  return {
    ...report,
    pricing: { ...report.pricing, unpriced: findings.filter(isUnpriced).length },
    totals: totalsOf(findings),
    likelyWaste: likelyWasteOf(findings),
    findings,
    where: where.length > 0 ? where.map(conditionText) : undefined,
    groupBy,
    groups: groupBy && groupsOf(findings, groupBy),
    changes: changes && {
      ...changes,
      new: changes.new.filter((id) => ids.has(id)),
      resolved: chosen(changes.resolved),
      unconfirmed: chosen(changes.unconfirmed),
    },
  };
}
