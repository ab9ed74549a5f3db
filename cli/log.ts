import type { Log } from "../shared/jobs/deployment.ts";
import type { Report } from "../shared/model/report.ts";
import { printable } from "../shared/util/text.ts";
import { say } from "./output.ts";

type Details = Record<string, unknown> & { totals?: Report["totals"]; gaps?: string[] };

/** Formats a log entry for a terminal, with only the fields that a person would read. */
function formatPlainly(message: string, { totals, gaps = [], cluster, state, reason }: Details): string[] {
  const counts =
    totals && Object.entries(totals).flatMap(([verdict, { count }]) => (count ? `${count} ${verdict}` : []));
  const facts = [counts && (counts.join(", ") || "no findings"), cluster, state, reason].filter(Boolean);
  return [[message, ...facts].join(": "), ...gaps.map((gap) => `not read: ${gap}`)];
}

const at =
  (level: string): Log["info"] =>
  (message, details) => {
    const now = new Date();
    if (process.stderr.isTTY)
      say(...formatPlainly(message, details).map((line) => `${now.toTimeString().slice(0, 8)} ${printable(line)}`));
    else say(JSON.stringify({ timestamp: now, level, message, ...details }));
  };

export const log: Log = { info: at("INFO"), warn: at("WARN"), error: at("ERROR") };
