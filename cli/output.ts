import type { Screen } from "../shared/report/terminal.ts";
import { InputError } from "../shared/util/errors.ts";
import { formatNumber, printable } from "../shared/util/text.ts";

export const EXIT = { done: 0, matchedOrStopped: 1, badInput: 2, readFailed: 3 } as const;

const WIDEST = 100;
const NARROWEST = 80;

export function screenOf(stream: NodeJS.WriteStream): Screen {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  const wanted = FORCE_COLOR ? FORCE_COLOR !== "0" : stream.isTTY && TERM !== "dumb";
  return { width: Math.max(NARROWEST, Math.min(WIDEST, stream.columns || WIDEST)), colour: !NO_COLOR && !!wanted };
}

/**
 * Writes a report or a plan to stdout. A closed pipe, as when the output goes to `head`, is not treated as an error.
 */
export function print(text: string): Promise<void> {
  return new Promise((resolve, reject) =>
    process.stdout.write(text, (error?: NodeJS.ErrnoException | null) => {
      if (!error || error.code === "EPIPE" || error.code === "ERR_STREAM_DESTROYED") resolve();
      else reject(new InputError(`standard output could not be written: ${error.message}.`));
    }),
  );
}

/** Writes to stderr, because stdout is kept for reports and plans. */
export function say(...lines: string[]): void {
  process.stderr.write(`${lines.join("\n")}\n`);
}

export function complain(message: string): void {
  say(`pv-auditor: ${printable(message)}`);
}

const REDRAW_MS = 100;

/** Runs `work` while a progress line counts the objects read. The line is shown only if stderr is a terminal. */
export async function withProgress<Result>(
  work: (progress: (what: string) => void) => Promise<Result>,
): Promise<Result> {
  if (!process.stderr.isTTY) return work(() => {});
  const started = Date.now();
  let objects = 0;
  let reading = "";
  const timer = setInterval(() => {
    const seconds = Math.floor((Date.now() - started) / 1000);
    const line = reading ? `Reading ${printable(reading)}: ${formatNumber(objects)} objects` : "Connecting";
    process.stderr.write(`\r\x1b[K${line.slice(0, NARROWEST - 10)} (${seconds}s)`);
  }, REDRAW_MS);
  try {
    return await work((what) => {
      objects++;
      reading = what;
    });
  } finally {
    clearInterval(timer);
    process.stderr.write("\r\x1b[K");
  }
}
