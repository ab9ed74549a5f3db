import { isAbsolute, normalize, relative, sep } from "node:path";
import { LINT_RULE_NAMES, LINT_RULES } from "../model/lint-rules.ts";
import { paint, type Screen, type Style, wrapIndented } from "../report/terminal.ts";
import { nameOfFile } from "../util/documents.ts";
import { capitalise, plural, printable, toJson } from "../util/text.ts";
import type { LintReport } from "./lint.ts";
import { IGNORE, type Problem, SEVERITIES, type Severity } from "./problem.ts";

const STYLES: Record<Severity, Style> = { error: ["bold", "red"], warning: ["bold", "yellow"], note: "bold" };

function summaryOf({ problems, objects, silenced, skipped }: LintReport): string {
  const counts = SEVERITIES.map(
    (severity) => [problems.filter((it) => it.severity === severity).length, severity] as const,
  );
  const found = counts.flatMap(([count, severity]) => (count > 0 ? plural(count, severity) : []));
  const parts = [
    `${found.join(", ") || "No problems"} in ${plural(objects, "object")}`,
    silenced > 0 && `${silenced} silenced`,
    skipped.length > 0 && `${plural(skipped.length, "template")} not checked`,
  ];
  return `${parts.filter(Boolean).join("; ")}.`;
}

const textOf = ({ object, template, message, remedy }: Problem): string =>
  printable(`${object}${template ? `, from ${template}` : ""}: ${message} ${remedy}`);

export function lintTable(report: LintReport, screen: Screen): string {
  const lines = report.problems.flatMap((problem) => {
    const { file, line, severity, rule, found, corrected } = problem;
    return [
      `${printable(nameOfFile(file))}:${line}  ${paint(screen, STYLES[severity], severity)}  ${rule}`,
      ...wrapIndented(screen, "  ", textOf(problem)),
      ...(found ? [paint(screen, "dim", `    found  ${printable(found)}`)] : []),
      paint(
        screen,
        "cyan",
        `    ${found.replace(/^[-"\s]+/, "").startsWith(corrected.split(":")[0] ?? "") ? "write" : "add  "}  ${corrected}`,
      ),
      "",
    ];
  });
  const hint =
    report.problems.length > 0
      ? [paint(screen, "dim", `To silence a problem, annotate its object with ${IGNORE}: RULE.`)]
      : [];
  const skipped = report.skipped.flatMap(({ file, reason }) => [
    `${printable(file)}  ${paint(screen, STYLES.warning, "not checked")}`,
    ...wrapIndented(screen, "  ", printable(capitalise(reason))),
    "",
  ]);
  return [...lines, ...skipped, summaryOf(report), ...hint, ""].join("\n");
}

/** Makes a path relative to the working folder, which in a pipeline is the repository's root. */
const inRepository = (file: string): string =>
  (isAbsolute(file) ? relative(".", file) : normalize(file)).split(sep).join("/");

export function lintForGitHub(report: LintReport): string {
  const data = (text: string): string => text.replaceAll("%", "%25");
  const property = (text: string): string => data(printable(text)).replaceAll(":", "%3A").replaceAll(",", "%2C");
  const lines = report.problems.map((problem) => {
    const { severity, file, line, rule } = problem;
    const place = file === "-" ? "" : `file=${property(inRepository(file))},line=${line},`;
    return `::${severity === "note" ? "notice" : severity} ${place}title=${rule}::${data(textOf(problem))}`;
  });
  const skipped = report.skipped.map(
    ({ file, reason }) =>
      `::warning file=${property(inRepository(file))},title=not checked::${data(printable(capitalise(reason)))}`,
  );
  return [...lines, ...skipped, summaryOf(report), ""].join("\n");
}

const uriOf = (file: string): string =>
  file === "-" ? "stdin" : inRepository(file).split("/").map(encodeURIComponent).join("/");

/** Escapes text for a SARIF message. SARIF treats `[...]` as a link and `{...}` as a placeholder. */
const sarifText = (text: string): string => text.replace(/[[\]]/g, "\\$&").replace(/[{}]/g, "$&$&");

export function lintAsSarif({ problems, skipped }: LintReport, version: string): string {
  const rules = Object.entries(LINT_RULES).map(([id, text]) => ({ id, shortDescription: { text } }));
  const results = problems.map((problem) => {
    const { rule, severity, file, line } = problem;
    return {
      ruleId: rule,
      ruleIndex: LINT_RULE_NAMES.indexOf(rule),
      level: severity,
      message: { text: sarifText(textOf(problem)) },
      locations: [{ physicalLocation: { artifactLocation: { uri: uriOf(file) }, region: { startLine: line } } }],
    };
  });
  const notifications = skipped.map(({ file, reason }) => ({
    level: "warning",
    message: { text: sarifText(printable(`Not checked: ${reason}`)) },
    locations: [{ physicalLocation: { artifactLocation: { uri: uriOf(file) } } }],
  }));
  return toJson({
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [
      {
        tool: { driver: { name: "pv-auditor", version, rules } },
        invocations: [{ executionSuccessful: true, toolExecutionNotifications: notifications }],
        results,
      },
    ],
  });
}
