import type { Report, Verdict } from "../../shared/audit/report.ts";
import { audit } from "../../shared/providers/dialects.ts";
import { toJson } from "../../shared/report/text.ts";
import type { FileFlags } from "../files.ts";
import { inventoryFor } from "../inventory.ts";
import { complain, EXIT, print, screenOf } from "../output.ts";
import { type LiveFlags, settingsOf } from "../settings.ts";

interface AuditFlags extends LiveFlags, FileFlags {
  asOf?: Date;
  format: "table" | "json" | "csv" | "html";
  details?: boolean;
  failOn?: Verdict[];
}

export async function auditCommand(flags: AuditFlags): Promise<void> {
  const settings = await settingsOf(flags);
  const { inventory, failures, prices } = await inventoryFor(flags, settings);

  const report = audit(inventory, { ...settings.options, prices, asOf: flags.asOf ?? new Date() });
  await print(await render(report, flags));

  // A table on a terminal has just shown the gaps, and CSV has nowhere to put them.
  const shown = flags.format === "table" && process.stdout.isTTY;
  if (!shown) for (const gap of flags.format === "csv" ? report.coverage.gaps : failures) complain(gap);
  if (failures.length > 0) process.exitCode = EXIT.readFailed;
  else if (flags.failOn?.some((verdict) => report.totals[verdict].count > 0)) process.exitCode = EXIT.matchedOrStopped;
}

async function render(report: Report, { format, details = false }: AuditFlags): Promise<string> {
  switch (format) {
    case "json":
      return toJson(report);
    case "csv":
      return (await import("../../shared/report/csv.ts")).toCsv(report.findings);
    case "html":
      return (await import("../../shared/report/html.tsx")).toHtml(report);
    case "table":
      return (await import("../../shared/report/table.ts")).toTable(report, screenOf(process.stdout), details);
  }
}
