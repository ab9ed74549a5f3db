import { changesOf, hasEnded, isRestorable, restorePlan } from "../../shared/actions/action.ts";
import { end } from "../../shared/actions/lifecycle.ts";
import { command } from "../../shared/audit/words.ts";
import { InputError } from "../../shared/errors.ts";
import { type ActFlags, carryOut, newReceipt, withNamedReceipts } from "../acting.ts";
import { complain, EXIT, say } from "../output.ts";
import type { Receipt } from "../receipts.ts";

export async function restoreCommand(files: string[], flags: ActFlags & { as?: string }): Promise<void> {
  if (flags.as && files.length > 1) throw new InputError("--as names one claim, so give it one receipt.");
  await withNamedReceipts(files, flags, async (named, receipts) => {
    const restores: Receipt[] = [];
    const abandoned: Receipt[] = [];
    for (const receipt of named) {
      // With the folder locked, a delete that has not ended was interrupted, and this abandons it.
      const source = hasEnded(receipt) ? receipt : structuredClone(receipt);
      if (source !== receipt) end(source, "stopped", "It was interrupted, and then restored.", Date.now());
      const refusal = whyNot(source, flags.as);
      if (source !== receipt && changesOf(source).length === 0) {
        if (!flags.dryRun) await receipts.save(source);
        say(
          `${receipts.fileOf(receipt)} had changed nothing yet, and ${flags.dryRun ? "would be" : "is now"} called off.`,
        );
        continue;
      }
      if (refusal) {
        complain(`${receipts.fileOf(receipt)}: ${refusal}`);
        process.exitCode = EXIT.matchedOrStopped;
        continue;
      }
      if (source !== receipt) abandoned.push(source);
      const interrupted = receipts.all.find(
        (it) => !hasEnded(it) && it.plan.undoes === source.id && it.plan.as === flags.as,
      );
      restores.push(interrupted ?? newReceipt(restorePlan(source, flags.as), source.local));
    }
    if (restores.length > 0) await carryOut(restores, receipts, flags, abandoned);
  });
}

function whyNot(source: Receipt, as: string | undefined): string | undefined {
  const { plan, afterwards, state } = source;
  if (as && !plan.target.volume) return "this disk had no volume, so there is no claim to name. Leave out --as.";
  if (isRestorable(source)) return undefined;
  if (afterwards?.snapshotGoneAt) return "its snapshot has expired.";
  if (plan.kind === "restore")
    return `this is a restore's own receipt. To finish one, use ${command`pv-auditor resume`}.`;
  if (plan.kind !== "delete") return `a ${plan.kind} removed nothing, so there is nothing to restore.`;
  return state === "done"
    ? "its provisioner removed the data, and there is no snapshot."
    : "it changed nothing, so there is nothing to restore.";
}
