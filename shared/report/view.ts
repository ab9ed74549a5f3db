import { isUnpriced, totalsOf } from "../audit/totals.ts";
import type { Finding, Report } from "../model/report.ts";
import { compare } from "../util/text.ts";
import { type Facet, groupByName } from "./breakdown.ts";

/** A finding of the baseline that this audit does not have. */
export type Gone = Pick<
  Finding,
  Facet | "rule" | "verdict" | "id" | "claim" | "volume" | "disk" | "snapshot" | "sizeGiB" | "monthlyCost"
>;

export interface Changes {
  /** When the baseline was made. */
  since: string;
  /** The ids of the findings that it did not have. */
  new: string[];
  resolved: Gone[];
  /** The baseline's findings that are no longer reported, though nothing shows that they were fixed. */
  unconfirmed: (Gone & { why: string })[];
}

export interface Group {
  /** The group's name. Null for the findings that have no value for the facet. */
  name: string | null;
  totals: Report["totals"];
}

/** A report as the command line shows it. Its findings and totals are only of what `where` lets through. */
export interface View extends Report {
  where?: string[];
  groupBy?: Facet;
  groups?: Group[];
  changes?: Changes;
}

/** Groups findings by a facet. The costliest leaks come first, and the findings with no value come last. */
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
