import { isWaste, VERDICTS } from "../model/report.ts";
import { formatTime } from "../util/time.ts";
import { markdownProse, markdownTable, markdownText } from "./markdown.ts";
import { rowsIn } from "./rows.ts";
import { formatDollars, hiddenNote, notJudgedNote, OUTLOOK_LABELS, pricingNote, size, VERDICT_LABELS } from "./text.ts";
import { groupName, groupsOf, unpricedGiB, type View } from "./view.ts";
import { changesNote, costChangeNote, goneLists, goneText, likelyWasteNote, totalsText } from "./words.ts";

/** Keeps the Markdown report short enough to post as a GitHub comment, which may have at most 65,536 characters. */
const MOST_CHARACTERS = 60_000;

/**
 * Renders the report as Markdown, for a pull request or a ticket. If the text is too long, rows are dropped until it
 * fits, and each section says how many were dropped.
 */
export function toMarkdown(view: View, details: boolean): string {
  for (let most = 200; ; most = Math.floor(most / 2)) {
    const text = withAtMost(most, view, details);
    if (text.length <= MOST_CHARACTERS || most === 0) return text;
  }
}

function withAtMost(most: number, view: View, details: boolean): string {
  const { findings, where, coverage, groupBy = "owner" } = view;
  const rowsOf = rowsIn(view, !details);
  const section = <Item>(heading: string, items: readonly Item[], render: (shown: Item[]) => string[]): string[] =>
    items.length === 0
      ? []
      : [
          "",
          `### ${heading}`,
          "",
          ...render(items.slice(0, most)),
          ...(items.length > most ? ["", `And ${items.length - most} more, which did not fit.`] : []),
        ];
  const bullets = (items: readonly string[]): string[] => items.map((item) => `- ${markdownText(item)}`);
  const unpriced = unpricedGiB(findings.filter(({ verdict }) => verdict === "leak"));
  const groups = groupsOf(findings, groupBy);
  const present = VERDICTS.filter((verdict) => view.totals[verdict].count > 0);

  return [
    `## Storage audit, ${formatTime(view.asOf)}${where ? markdownText(`, of ${where.join(" ")}`) : ""}`,
    "",
    markdownText(
      [
        `${totalsText(view.totals) || "No findings in what was read"}.`,
        unpriced > 0 && `${size(unpriced)} of leaks have no price.`,
        likelyWasteNote(view.likelyWaste),
        changesNote(view),
        costChangeNote(view),
        hiddenNote(view),
      ]
        .filter(Boolean)
        .join(" "),
    ),
    ...section("Not read", coverage.gaps, bullets),
    ...section("Not seen", view.unseen, bullets),
    ...section(`By ${groupBy}`, groups.some(({ name }) => name) ? groups : [], (shown) =>
      markdownTable(
        [groupBy, ...present.map((verdict) => `>${VERDICT_LABELS[verdict].heading}`)],
        shown.map(({ name, totals }) => [
          markdownText(groupName(name, groupBy)),
          ...present.map((verdict) => {
            const { count, monthlyCost } = totals[verdict];
            return markdownText(
              isWaste(verdict) && monthlyCost > 0 ? `${count} (${formatDollars(monthlyCost)})` : String(count),
            );
          }),
        ]),
      ),
    ),
    ...present.flatMap((verdict) =>
      section(
        VERDICT_LABELS[verdict].heading,
        rowsOf(findings.filter((finding) => finding.verdict === verdict)),
        (rows) =>
          markdownTable(
            ["id", "what", "owner", "why", ">size", ">a month", ">unused", ...(details ? ["remedy"] : [])],
            rows.map(({ findings: [first], id, title, isNew, size, cost, unused }) => [
              id,
              `${isNew ? "**New** " : ""}${markdownText(title)}`,
              ...[
                first.owner ?? "",
                `${first.outlook ? `${OUTLOOK_LABELS[first.outlook]}: ` : ""}${details ? first.summary : first.cause}`,
                size,
                cost,
                unused,
              ].map(markdownText),
              ...(details ? [markdownProse(first.remedy)] : []),
            ]),
          ),
      ),
    ),
    ...goneLists(view).flatMap(({ heading, items }) => section(heading, items.map(goneText), bullets)),
    "",
    markdownText(
      `${where ? "" : notJudgedNote(view.notJudged, view.overdueSnapshots)} ${pricingNote(view.pricing)}`.trim(),
    ),
    "",
  ].join("\n");
}
