import { toCents } from "../audit/cost.ts";
import { isUnpriced, likelyWasteOf, totalOf, totalsOf } from "../audit/totals.ts";
import type { Report } from "../model/report.ts";
import { type Finding, isWaste } from "../model/report.ts";
import type { Facet } from "../report/breakdown.ts";
import { type Changes, type CostChange, type Gone, groupsOf, type Resolved, type View } from "../report/view.ts";
import { type Condition, conditionText, matches } from "./filter.ts";

export function viewOf(
  report: Report,
  { where = [], groupBy, changes }: { where?: Condition[]; groupBy?: Facet; changes?: Changes },
): View {
  const chosen = <Item extends Gone>(items: readonly Item[]): Item[] =>
    items.filter((item) => matches(item, where, Date.parse(report.asOf)));
  const findings = chosen(report.findings);
  const ids = new Set(findings.map(({ id }) => id));
  const newlyUnused = new Set(changes?.newlyUnused);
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
      since: changes.since,
      new: changes.new.filter((id) => ids.has(id)),
      resolved: chosen(changes.resolved),
      unconfirmed: chosen(changes.unconfirmed),
      cost: costChangeOf(
        chosen(changes.resolved),
        findings.filter(({ id }) => newlyUnused.has(id)),
      ),
    },
  };
}

function costChangeOf(resolved: readonly Resolved[], newlyUnused: readonly Finding[]): CostChange {
  const wereUnused = resolved.filter(({ verdict }) => isWaste(verdict));
  const removed = wereUnused.filter(({ isInUse }) => !isInUse);
  const snapshots = totalOf(removed.map(({ snapshotMonthlyCost = 0 }) => ({ monthlyCost: snapshotMonthlyCost })));
  const areSnapshotsKnown = removed.every(({ snapshotMonthlyCost }) => snapshotMonthlyCost !== null);
  return {
    removed: totalOf(removed),
    inUseAgain: totalOf(wereUnused.filter(({ isInUse }) => isInUse)),
    newlyUnused: totalOf(newlyUnused),
    safetySnapshots: areSnapshotsKnown ? snapshots.monthlyCost : null,
    netSaving: toCents(totalOf(removed).monthlyCost - snapshots.monthlyCost - totalOf(newlyUnused).monthlyCost),
    unpriced: [...removed, ...newlyUnused].filter(({ monthlyCost }) => monthlyCost === null).length,
  };
}
