import { splitAtCommands } from "../report/text.ts";
import { commandOf } from "../util/shell.ts";
import type { Forecast } from "./forecast.ts";

/**
 * Adds `--context` flags (`--kube-context` for Helm) to each command that a forecast suggests. Without them, a pasted
 * command would run against the reader's current cluster, which may be the wrong one. The first of `contexts` is the
 * cluster that was forecast.
 */
export function withContexts(forecast: Forecast, contexts: readonly string[]): Forecast {
  const [first] = contexts;
  if (!first) return forecast;
  const flags: Record<string, string[]> = {
    kubectl: ["--context", first],
    helm: ["--kube-context", first],
    "pv-auditor": contexts.flatMap((context) => ["--context", context]),
  };
  const extend = (command: string): string => {
    const words = flags[command.split(" ")[0] ?? ""];
    return words ? `${command} ${commandOf(words).slice(1, -1)}` : command;
  };
  const inText = (text: string): string =>
    splitAtCommands(text)
      .map((part, at) => (at % 2 === 1 ? `\`${extend(part)}\`` : part))
      .join("");
  const inAdvice = <Item extends { advice: string }>(item: Item): Item => ({ ...item, advice: inText(item.advice) });
  return {
    ...forecast,
    outcomes: forecast.outcomes.map(inAdvice),
    snapshots: forecast.snapshots.map(inAdvice),
    notes: forecast.notes.map(inText),
  };
}
