import { createInterface } from "node:readline/promises";
import { isFinal, type Plan } from "../shared/actions/plan.ts";
import { describePlan } from "../shared/actions/steps/index.ts";
import { totalOf } from "../shared/audit/audit.ts";
import { command, plural } from "../shared/audit/words.ts";
import { hanging, paint } from "../shared/report/terminal.ts";
import { monthly, printable, size } from "../shared/report/text.ts";
import { complain, say, screenOf } from "./output.ts";

export interface PromptFlags {
  dryRun?: boolean;
  yes?: boolean;
  confirm?: string[];
}

const PLANS_IN_FULL = 5;

/** The plan is what the command reports, so it goes to stdout. A long list gives the steps of its first only. */
export function showPlans(plans: readonly Plan[]): void {
  const screen = screenOf(process.stdout);
  const lines = plans.flatMap((plan, index) => {
    const facts = [size(plan.sizeGiB), monthly(plan.monthlyCost)].filter(Boolean).join(", ");
    const heading = hanging(screen, "", `${plan.kind} ${plan.title} (${plan.findingId}, ${facts})`, "bold");
    if (plans.length > PLANS_IN_FULL && index > 0) return heading;
    return [
      ...heading,
      ...describePlan(plan).flatMap((step, at) => hanging(screen, `${String(at + 1).padStart(4)}. `, step)),
      "",
    ];
  });
  if (plans.length > 1) {
    const gib = plans.reduce((sum, plan) => sum + (plan.sizeGiB ?? 0), 0);
    lines.push(
      paint(
        screen,
        "bold",
        `In all: ${plural(plans.length, "action")}, ${size(gib)}, ${monthly(totalOf(plans).monthlyCost || null)}`,
      ),
      "",
    );
  }
  process.stdout.write(`${lines.join("\n")}\n`);
}

/** Whether the person says yes. Where there is no way back, they must also give the volume's name. */
export async function consents(question: string, flags: PromptFlags, plans: readonly Plan[] = []): Promise<boolean> {
  const unconfirmed = plans
    .filter(isFinal)
    .map(({ target }) => target.volume?.name ?? "")
    .filter((name) => !flags.confirm?.includes(name));
  if (flags.yes) {
    for (const name of unconfirmed)
      complain(`${name} would be deleted with no snapshot. To agree, add ${command`--confirm ${name}`}.`);
    return unconfirmed.length === 0;
  }
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answers = terminal[Symbol.asyncIterator]();
  const ask = async (prompt: string): Promise<string> => {
    terminal.setPrompt(prompt);
    terminal.prompt();
    const { value } = await answers.next();
    if (value === undefined) say("", "No answer came. Where nobody can be asked, pass --yes.");
    return String(value ?? "").trim();
  };
  try {
    for (const name of unconfirmed)
      if ((await ask(`There is no way back. Type ${printable(name)} to delete it: `)) !== name) return false;
    return (
      (unconfirmed.length > 0 && unconfirmed.length === plans.length) ||
      /^y(es)?$/i.test(await ask(`${question} [y/N] `))
    );
  } finally {
    terminal.close();
  }
}
