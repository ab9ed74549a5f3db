import { markdownProse, markdownTable, markdownText } from "../report/markdown.ts";
import { formatNumber } from "../util/text.ts";
import { FATES, type Fate, type Forecast } from "./forecast.ts";
import { LABELS, quietLine, type Row, rowsOf, summaryOf, titleOf } from "./render.ts";

/** A comment on GitHub may have at most 65,536 characters. */
const MOST_CHARACTERS = 60_000;

const STAKES: Record<Fate, string> = { destroyed: "snapshots", unknown: "snapshots and cost", left: "cost" };

/**
 * Renders a forecast as a Markdown comment for a pull request. Tables of the affected storage come first, and the
 * reasons follow in a collapsed section.
 */
export function forecastMarkdown(forecast: Forecast): string {
  if (forecast.touchesStorage === false) return `${quietLine(forecast)}\n`;
  for (let most = 50; ; most = Math.floor(most / 2)) {
    const text = withAtMost(most, forecast);
    if (text.length <= MOST_CHARACTERS || most === 1) return text;
  }
}

function withAtMost(most: number, forecast: Forecast): string {
  const rest = ({ length }: readonly unknown[]): string[] =>
    length > most ? ["", `And ${formatNumber(length - most)} more, which did not fit.`] : [];
  const list = (heading: string, items: readonly string[]): string[] =>
    items.length > 0
      ? ["", `### ${heading}`, "", ...items.slice(0, most).map((item) => `- ${markdownProse(item)}`), ...rest(items)]
      : [];
  const groups = FATES.map((fate) => ({ fate, rows: rowsOf(forecast, fate) })).filter(({ rows }) => rows.length > 0);
  const tables = groups.flatMap(({ fate, rows }) => [
    "",
    `### ${LABELS[fate].heading}: ${LABELS[fate].meaning}`,
    "",
    ...markdownTable(["what", ">size", STAKES[fate], "what to do"], rows.slice(0, most).map(cellsOf)),
    ...rest(rows),
  ]);
  const reasons = groups.flatMap(({ rows }) =>
    rows.slice(0, most).map(({ title, why }) => `- **${markdownText(title)}**: ${markdownText(why)}`),
  );
  return [
    `## ${markdownText(summaryOf(forecast).replace(/\.$/, ""))}`,
    "",
    `${markdownText(titleOf(forecast))}.`,
    ...tables,
    ...(reasons.length > 0 ? ["", "<details><summary>Why</summary>", "", ...reasons, "", "</details>"] : []),
    ...list("Notes", forecast.notes),
    ...list("Not seen", forecast.coverage.gaps),
    "",
  ].join("\n");
}

const cellsOf = ({ title, replacedBy, size, stake, advice }: Row): string[] => [
  `**${markdownText(title)}**${replacedBy ? `, replaced by ${replacedBy === title ? "an empty PVC" : `the empty ${markdownText(replacedBy)}`}` : ""}`,
  markdownText(size),
  markdownText(stake),
  markdownProse(advice),
];
