import { isWaste, type Report, type Total, VERDICTS } from "../model/report.ts";
import { formatNumber, plural } from "../util/text.ts";
import { formatTime } from "../util/time.ts";
import { formatDollars, monthly, titleWithCluster, VERDICT_LABELS } from "./text.ts";
import type { Gone, View } from "./view.ts";

// Builds the sentences that all report formats share. The text is not escaped, so each format must escape it.

export const totalsText = (totals: Report["totals"]): string =>
  VERDICTS.filter((verdict) => totals[verdict].count > 0)
    .map((verdict) => {
      const { count, monthlyCost } = totals[verdict];
      const what =
        verdict === "leak"
          ? plural(count, "leak")
          : `${formatNumber(count)} ${VERDICT_LABELS[verdict].one.toLowerCase()}`;
      return isWaste(verdict) && monthlyCost > 0 ? `${what} at ${formatDollars(monthlyCost)} a month` : what;
    })
    .join(", ");

export function changesNote({ changes }: View): string {
  if (!changes) return "";
  const unconfirmed =
    changes.unconfirmed.length > 0
      ? `, ${formatNumber(changes.unconfirmed.length)} no longer reported but not confirmed as fixed`
      : "";
  return `Since ${formatTime(changes.since)}: ${formatNumber(changes.new.length)} new, ${formatNumber(changes.resolved.length)} resolved${unconfirmed}.`;
}

export const goneLists = ({ changes }: View): { heading: string; items: (Gone & { why?: string })[] }[] =>
  [
    { heading: "Resolved", items: changes?.resolved ?? [] },
    { heading: "No longer reported, but not confirmed as fixed", items: changes?.unconfirmed ?? [] },
  ].filter(({ items }) => items.length > 0);

export const goneText = (item: Gone & { why?: string }): string =>
  `${titleWithCluster(item)}: ${item.why ?? `was ${VERDICT_LABELS[item.verdict].one.toLowerCase()}, ${monthly(item.monthlyCost)}`}`;

export const likelyWasteNote = ({ count, monthlyCost }: Total): string =>
  count === 0
    ? ""
    : `Of the idle and kept findings, ${formatNumber(count)} ${count === 1 ? "is" : "are"} likely waste${monthlyCost > 0 ? `, at ${formatDollars(monthlyCost)} a month` : ""}.`;
