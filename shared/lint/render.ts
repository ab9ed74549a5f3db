import { isAbsolute, normalize, relative, sep } from "node:path";
import { LINT_RULE_NAMES, LINT_RULES } from "../audit/lint-rules.ts";
import { plural } from "../audit/words.ts";
import { nameOfFile } from "../files/documents.ts";
import { hanging, paint, type Screen, type Style } from "../report/terminal.ts";
import { printable, toJson } from "../report/text.ts";
import { IGNORE, type LintReport } from "./lint.ts";
import { type Problem, SEVERITIES, type Severity } from "./problem.ts";

const STYLES: Record<Severity, Style> = { error: ["bold", "red"], warning: ["bold", "yellow"], note: "bold" };

function summaryOf({ problems, objects, silenced }: LintReport): string {
  const counts = SEVERITIES.map(
    (severity) => [problems.filter((it) => it.severity === severity).length, severity] as const,
  );
  const found = counts.flatMap(([count, severity]) => (count > 0 ? plural(count, severity) : []));
  return `${found.join(", ") || "No problems"} in ${plural(objects, "object")}${silenced > 0 ? `; ${silenced} silenced` : ""}.`;
}

const textOf = ({ object, template, message, remedy }: Problem): string =>
  printable(`${object}${template ? `, from ${template}` : ""}: ${message} ${remedy}`);

export function lintTable(report: LintReport, screen: Screen): string {
  const lines = report.problems.flatMap((problem) => {
    const { file, line, severity, rule, found, corrected } = problem;
    return [
      `${printable(nameOfFile(file))}:${line}  ${paint(screen, STYLES[severity], severity)}  ${rule}`,
      ...hanging(screen, "  ", textOf(problem)),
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
      ? [paint(screen, "dim", `To silence one, annotate its object with ${IGNORE}: RULE.`)]
      : [];
  return [...lines, summaryOf(report), ...hint, ""].join("\n");
}

/** From the working folder, which in a pipeline is the repository's root. */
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
  return [...lines, summaryOf(report), ""].join("\n");
}

export function lintAsSarif({ problems }: LintReport, version: string): string {
  const rules = Object.entries(LINT_RULES).map(([id, text]) => ({ id, shortDescription: { text } }));
  const results = problems.map((problem) => {
    const { rule, severity, file, line } = problem;
    const uri = file === "-" ? "stdin" : inRepository(file).split("/").map(encodeURIComponent).join("/");
    return {
      ...{ ruleId: rule, ruleIndex: LINT_RULE_NAMES.indexOf(rule), level: severity },
      // In SARIF's plain text, brackets make links and braces placeholders.
      message: { text: textOf(problem).replace(/[[\]]/g, "\\$&").replace(/[{}]/g, "$&$&") },
      locations: [{ physicalLocation: { artifactLocation: { uri }, region: { startLine: line } } }],
    };
  });
  return toJson({
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [{ tool: { driver: { name: "pv-auditor", version, rules } }, results }],
  });
}
