import { isUnpriced, totalsOf } from "../audit/totals.ts";
import type { Finding, Report } from "../model/report.ts";
import { compare } from "../util/text.ts";
import { type Facet, groupByName } from "./breakdown.ts";

/** A finding that was in the earlier report given with --baseline, but is not in the current audit. */
export type Gone = Pick<
  Finding,
  Facet | "rule" | "verdict" | "id" | "claim" | "volume" | "disk" | "snapshot" | "sizeGiB" | "monthlyCost"
>;

export interface Changes {
  /** The time of the earlier audit (the baseline) that the current audit is compared with. */
  since: string;
  /** The ids of the findings that are in the current audit but were not in the baseline report. */
  new: string[];
  resolved: Gone[];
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
  changes?: Changes;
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
