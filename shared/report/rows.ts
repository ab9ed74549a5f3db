import { totalOf, weightOf } from "../audit/audit.ts";
import { stemOf } from "../audit/evidence/owners.ts";
import { splitPath } from "../model/names.ts";
import type { Finding } from "../model/report.ts";
import { Multimap } from "../util/multimap.ts";
import { formatNumber, plural } from "../util/text.ts";
import { price, size, titleOf } from "./text.ts";
import type { View } from "./view.ts";

/** One row of a table: a finding, or several with the same cause and app. */
export interface Row {
  findings: [Finding, ...Finding[]];
  /** The finding's id or, for a row of several, how many there are. */
  id: string;
  title: string;
  size: string;
  cost: string;
  /** How long the storage has been unused. A row of several gives the shortest time. */
  unused: string;
  isNew: boolean;
}

const DAY_MS = 86_400_000;

const weightOfAll = (findings: readonly Finding[]): number => findings.reduce((sum, it) => sum + weightOf(it), 0);

/** Groups findings, the costliest group first. */
export const groupedBy = (findings: readonly Finding[], keyOf: (finding: Finding) => unknown[]): Row["findings"][] =>
  [...Multimap.of(findings, (finding) => JSON.stringify(keyOf(finding))).entries()]
    .map(([, own]) => ({ own: own as Row["findings"], weight: weightOfAll(own) }))
    .sort((a, b) => b.weight - a.weight)
    .map(({ own }) => own);

/** Returns the function that folds findings into rows or, if `folds` is false, gives each its own. */
export function rowsIn({ asOf, changes }: View, folds = true): (findings: readonly Finding[]) => Row[] {
  const fresh = new Set(changes?.new);
  const keyOf = ({ id, rule, cause, cluster, namespace, owner, app }: Finding): unknown[] =>
    folds && app ? [rule, cause, cluster, namespace, owner, app, fresh.has(id)] : [id];
  return (some) =>
    groupedBy(some, keyOf).map((findings) => {
      const [first] = findings;
      const { monthlyCost } = totalOf(findings);
      const isPartly = monthlyCost > 0 && findings.some((it) => it.monthlyCost === null);
      const since =
        findings.every((it) => it.unusedSince) &&
        findings
          .map((it) => it.unusedSince)
          .sort()
          .at(-1);
      return {
        findings,
        id: findings.length === 1 ? first.id : plural(findings.length, "finding"),
        title: `${findings.length === 1 ? titleOf(first) : foldedTitle(findings)}${first.cluster ? ` in ${first.cluster}` : ""}`,
        size: size(
          findings.some((it) => it.sizeGiB !== null) ? findings.reduce((sum, it) => sum + (it.sizeGiB ?? 0), 0) : null,
        ),
        cost: price(monthlyCost || null) + (isPartly ? "+" : ""),
        unused: since ? lengthOf(Date.parse(asOf) - Date.parse(since)) : "",
        isNew: fresh.has(first.id),
      };
    });
}

function foldedTitle(findings: Row["findings"]): string {
  const [{ namespace, app, claim }] = findings;
  const within = namespace ? `${namespace}/` : "";
  if (!claim) return `disks of ${within}${app}`;
  const stems = new Set(findings.map((it) => stemOf(splitPath(it.claim ?? "").name)));
  return stems.size === 1 ? within + [...stems].join() : `PVCs of ${within}${app}`;
}

const lengthOf = (ms: number): string =>
  ms < DAY_MS ? `${Math.max(0, Math.floor((24 * ms) / DAY_MS))}h` : `${formatNumber(Math.floor(ms / DAY_MS))}d`;
