import { hasEnded } from "../../shared/actions/action.ts";
import { closeQuarantine, deleteSnapshots, expiryOf } from "../../shared/actions/expiry.ts";
import { endOfQuarantine } from "../../shared/actions/steps/quarantine.ts";
import { hasQuarantined, hasSnapshot, historiesIn } from "../../shared/history/storage.ts";
import type { Snapshot } from "../../shared/model/inventory.ts";
import { withCommands } from "../../shared/report/terminal.ts";
import { InputError, messageOf } from "../../shared/util/errors.ts";
import { command } from "../../shared/util/shell.ts";
import { capitalise, plural, printable } from "../../shared/util/text.ts";
import { formatDay } from "../../shared/util/time.ts";
import { type ActFlags, newReceipt, runReceipts, withReceipts } from "../acting.ts";
import { cloudOnlyLiveScope, localLiveScope } from "../clusters.ts";
import { askForConsent } from "../consent.ts";
import { EXIT, print, say, screenOf } from "../output.ts";
import type { Receipt, Receipts } from "../receipts.ts";
import { recoverReceipts } from "../recover.ts";
import type { ScopeFlags } from "../scope.ts";

interface ExpireFlags extends ActFlags, ScopeFlags {
  receipts: string;
  olderThan: number;
  unrecorded?: true;
}

export function expireCommand(flags: ExpireFlags): Promise<void> {
  return withReceipts(flags.receipts, flags, async (receipts) => {
    const isOld = ({ endedAt, approval }: Receipt): boolean => Date.now() - (endedAt ?? approval.at) >= flags.olderThan;
    const recorded = findWaysBack(receipts).filter(isOld);
    for (const receipt of recorded.filter((it) => !hasEnded(it))) explainInterrupted(receipts.fileOf(receipt));
    const unrecorded = (await findUnrecorded(receipts, flags)).filter(isOld);
    const mayTakeUnrecorded = !flags.yes || flags.unrecorded;
    if (unrecorded.length > 0 && !mayTakeUnrecorded)
      say(
        `Leaving ${plural(unrecorded.length, "old delete")} with no receipt here. To expire those too, leave out --yes or add --unrecorded.`,
      );

    const historyOf = historiesIn(receipts.all);
    const wasFollowedUp = (receipt: Receipt): boolean => historyOf(receipt.plan).wasFollowedUp(receipt);
    const due: Receipt[] = [];
    for (const receipt of [...recorded.filter(hasEnded), ...(mayTakeUnrecorded ? unrecorded : [])]) {
      const names = hasQuarantined(receipt)
        ? [receipt.plan.target.volume?.name ?? ""]
        : (await findDueSnapshots(receipt, wasFollowedUp(receipt))).map(({ id }) => id);
      const remark = `${hasQuarantined(receipt) ? "  (in quarantine)" : ""}${unrecorded.includes(receipt) ? "  (no receipt)" : ""}`;
      for (const name of names)
        await print(`${printable(`${name}  ${formatDay(receipt.endedAt ?? 0)}  ${receipt.plan.title}${remark}`)}\n`);
      if (names.length > 0) due.push(receipt);
    }
    if (due.length === 0) return say("No safety snapshot or quarantine is due to expire.");
    for (const warning of new Set(due.flatMap((receipt) => receipt.plan.freesNothing ?? []))) say(printable(warning));
    if (flags.dryRun) return say("This was a dry run: nothing was changed.");

    const quarantines = due.filter(hasQuarantined);
    const finished = due.filter((receipt) => receipt.state === "done" && !wasFollowedUp(receipt)).length;
    const loss = finished > 0 ? ` After that, ${plural(finished, "delete")} can never be undone.` : "";
    const what = [
      due.length > quarantines.length && "delete these snapshots",
      quarantines.length > 0 && "end these quarantines",
    ];
    if (!(await askForConsent(`${capitalise(what.filter(Boolean).join(" and "))}?${loss}`, flags))) {
      process.exitCode = EXIT.matchedOrStopped;
      return say("Nothing was changed.");
    }
    for (const receipt of due.filter((receipt) => !hasQuarantined(receipt))) {
      // Check again, because someone may have added a keep mark while the prompt waited.
      const snapshots = await findDueSnapshots(receipt, wasFollowedUp(receipt));
      if (snapshots.length === 0) continue;
      await deleteSnapshots(receipt, snapshots, await cloudOnlyLiveScope(receipt), Date.now());
      await receipts.save(receipt);
    }
    if (quarantines.length > 0) await endQuarantines(quarantines, receipts, flags);
    else say("Done.");
  });
}

/** The deletes that still have a snapshot or a quarantine, and that no interrupted restore needs. */
function findWaysBack({ all }: Receipts): Receipt[] {
  const restoring = new Set(all.filter((it) => !hasEnded(it)).flatMap(({ plan }) => [plan.undoes, plan.fromSnapshot]));
  const historyOf = historiesIn(all);
  return all
    .filter((receipt) => hasSnapshot(receipt) || historyOf(receipt.plan).quarantineOf(receipt.plan) === receipt)
    .filter(({ id, saved }) => !restoring.has(id) && !restoring.has(saved.snapshotId ?? ""));
}

/** A receipt needs no cluster to expire, so a search that cannot be made is said, and does not fail the command. */
async function findUnrecorded(receipts: Receipts, flags: ExpireFlags): Promise<Receipt[]> {
  const known = new Set(receipts.all.map(({ id }) => id));
  const recovered = await recoverReceipts(flags).catch((error) => {
    if (!(error instanceof InputError) || flags.context) throw error;
    say(printable(`Deletes that have no receipt were not searched for: ${error.message}`));
    return [];
  });
  return recovered.map(({ receipt }) => receipt).filter(({ id }) => !known.has(id));
}

function explainInterrupted(file: string): void {
  const text =
    "An interrupted delete may have left a snapshot, which cannot expire until the delete is finished or " +
    `called off. To finish the delete, run ${command`pv-auditor resume ${file}`}. To call it off, ` +
    `run ${command`pv-auditor restore ${file}`}.`;
  say(...withCommands(screenOf(process.stderr), "", text));
}

/** The delete's snapshots that may go. The cluster is asked whether a pod wants the data, and may well be gone. */
async function findDueSnapshots(receipt: Receipt, wasFollowedUp: boolean): Promise<Snapshot[]> {
  const { title } = receipt.plan;
  const { due, spared } = await localLiveScope(receipt)
    .then((liveScope) => expiryOf(receipt, liveScope, wasFollowedUp))
    .catch(async (error) => {
      const expiry = await expiryOf(receipt, await cloudOnlyLiveScope(receipt), wasFollowedUp);
      say(
        printable(
          `It is not known whether a pod asks for ${title}, since its cluster could not be read: ${messageOf(error)}`,
        ),
      );
      return expiry;
    });
  if (spared) say(printable(`Sparing the snapshot of ${title}: ${spared}.`));
  return due;
}

async function endQuarantines(quarantines: readonly Receipt[], receipts: Receipts, flags: ExpireFlags): Promise<void> {
  const endings = quarantines.map((quarantine) => {
    const { plan, saved } = endOfQuarantine(quarantine);
    const interrupted = receipts.all.find((it) => !hasEnded(it) && it.plan.endsQuarantineOf === quarantine.id);
    return { quarantine, ending: interrupted ?? newReceipt(plan, quarantine, saved) };
  });
  await runReceipts(
    endings.map(({ ending }) => ending),
    receipts,
    { ...flags, context: undefined },
  );
  for (const { quarantine, ending } of endings) {
    if (ending.state !== "done" && ending.stop?.code !== "not-in-quarantine") continue;
    closeQuarantine(
      quarantine,
      ending.outcome ?? "The quarantine ended, and the PV's provisioner removed it",
      Date.now(),
    );
    await receipts.save(quarantine);
  }
}
