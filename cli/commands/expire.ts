import { hasEnded } from "../../shared/actions/action.ts";
import { deleteSnapshots, expiryOf } from "../../shared/actions/expiry.ts";
import { day, plural } from "../../shared/audit/words.ts";
import { printable } from "../../shared/report/text.ts";
import { localWorld, withReceipts } from "../acting.ts";
import { consents, type PromptFlags } from "../consent.ts";
import { EXIT, say } from "../output.ts";

export function expireCommand(flags: PromptFlags & { receipts: string; olderThan: number }): Promise<void> {
  return withReceipts(flags.receipts, flags, async (receipts) => {
    const restoring = new Set(receipts.all.filter((receipt) => !hasEnded(receipt)).map(({ plan }) => plan.undoes));
    const old = receipts.all.filter(
      ({ id, plan, saved, endedAt, afterwards }) =>
        plan.kind === "delete" &&
        saved.snapshotId &&
        !afterwards?.snapshotGoneAt &&
        !restoring.has(id) &&
        Date.now() - (endedAt ?? Number.NaN) >= flags.olderThan,
    );

    const expiring = [];
    for (const receipt of old) {
      const world = localWorld(receipt.local);
      const { due, spared } = await expiryOf(receipt, world);
      if (spared) say(printable(`Sparing ${receipt.saved.snapshotId}: ${spared}.`));
      for (const { id } of due) console.log(printable(`${id}  ${day(receipt.endedAt ?? 0)}  ${receipt.plan.title}`));
      if (due.length > 0) expiring.push({ receipt, world });
    }
    if (expiring.length === 0) return say("No safety snapshot is due to expire.");
    if (flags.dryRun) return say("This was a dry run: nothing was changed.");
    if (
      !(await consents(`Delete these? After that, ${plural(expiring.length, "delete")} can never be undone.`, flags))
    ) {
      process.exitCode = EXIT.matchedOrStopped;
      return say("Nothing was changed.");
    }
    for (const { receipt, world } of expiring) {
      // The question may have stood for a while, and a keep mark come since.
      const { due, spared } = await expiryOf(receipt, world);
      if (spared) continue;
      await deleteSnapshots(receipt, due, world, Date.now());
      await receipts.save(receipt);
    }
    say("Done.");
  });
}
