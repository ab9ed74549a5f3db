import { type Finding, isWaste, type Signal, VERDICTS, type Verdict } from "../model/report.ts";
import { plural, printable } from "../util/text.ts";
import { formatTime } from "../util/time.ts";
import { groupedBy, type Row, rowsIn } from "./rows.ts";
import { paint, type Screen, type Style, withCommands, wrapIndented } from "./terminal.ts";
import {
  factsBesideSignals,
  formatDollars,
  hiddenNote,
  notJudgedNote,
  OUTLOOK_LABELS,
  pricingNote,
  size,
  VERDICT_LABELS,
} from "./text.ts";
import { groupName, unpricedGiB, type View } from "./view.ts";
import { changesNote, costChangeNote, goneLists, goneText, likelyWasteNote, totalsText } from "./words.ts";

const COLOURS: Record<Verdict, Style> = {
  "at-risk": ["bold", "red"],
  broken: ["bold", "magenta"],
  leak: ["bold", "yellow"],
  unknown: ["bold", "cyan"],
  idle: "bold",
  kept: "bold",
};

const INDENT = " ".repeat(18);
/** If a table has more rows than this, the findings' summaries are shown only with --details. */
const MOST_ROWS_EXPLAINED = 12;

export interface TableOptions {
  details: boolean;
  /** Suggested `pv-auditor fix` commands for the findings shown, which are printed below the table. */
  hints: readonly string[];
}

interface Layout {
  screen: Screen;
  details: boolean;
  explains: boolean;
  showsOwner: boolean;
  rowsOf(findings: readonly Finding[]): Row[];
}

export function toTable(view: View, screen: Screen, { details, hints }: TableOptions): string {
  const { findings, groupBy, groups = [], where } = view;
  const rowsOf = rowsIn(view, !details);
  const explains = details || rowsOf(findings).length <= MOST_ROWS_EXPLAINED;
  const layout = { screen, details, explains, rowsOf, showsOwner: groupBy !== "owner" };
  const byGroup = new Map(groupBy && groupedBy(findings, (it) => [it[groupBy]]).map((own) => [own[0][groupBy], own]));
  // A filtered report omits the note about the disks and snapshots that the audit did not judge. Those resources have
  // no owner or namespace, so the filter cannot be applied to them.
  const notJudged = where ? "" : notJudgedNote(view.notJudged, view.overdueSnapshots);
  const lines = [
    ...wrapIndented(
      screen,
      "",
      `Storage audit, ${formatTime(view.asOf)}${where ? `, of ${where.join(" ")}` : ""}`,
      "bold",
    ),
    ...(findings.length > 0
      ? ["", paint(screen, "dim", `${columns({ id: "ID", size: "SIZE", cost: "A MONTH", unused: "UNUSED" })}WHAT`)]
      : []),
    ...(groupBy
      ? groups.flatMap(({ name, totals }) => [
          "",
          ...wrapIndented(screen, "", `${groupName(name, groupBy)}: ${totalsText(totals)}`, ["bold", "underline"]),
          ...sections(byGroup.get(name) ?? [], layout, false),
        ])
      : sections(findings, layout, true).slice(1)),
    ...goneLists(view).flatMap(({ heading, items }) => [
      "",
      paint(screen, "bold", heading.toUpperCase()),
      ...items.flatMap((item) => wrapIndented(screen, "  - ", goneText(item))),
    ]),
    "",
    ...totals(view, screen),
    ...[changesNote(view), costChangeNote(view), hiddenNote(view)].filter(Boolean),
    "",
    ...coverage(view, screen),
    ...(notJudged ? wrapIndented(screen, "", notJudged) : []),
    ...wrapIndented(screen, "", pricingNote(view.pricing), "dim"),
    ...hints.flatMap((hint) => withCommands(screen, "", hint)),
  ];
  if (!details && findings.length > 0)
    lines.push(paint(screen, "dim", "Add --details to see each finding's evidence, and how to fix and prevent it."));
  return `${lines.join("\n")}\n`;
}

const columns = ({ id, size, cost, unused }: Pick<Row, "id" | "size" | "cost" | "unused">): string =>
  `    ${id.padEnd(12)} ${size.padStart(10)} ${cost.padStart(10)} ${unused.padStart(9)}  `;

function sections(all: readonly Finding[], layout: Layout, withMeanings: boolean): string[] {
  const { screen } = layout;
  return VERDICTS.flatMap((verdict) => {
    const findings = all.filter((finding) => finding.verdict === verdict);
    if (findings.length === 0) return [];
    const { heading, meaning, one } = VERDICT_LABELS[verdict];
    const lead = withMeanings ? "" : `${paint(screen, COLOURS[verdict], one)}: `;
    return [
      ...(withMeanings
        ? ["", `${paint(screen, COLOURS[verdict], heading.toUpperCase())}  ${paint(screen, "dim", meaning)}`]
        : []),
      ...groupedBy(findings, ({ cause, rule, outlook }) => [cause, rule, outlook]).flatMap((own) => [
        `  ${lead}${own[0].outlook ? `${OUTLOOK_LABELS[own[0].outlook]}: ` : ""}${printable(own[0].cause)}  ${paint(screen, "dim", own[0].rule)}`,
        ...layout.rowsOf(own).flatMap((row) => rowLines(row, layout)),
      ]),
    ];
  });
}

function rowLines(row: Row, { screen, details, explains, showsOwner }: Layout): string[] {
  const [first, another] = row.findings;
  const owner = showsOwner && first.owner ? ` (${first.owner})` : "";
  return [
    ...wrapIndented(screen, columns(row), `${row.isNew ? "NEW " : ""}${row.title}${owner}`, "bold"),
    ...(explains ? wrapIndented(screen, INDENT, `${another ? "For example: " : ""}${first.summary}`) : []),
    ...(details ? describeInFull(first, screen) : []),
  ];
}

function describeInFull(finding: Finding, screen: Screen): string[] {
  const field = (label: string, text: string): string[] =>
    withCommands(screen, `      ${label}`.padEnd(INDENT.length), text);
  const list = (label: string, facts: readonly string[]): string[] =>
    facts.flatMap((fact, index) =>
      wrapIndented(screen, `${`      ${index === 0 ? label : ""}`.padEnd(INDENT.length)}- `, fact),
    );
  const signals = (toward: Signal["toward"]): string[] =>
    finding.signals.filter((signal) => signal.toward === toward).map(({ text }) => text);
  return [
    ...field("Objects", [finding.volume, finding.disk, finding.snapshot].filter(Boolean).join(", ")),
    ...list("Evidence", factsBesideSignals(finding)),
    ...list("Waste?", signals("waste")),
    ...list("Wanted?", signals("wanted")),
    ...field("Remedy", finding.remedy),
    ...field("Prevention", finding.prevention),
    ...field("Actions", finding.actions.join(", ")),
    "",
  ];
}

function totals({ totals, likelyWaste, findings, where }: View, screen: Screen): string[] {
  if (findings.length === 0) return [where ? "No finding matches." : "No findings in what was read."];
  return [
    paint(screen, "bold", "TOTALS"),
    ...VERDICTS.filter((verdict) => totals[verdict].count > 0).map((verdict) => {
      const { count, monthlyCost } = totals[verdict];
      const unpriced = unpricedGiB(findings.filter((finding) => finding.verdict === verdict));
      const costs = [
        isWaste(verdict) && monthlyCost > 0 && `${formatDollars(monthlyCost).padStart(11)} a month`,
        unpriced > 0 && `${size(unpriced)} with no price`,
      ];
      return `  ${VERDICT_LABELS[verdict].heading.padEnd(14)}${String(count).padStart(6)}   ${costs.filter(Boolean).join(", and ")}`.trimEnd();
    }),
    ...(likelyWaste.count > 0 ? wrapIndented(screen, "  ", likelyWasteNote(likelyWaste)) : []),
  ];
}

function coverage({ coverage, unseen }: View, screen: Screen): string[] {
  if (coverage.complete && unseen.length === 0) return ["Coverage is complete."];
  const section = (heading: string, about: string, items: readonly string[]): string[] =>
    items.length === 0
      ? []
      : [
          `${paint(screen, COLOURS.unknown, heading)}  ${about}`,
          ...items.flatMap((item) => wrapIndented(screen, "  - ", item)),
          "",
        ];
  return [
    ...section("COVERAGE", plural(coverage.gaps.length, "gap"), coverage.gaps),
    ...section("NOT SEEN", "not available to the audit, which went ahead without them", unseen),
  ];
}
