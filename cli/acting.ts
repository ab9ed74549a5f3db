import { randomBytes } from "node:crypto";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Action, changesOf, hasEnded, isRestorable, type Journal } from "../shared/actions/action.ts";
import { runRound } from "../shared/actions/engine.ts";
import { begin } from "../shared/actions/lifecycle.ts";
import { digestOf, type Plan } from "../shared/actions/plan.ts";
import type { World } from "../shared/actions/world.ts";
import { command } from "../shared/audit/words.ts";
import { kindsWith } from "../shared/kubernetes/kinds.ts";
import { hanging, withCommands } from "../shared/report/terminal.ts";
import { localReach } from "../shared/scope/local.ts";
import { worldOf } from "../shared/scope/world.ts";
import { consents, type PromptFlags, showPlans } from "./consent.ts";
import { EXIT, say, screenOf } from "./output.ts";
import { type Receipt, Receipts, readReceipt } from "./receipts.ts";

export interface ActFlags extends PromptFlags {
  deadline?: number;
}

const AT_ONCE = 8;
const WHO = process.env.USER ?? process.env.USERNAME ?? "an unnamed user";

export const scopeId = (local: Receipt["local"]): string => `local-${digestOf(local).slice(0, 8)}`;

export function newReceipt(plan: Plan, local: Receipt["local"]): Receipt {
  const at = Date.now();
  const id = `${plan.kind}-${randomBytes(8).toString("hex")}`;
  return { ...begin(id, plan, { by: `${WHO}, on the command line`, at, startsAt: at }), local };
}

export function localWorld({ scope, settings }: Receipt["local"]): World {
  const reach = localReach(scope, { kinds: kindsWith(settings.workloadKinds), timeoutMs: settings.timeoutMs });
  return worldOf(reach, settings.options, Date.now);
}

/** Opens the folder of the first file, with every named receipt in it. A dry run takes no lock. */
export async function withNamedReceipts(
  files: readonly string[],
  flags: PromptFlags,
  work: (named: Receipt[], receipts: Receipts) => Promise<void>,
): Promise<void> {
  const read = await Promise.all(files.map(async (file) => ({ file, receipt: await readReceipt(file) })));
  await withReceipts(dirname(files[0] ?? "."), flags, (receipts) =>
    work([...new Set(read.map(({ receipt, file }) => receipts.adopt(receipt, file)))], receipts),
  );
}

export const withReceipts = async (
  folder: string,
  { dryRun }: PromptFlags,
  work: (receipts: Receipts) => Promise<void>,
): Promise<void> => (dryRun ? work(await Receipts.read(folder)) : Receipts.using(folder, work));

/** Shows the plans, asks, runs them to their end, and sets the exit status. `abandoned` end with the yes. */
export async function carryOut(
  actions: readonly Receipt[],
  receipts: Receipts,
  flags: ActFlags,
  abandoned: readonly Receipt[] = [],
): Promise<void> {
  const plans = actions.map(({ plan }) => plan);
  showPlans(plans);
  if (flags.dryRun) return say("This was a dry run: nothing was changed.");
  if (!(await consents("Go ahead?", flags, plans))) {
    process.exitCode = EXIT.matchedOrStopped;
    return say("Nothing was changed.");
  }

  const worlds = new Map<string, World>();
  for (const { plan, local } of actions) if (!worlds.has(plan.scope)) worlds.set(plan.scope, localWorld(local));
  for (const action of abandoned) await receipts.save(action);
  for (const action of actions) {
    // Time spent interrupted does not count against a deadline.
    Object.assign(action, { waiting: undefined, dueAt: Date.now() });
    await receipts.save(action);
  }
  const runner = {
    journal: narrated(receipts, actions.length > 1),
    worldOf: async (scope: string) => worlds.get(scope) as World,
    now: Date.now,
    concurrency: AT_ONCE,
    deadlineMs: flags.deadline,
  };
  let open: Action[] = [...actions];
  while (open.length > 0) {
    await sleep(
      Math.max(
        0,
        open.reduce((soonest, { dueAt = 0 }) => Math.min(soonest, dueAt), Number.POSITIVE_INFINITY) - Date.now(),
      ),
    );
    open = (await runRound(open, runner)).filter((action) => !hasEnded(action));
  }

  for (const action of actions) say("", ...epilogue(action, receipts.fileOf(action)));
  const stopped = actions.filter(({ state }) => state !== "done").length;
  if (actions.length > 1) say("", `${actions.length - stopped} done, ${stopped} stopped.`);
  if (stopped > 0) process.exitCode = EXIT.matchedOrStopped;
}

/** Prints each change and each new wait as it is saved. */
function narrated(receipts: Receipts, withTitles: boolean): Journal {
  const told = new Set<string>();
  const screen = screenOf(process.stderr);
  return {
    load: (id) => receipts.load(id),
    lock: (keys, holder) => receipts.lock(keys, holder),
    async save(action) {
      await receipts.save(action);
      const changes = action.trail.filter(({ type }) => type === "change").map(({ text }) => text);
      for (const text of [...changes, ...(action.waiting ? [`Waiting for ${action.waiting.reason}`] : [])]) {
        if (!told.has(action.id + text))
          say(...hanging(screen, "  ", withTitles ? `${action.plan.title}: ${text}` : text));
        told.add(action.id + text);
      }
    },
  };
}

function epilogue(action: Action, file: string): string[] {
  const screen = screenOf(process.stderr);
  const { state, plan, outcome } = action;
  const changes = changesOf(action);
  const lines = hanging(screen, "", `${state === "done" ? "Done" : "Stopped"}: ${plan.kind} ${plan.title}`, [
    "bold",
    state === "done" ? "green" : "red",
  ]);
  if (outcome)
    lines.push(
      ...withCommands(
        screen,
        "  ",
        outcome
          .replace("under another name", "under another name (--as NAMESPACE/NAME)")
          .replace(
            "working on this volume.",
            "working on this volume. Give its receipt to resume, or to restore to call it off.",
          ),
      ),
    );
  if (state !== "done")
    lines.push(
      changes.length > 0 ? "  Already changed:" : "  Nothing was changed.",
      ...changes.flatMap((change) => hanging(screen, "    - ", change)),
    );
  lines.push(
    ...withCommands(
      screen,
      "  ",
      isRestorable(action) ? `To put it back, run ${command`pv-auditor restore ${file}`}` : `Receipt: ${file}`,
    ),
  );
  return lines;
}
