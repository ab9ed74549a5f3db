import { hasEnded } from "../../shared/actions/action.ts";
import { deleteSnapshots, type Expiry, expiryOf } from "../../shared/actions/expiry.ts";
import type { LiveScope } from "../../shared/actions/live-scope.ts";
import { hasSnapshot, historiesIn } from "../../shared/history/storage.ts";
import { withCommands } from "../../shared/report/terminal.ts";
import { command } from "../../shared/util/shell.ts";
import { plural, printable } from "../../shared/util/text.ts";
import { formatDay } from "../../shared/util/time.ts";
import { withReceipts } from "../acting.ts";
import { cloudOnlyLiveScope } from "../clusters.ts";
import { askForConsent, type PromptFlags } from "../consent.ts";
import { EXIT, print, say, screenOf } from "../output.ts";
import type { Receipt } from "../receipts.ts";

export function expireCommand(flags: PromptFlags & { receipts: string; olderThan: number }): Promise<void> {
  return withReceipts(flags.receipts, flags, async (receipts) => {
    const restoring = new Set(
      receipts.all.filter((receipt) => !hasEnded(receipt)).flatMap(({ plan }) => [plan.undoes, plan.fromSnapshot]),
    );
    const withSnapshots = receipts.all.filter(
      (receipt) => hasSnapshot(receipt) && !restoring.has(receipt.id) && !restoring.has(receipt.saved.snapshotId ?? ""),
    );
    const isOld = ({ endedAt, approval }: Receipt): boolean => Date.now() - (endedAt ?? approval.at) >= flags.olderThan;
    const old = withSnapshots.filter((receipt) => hasEnded(receipt) && isOld(receipt));
    for (const file of withSnapshots
      .filter((receipt) => !hasEnded(receipt) && isOld(receipt))
      .map((it) => receipts.fileOf(it)))
      say(
        ...withCommands(
          screenOf(process.stderr),
          "",
          "An interrupted delete may have left a snapshot, which cannot expire until the delete is finished or " +
            `called off. To finish the delete, run ${command`pv-auditor resume ${file}`}. To call it off, ` +
            `run ${command`pv-auditor restore ${file}`}.`,
        ),
      );
    const historyOf = historiesIn(receipts.all);
    const lookAt = (receipt: Receipt, liveScope: LiveScope): Promise<Expiry> =>
      expiryOf(receipt, liveScope, historyOf(receipt.plan).wasFollowedUp(receipt));
    const expiring = [];
    for (const receipt of old) {
      const liveScope = await cloudOnlyLiveScope(receipt);
      const { due, spared } = await lookAt(receipt, liveScope);
      if (spared) say(printable(`Sparing the snapshot of ${receipt.plan.title}: ${spared}.`));
      for (const { id } of due)
        await print(`${printable(`${id}  ${formatDay(receipt.endedAt ?? 0)}  ${receipt.plan.title}`)}\n`);
      if (due.length > 0) expiring.push({ receipt, liveScope });
    }
    if (expiring.length === 0) return say("No safety snapshot is due to expire.");
    if (flags.dryRun) return say("This was a dry run: nothing was changed.");
    const finished = expiring.filter(
      ({ receipt }) => receipt.state === "done" && !historyOf(receipt.plan).wasFollowedUp(receipt),
    ).length;
    const loss = finished > 0 ? ` After that, ${plural(finished, "delete")} can never be undone.` : "";
    if (!(await askForConsent(`Delete these snapshots?${loss}`, flags))) {
      process.exitCode = EXIT.matchedOrStopped;
      return say("Nothing was changed.");
    }
    for (const { receipt, liveScope } of expiring) {
      // Check again, because someone may have added a keep mark while the prompt waited.
      const { due, spared } = await lookAt(receipt, liveScope);
      if (spared) continue;
      await deleteSnapshots(receipt, due, liveScope, Date.now());
      await receipts.save(receipt);
    }
    say("Done.");
  });
}
