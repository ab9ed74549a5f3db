import { toCents } from "../audit/cost.ts";
import { totalOf } from "../audit/totals.ts";
import type { Finding, Total } from "../model/report.ts";
import { groupedBy } from "./rows.ts";

/** The findings that share a metric's labels. An empty label stands for none. */
export interface Series extends Total, Pick<Finding, "verdict" | "rule"> {
  cluster: string;
  owner: string;
  sizeGiB: number;
}

export const OTHER_OWNERS = "(other)";
const MOST = { owners: 50, series: 1000 };

/**
 * Groups findings by their metric labels. Only the costliest owners are named, to limit the number of series. The rest
 * are summed.
 */
export function seriesOf(findings: readonly Finding[]): Series[] {
  const owners = groupedBy(
    findings.filter(({ owner }) => owner),
    ({ owner }) => [owner],
  ).map(([{ owner }]) => owner);
  for (let most = MOST.owners; ; most >>= 1) {
    const named = new Set(owners.slice(0, most));
    const labelOf = ({ owner }: Finding): string => (!owner ? "" : named.has(owner) ? owner : OTHER_OWNERS);
    const groups = groupedBy(findings, (it) => [it.cluster, it.verdict, it.rule, labelOf(it)]);
    if (groups.length <= MOST.series || most === 0)
      return groups.map((own) => ({
        cluster: own[0].cluster ?? "",
        verdict: own[0].verdict,
        rule: own[0].rule,
        owner: labelOf(own[0]),
        ...totalOf(own),
        sizeGiB: toCents(own.reduce((sum, { sizeGiB }) => sum + (sizeGiB ?? 0), 0)),
      }));
  }
}
