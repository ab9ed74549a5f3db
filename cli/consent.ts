import { createInterface } from "node:readline/promises";
import type { Action } from "../shared/actions/action.ts";
import { consequencesOf, type PricingOptions } from "../shared/actions/consequences.ts";
import { isIrreversible, type Plan } from "../shared/actions/plan.ts";
import { describePlan, stepsOf } from "../shared/actions/steps/index.ts";
import { keepNote } from "../shared/audit/evidence/keep-marks.ts";
import { totalOf } from "../shared/audit/totals.ts";
import { paint, type Screen, wrapIndented } from "../shared/report/terminal.ts";
import { monthly, size } from "../shared/report/text.ts";
import { command } from "../shared/util/shell.ts";
import { plural, printable } from "../shared/util/text.ts";
import { complain, print, say, screenOf } from "./output.ts";

export interface PromptFlags {
  dryRun?: boolean;
  yes?: boolean;
  confirm?: string[];
}

const PLANS_IN_FULL = 5;

/**
 * Prints the plans to stdout in two groups: the irreversible plans, and then the reversible plans. If there are many
 * plans, only the first in each group is printed with its steps.
 */
export function showPlans(
  actions: readonly Pick<Action, "plan" | "step">[],
  pricingOptions: PricingOptions,
): Promise<void> {
  const plans = actions.map(({ plan }) => plan);
  const nextStepOf = new Map(
    actions.map(({ plan, step }) => [plan, stepsOf(plan).findIndex(({ name }) => name === step)]),
  );
  const screen = screenOf(process.stdout);
  const lead = consequencesOf(plans, pricingOptions, "until you run pv-auditor expire").flatMap((line) =>
    wrapIndented(screen, "", line, line.includes("NO SNAPSHOT") ? ["bold", "red"] : undefined),
  );
  const sorted = plans.toSorted((a, b) => Number(isIrreversible(b)) - Number(isIrreversible(a)));
  const lines = sorted.flatMap((plan, index) => {
    const facts = [
      plan.findingId,
      size(plan.sizeGiB),
      monthly(plan.monthlyCost),
      isIrreversible(plan) && "NO SNAPSHOT",
    ];
    const heading = wrapIndented(
      screen,
      "",
      `${plan.kind} ${plan.title} (${facts.filter(Boolean).join(", ")})`,
      "bold",
    );
    const previous = sorted[index - 1];
    if (plans.length > PLANS_IN_FULL && previous && isIrreversible(previous) === isIrreversible(plan))
      return [...heading, ...describeOverride(plan, screen)];
    return [
      ...(plans.length > PLANS_IN_FULL && previous ? [""] : []),
      ...heading,
      ...describeOverride(plan, screen),
      ...describePlan(plan).flatMap((step, at) =>
        wrapIndented(
          screen,
          `${String(at + 1).padStart(4)}. `,
          at < (nextStepOf.get(plan) ?? 0) ? `Done already: ${step}` : step,
        ),
      ),
      ...(plan.kind === "keep" ? wrapIndented(screen, "      ", `Kept ${keepNote(plan)}`) : []),
      "",
    ];
  });
  if (plans.length > 1) {
    const gib = plans.reduce((sum, plan) => sum + (plan.sizeGiB ?? 0), 0);
    const inAll = `In all: ${plural(plans.length, "action")}, ${size(gib)}, ${monthly(totalOf(plans).monthlyCost || null)}`;
    lines.push(paint(screen, "bold", inAll), ...(plans.length > PLANS_IN_FULL ? lead : []), "");
  }
  return print(`${[...lead, ...(lead.length > 0 ? [""] : []), ...lines].join("\n")}\n`);
}

/**
 * --override deletes storage despite evidence that it is still wanted. Returns the lines that show the user that
 * evidence, and any warnings. These lines are always printed, even in a long list of plans.
 */
function describeOverride({ override, endsQuarantineOf }: Plan, screen: Screen): string[] {
  if (!override || endsQuarantineOf) return [];
  return [
    ...override.overruled.flatMap(({ text }) => wrapIndented(screen, "  Overrules: ", text, "yellow")),
    ...override.warnings.flatMap((text) => wrapIndented(screen, "  Warning:   ", text, "yellow")),
  ];
}

/** Asks the user to approve the plans. For a delete that cannot be undone, the user must also give the PV's name. */
export async function askForConsent(
  question: string,
  flags: PromptFlags,
  plans: readonly Plan[] = [],
): Promise<boolean> {
  const unconfirmed = plans
    .filter(isIrreversible)
    .map(({ target }) => target.volume?.name ?? "")
    .filter((name) => !flags.confirm?.includes(name));
  if (flags.yes) {
    for (const name of unconfirmed)
      complain(
        `${name} would be deleted with no snapshot, so its data could not be restored. To agree, ` +
          `add ${command`--confirm ${name}`}.`,
      );
    return unconfirmed.length === 0;
  }
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answers = terminal[Symbol.asyncIterator]();
  const ask = async (prompt: string): Promise<string> => {
    terminal.setPrompt(prompt);
    terminal.prompt();
    const { value } = await answers.next();
    if (value === undefined) say("", "No answer came. To run without a prompt, as in a script, pass --yes.");
    return String(value ?? "").trim();
  };
  try {
    for (const name of unconfirmed)
      if (
        (await ask(
          `No snapshot is taken, so this PV's data cannot be restored. Type ${printable(name)} to delete it: `,
        )) !== name
      )
        return false;
    return (
      (unconfirmed.length > 0 && unconfirmed.length === plans.length) ||
      /^y(es)?$/i.test(await ask(`${question} [y/N] `))
    );
  } finally {
    terminal.close();
  }
}
