import { stringify } from "csv-stringify/sync";
import type { Finding } from "../model/report.ts";
import { printable } from "../util/text.ts";

export const CSV_COLUMNS = [
  "id",
  "rule",
  "verdict",
  "cluster",
  "namespace",
  "claim",
  "volume",
  "disk",
  "snapshot",
  "region",
  "sizeGiB",
  "monthlyCost",
  "cause",
  "summary",
  "evidence",
  "remedy",
  "prevention",
  "actions",
  "owner",
  "unusedSince",
  "unusedSinceSource",
  "unusedAtLeast",
  "leakOn",
  "outlook",
  "storageClass",
  "canOverride",
] as const satisfies readonly (keyof Finding)[];

/**
 * Renders rows as CSV. A cell with spaces or punctuation such as a semicolon is quoted, because some spreadsheets split
 * on semicolons. A cell that a spreadsheet would run as a formula is escaped.
 */
export const toCsv = (rows: readonly object[], columns: readonly string[] = CSV_COLUMNS): string =>
  stringify([...rows], {
    header: true,
    columns: [...columns],
    escape_formulas: true,
    quoted_match: /[^\w./-]/,
    cast: {
      string: (text) => printable(text).trimStart(),
      boolean: String,
      object: (list) => printable(Object.values(list).join(" ")),
    },
  });
