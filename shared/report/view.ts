import { isUnpriced, totalsOf } from "../audit/totals.ts";
import type { Filterable, Finding, Report, Total } from "../model/report.ts";
import { compare } from "../util/text.ts";
import { type Facet, groupByName } from "./breakdown.ts";

/** A finding that was in the earlier report given with --baseline, but is not in the current audit. */
export type Gone = Filterable & Pick<Finding, "id" | "claim" | "volume" | "disk" | "snapshot">;

export interface Resolved extends Gone {
  /**
   * For a resolved finding about unused storage: true if the storage still exists and is in use again, so that no money
   * was saved.
   */
  isInUse?: boolean;
  /**
   * The most that the snapshots taken before this finding's disk was deleted may cost a month. Null if that is not
   * known.
   */
  snapshotMonthlyCost?: number | null;
}

/** How the monthly cost of unused storage has changed since the earlier report given with --baseline. */
export interface CostChange {
  removed: Total;
  inUseAgain: Total;
  newlyUnused: Total;
  /** The most that the removed disks' safety snapshots cost a month. Null if that is not known. */
  safetySnapshots: number | null;
  /**
   * The net monthly saving: the cost of the storage that was removed, minus the cost of its safety snapshots and of the
   * storage that has newly become unused.
   */
  netSaving: number;
  /** How many findings about removed or newly unused storage have no price, and so are left out of the cost totals. */
  unpriced: number;
}

export interface Changes {
  /** The time of the earlier audit (the baseline) that the current audit is compared with. */
  since: string;
  /** The ids of the findings that are in the current audit but were not in the baseline report. */
  new: string[];
  /** The ids of the findings about unused storage that the earlier (baseline) report did not list under any verdict. */
  newlyUnused: string[];
  resolved: Resolved[];
  /** The baseline's findings that are no longer reported, though nothing shows that they were fixed. */
  unconfirmed: (Gone & { why: string })[];
}

export interface Group {
  /**
   * The owner, cluster, namespace or cause that the group's findings share. Null for the group of findings that have
   * none.
   */
  name: string | null;
  totals: Report["totals"];
}

/**
 * An audit report as the command line shows it. Its findings and totals include only the findings that match the
 * --where filter.
 */
export interface View extends Report {
  where?: string[];
  groupBy?: Facet;
  groups?: Group[];
  changes?: Omit<Changes, "newlyUnused"> & { cost?: CostChange };
}

/**
 * Groups findings by owner, cluster, namespace or cause. The groups whose leaked storage costs the most come first. The
 * group of findings that have no value for the field comes last.
 */
export const groupsOf = (findings: readonly Finding[], facet: Facet): Group[] =>
  groupByName(facet, findings, (finding) => finding[facet] ?? "")
    .map(([name, own]) => ({ name: name || null, totals: totalsOf(own) }))
    .sort(
      (a, b) =>
        Number(!a.name) - Number(!b.name) ||
        b.totals.leak.monthlyCost - a.totals.leak.monthlyCost ||
        compare(a.name ?? "", b.name ?? ""),
    );

export const groupName = (name: string | null, facet: Facet): string => name ?? `No ${facet}`;

export const unpricedGiB = (findings: readonly Finding[]): number =>
  findings.filter(isUnpriced).reduce((sum, { sizeGiB }) => sum + (sizeGiB ?? 0), 0);
