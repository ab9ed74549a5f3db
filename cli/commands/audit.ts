import type { Inventory } from "../../shared/audit/inventory.ts";
import type { Verdict } from "../../shared/audit/report.ts";
import { listed } from "../../shared/audit/words.ts";
import { InputError } from "../../shared/errors.ts";
import { examine } from "../../shared/providers/dialects.ts";
import { type Facet, NONE } from "../../shared/report/breakdown.ts";
import { toJson } from "../../shared/report/text.ts";
import { type View, viewOf } from "../../shared/report/view.ts";
import { type Condition, conditionText } from "../../shared/report/where.ts";
import { changesNote } from "../../shared/report/words.ts";
import type { FileFlags } from "../files.ts";
import { fixHints } from "../hints.ts";
import { inventoryFor } from "../inventory.ts";
import { complain, EXIT, print, screenOf } from "../output.ts";
import { conditionsOf, type FilterFlags, type LiveFlags, settingsOf } from "../settings.ts";

interface AuditFlags extends LiveFlags, FileFlags, FilterFlags {
  asOf?: Date;
  format: "table" | "json" | "csv" | "html" | "markdown" | "prometheus";
  details?: boolean;
  groupBy?: Facet;
  baseline?: string;
  failOn?: (Verdict | "new")[];
}

export async function auditCommand(flags: AuditFlags): Promise<void> {
  const { format, failOn = [], groupBy } = flags;
  if (failOn.includes("new") && !flags.baseline)
    throw new InputError("--fail-on new needs a --baseline to compare with.");
  const [settings, where] = [await settingsOf(flags), conditionsOf(flags)];
  const history = flags.baseline ? await import("../../shared/history/baseline.ts") : undefined;
  const baseline = await history?.readBaseline(flags.baseline ?? "", where.map(conditionText));
  const { inventory, failures, prices } = await inventoryFor(flags, settings);
  checkFilter(where, inventory);

  const examination = examine(inventory, { ...settings.options, prices, asOf: flags.asOf ?? new Date() });
  const changes = baseline && history?.changesSince(baseline, examination, inventory, settings.options);
  const view = viewOf(examination.report, { where, groupBy, changes });
  await print(await render(view, flags));

  // A table on a terminal has just shown the gaps, and CSV has nowhere to put them.
  const shown = format === "table" && process.stdout.isTTY;
  if (!shown) for (const gap of format === "csv" ? view.coverage.gaps : failures) complain(gap);
  if (changes && (format === "csv" || format === "prometheus")) complain(changesNote(view));
  if (failures.length > 0) process.exitCode = EXIT.readFailed;
  else if (failOn.some((gate) => isMet(gate, view))) process.exitCode = EXIT.matchedOrStopped;
}

/** A filter that cannot match would look like an all-clear. */
function checkFilter(where: readonly Condition[], { clusters }: Inventory): void {
  const names = clusters.map(({ name }) => name);
  for (const [key, value] of where)
    if (key === "cluster" && value !== NONE && !names.includes(value))
      throw new InputError(`no cluster named ${value} was read. Those read are: ${listed(names) || "none"}.`);
  if (where.some(([key]) => key === "owner"))
    for (const { name, namespaces, volumes } of clusters)
      if (namespaces.length === 0 && volumes.length > 0)
        complain(`no namespaces of ${name} were read, so --where owner misses any owner that is named on one.`);
}

/** Storage that is newly idle or kept is nobody's fault. */
function isMet(gate: Verdict | "new", { totals, findings, changes }: View): boolean {
  if (gate !== "new") return totals[gate].count > 0;
  const fresh = new Set(changes?.new);
  return findings.some(({ id, verdict }) => fresh.has(id) && verdict !== "idle" && verdict !== "kept");
}

async function render(view: View, flags: AuditFlags): Promise<string> {
  const { format, details = false } = flags;
  switch (format) {
    case "json":
      return toJson(view);
    case "csv":
      return (await import("../../shared/report/csv.ts")).toCsv(view.findings);
    case "html":
      return (await import("../../shared/report/html.tsx")).toHtml(view);
    case "markdown":
      return (await import("../../shared/report/document.ts")).toMarkdown(view, details);
    case "prometheus": {
      const [{ toPrometheus }, { seriesOf }] = await Promise.all([
        import("../../shared/report/prometheus.ts"),
        import("../../shared/report/series.ts"),
      ]);
      const gapCodes = view.coverage.codes.map(({ code }) => code);
      return toPrometheus([{ series: seriesOf(view.findings), gapCodes, auditedAt: Date.parse(view.asOf) }]);
    }
    case "table":
      return (await import("../../shared/report/table.ts")).toTable(view, screenOf(process.stdout), {
        details,
        hints: fixHints(view, flags),
      });
  }
}
