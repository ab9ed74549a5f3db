import { paint, type Screen, wrapIndented } from "../shared/report/terminal.ts";
import type { Check } from "../shared/util/check.ts";

export function checkLines(screen: Screen, { subject, ok, detail }: Check): string[] {
  const [first = "", ...rest] = wrapIndented(screen, " ".repeat(8), `${subject}: ${detail}`);
  return [`  ${paint(screen, ok ? "green" : "red", ok ? "ok  " : "FAIL")}  ${first.trimStart()}`, ...rest];
}
