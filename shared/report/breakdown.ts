import { totalOf } from "../audit/audit.ts";
import { toCents } from "../audit/cost.ts";
import type { Finding, Total } from "../model/report.ts";
import { Multimap } from "../util/multimap.ts";
import { compare } from "../util/text.ts";

export const FACETS = ["owner", "cluster", "namespace", "cause"] as const;
export type Facet = (typeof FACETS)[number];

/** As a filter's value: the findings that have none. */
export const NONE = "(none)";

export interface Slice extends Total {
  /** The owner, cluster, namespace or cause. Empty if the findings have none, as for a disk with no cluster. */
  name: string;
}

export type Breakdown = Record<Facet, Slice[]>;

const mostExpensiveFirst = (a: Slice, b: Slice): number =>
  b.monthlyCost - a.monthlyCost || b.count - a.count || compare(a.name, b.name);

const byFacet = (slices: (facet: Facet) => Slice[]): Breakdown =>
  Object.fromEntries(FACETS.map((facet) => [facet, slices(facet).sort(mostExpensiveFirst)])) as Breakdown;

/** Groups names that differ only in case, as a filter does, under the spelling that sorts first. */
export function groupByName<Item>(items: readonly Item[], nameOf: (item: Item) => string): [string, readonly Item[]][] {
  const groups = Multimap.of(items, (item) => nameOf(item).toLowerCase());
  return [...groups.entries()].map(([, group]) => [group.map(nameOf).sort()[0] ?? "", group]);
}

export function leaksBy(findings: readonly Pick<Finding, Facet | "verdict" | "monthlyCost">[]): Breakdown {
  const leaks = findings.filter(({ verdict }) => verdict === "leak");
  return byFacet((facet) =>
    groupByName(leaks, (leak) => leak[facet] ?? "").map(([name, group]) => ({ name, ...totalOf(group) })),
  );
}

export const sumOf = (totals: readonly Total[]): Total => ({
  count: totals.reduce((sum, { count }) => sum + count, 0),
  monthlyCost: toCents(totals.reduce((sum, { monthlyCost }) => sum + monthlyCost, 0)),
});

export const merged = (breakdowns: readonly Breakdown[]): Breakdown =>
  byFacet((facet) =>
    groupByName(
      breakdowns.flatMap((it) => it[facet]),
      ({ name }) => name,
    ).map(([name, group]) => ({ name, ...sumOf(group) })),
  );

/** Whether merging gives each name its whole sum. A name that is large in one scope may be in another's remainder. */
export const canBeMerged = (breakdowns: readonly Breakdown[]): boolean =>
  breakdowns.length < 2 ||
  breakdowns.every((breakdown) => FACETS.every((facet) => !breakdown[facet].some(({ name }) => name === THE_REST)));

const SLICES_KEPT = 100;

/** The name of the one slice that sums up all those too small to keep. */
export const THE_REST = "…";

/** Merges the smallest slices into one, so that a breakdown can be stored for every scope. The sums do not change. */
export const abridged = (breakdown: Breakdown): Breakdown =>
  byFacet((facet) => {
    const rest = breakdown[facet].slice(SLICES_KEPT);
    return [
      ...breakdown[facet].slice(0, SLICES_KEPT),
      ...(rest.length > 0 ? [{ name: THE_REST, ...sumOf(rest) }] : []),
    ];
  });
