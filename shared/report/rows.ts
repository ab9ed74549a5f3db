import { stemOf } from "../audit/evidence/owners.ts";
import { totalOf, weightOf } from "../audit/totals.ts";
import { rankOfOutlook } from "../audit/verdict/outlook.ts";
import { splitPath } from "../model/names.ts";
import { type Finding, isWaste } from "../model/report.ts";
import { Multimap } from "../util/multimap.ts";
import { formatNumber, plural } from "../util/text.ts";
import { DAY, HOUR } from "../util/time.ts";
import { price, size, titleOf } from "./text.ts";
import type { View } from "./view.ts";

/**
 * One row of a report's table. It shows either one finding, or several findings with the same cause and application.
 */
export interface Row {
  findings: [Finding, ...Finding[]];
  /** The finding's id. If the row combines several findings, this is their count instead, such as "3 findings". */
  id: string;
  title: string;
  size: string;
  cost: string;
  /**
   * How long the storage has been unused. A row that combines several findings shows the shortest of their times. A
   * trailing `+` means "at least".
   */
  unused: string;
  isNew: boolean;
}

const weightOfAll = (findings: readonly Finding[]): number => findings.reduce((sum, it) => sum + weightOf(it), 0);

/**
 * Groups findings by the key that `keyOf` returns. The groups are sorted by outlook (how likely the storage is to be
 * waste), and then with the most expensive first.
 */
export const groupedBy = (findings: readonly Finding[], keyOf: (finding: Finding) => unknown[]): Row["findings"][] =>
  [...Multimap.of(findings, (finding) => JSON.stringify(keyOf(finding))).entries()]
    .map(([, own]) => ({ own: own as Row["findings"], weight: weightOfAll(own) }))
    .sort((a, b) => rankOfOutlook(a.own[0]) - rankOfOutlook(b.own[0]) || b.weight - a.weight)
    .map(({ own }) => own);

/**
 * Returns a function that turns findings into table rows. If `folds` is true, similar findings of one application share
 * a row. Otherwise each finding has its own row.
 */
export function rowsIn({ asOf, changes }: View, folds = true): (findings: readonly Finding[]) => Row[] {
  const fresh = new Set(changes?.new);
  const keyOf = ({ id, rule, cause, cluster, namespace, owner, app, outlook, quarantinedUntil }: Finding): unknown[] =>
    folds && app ? [rule, cause, cluster, namespace, owner, app, outlook, quarantinedUntil, fresh.has(id)] : [id];
  return (some) =>
    groupedBy(some, keyOf).map((findings) => {
      const [first] = findings;
      const { monthlyCost } = totalOf(findings);
      const isPartly = monthlyCost > 0 && findings.some((it) => it.monthlyCost === null);
      return {
        findings,
        id: findings.length === 1 ? first.id : plural(findings.length, "finding"),
        title: `${findings.length === 1 ? titleOf(first) : foldedTitle(findings)}${first.cluster ? ` in ${first.cluster}` : ""}${first.quarantinedUntil ? `, until ${first.quarantinedUntil}` : ""}`,
        size: size(
          findings.some((it) => it.sizeGiB !== null) ? findings.reduce((sum, it) => sum + (it.sizeGiB ?? 0), 0) : null,
        ),
        cost: price(monthlyCost || null) + (isPartly ? "+" : ""),
        unused: describeLength(findings, Date.parse(asOf)),
        isNew: fresh.has(first.id),
      };
    });
}

function describeLength(findings: Row["findings"], now: number): string {
  if (!isWaste(findings[0].verdict)) return "";
  if (findings.some(({ unusedSince }) => !unusedSince)) return "not known";
  const latest = findings.reduce((a, b) => ((b.unusedSince ?? "") > (a.unusedSince ?? "") ? b : a));
  return lengthOf(now - Date.parse(latest.unusedSince ?? "")) + (latest.unusedAtLeast ? "+" : "");
}

function foldedTitle(findings: Row["findings"]): string {
  const [{ namespace, app, claim }] = findings;
  const within = namespace ? `${namespace}/` : "";
  if (!claim) return `disks of ${within}${app}`;
  const stems = new Set(findings.map((it) => stemOf(splitPath(it.claim ?? "").name)));
  return stems.size === 1 ? within + [...stems].join() : `PVCs of ${within}${app}`;
}

const lengthOf = (ms: number): string =>
  ms < DAY ? `${Math.max(0, Math.floor(ms / HOUR))}h` : `${formatNumber(Math.floor(ms / DAY))}d`;
