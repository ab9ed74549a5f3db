import { statSync } from "node:fs";
import { changesOf, hasEnded, isRestorable, restoreOf } from "../../shared/actions/action.ts";
import { stop } from "../../shared/actions/lifecycle.ts";
import { clusterUidOf, findCluster } from "../../shared/actions/locate.ts";
import { namesOf } from "../../shared/actions/plan.ts";
import { command, day, listed } from "../../shared/audit/words.ts";
import { InputError } from "../../shared/errors.ts";
import { hanging, withCommands } from "../../shared/report/terminal.ts";
import { printable, size } from "../../shared/report/text.ts";
import { type ActFlags, carryOut, newReceipt, withNamedReceipts } from "../acting.ts";
import { localLiveScope } from "../clusters.ts";
import { complain, EXIT, print, say, screenOf } from "../output.ts";
import { type Receipt, Receipts } from "../receipts.ts";

interface RestoreFlags extends ActFlags {
  as?: string;
  receipts: string;
}

export async function restoreCommand(names: string[], flags: RestoreFlags): Promise<void> {
  if (names.length === 0) return listRestorable(flags.receipts);
  const isFile = (name: string): boolean =>
    name.endsWith(".json") || Boolean(statSync(name, { throwIfNoEntry: false })?.isFile());
  const saved = names.every(isFile) ? undefined : await Receipts.read(flags.receipts);
  const files = names.map((name) => (!saved || isFile(name) ? name : receiptCalled(name, saved, flags.receipts)));
  if (flags.as && files.length > 1) throw new InputError("--as names one claim, so give it one receipt.");
  if (flags.as && flags.diskOnly) throw new InputError("--disk-only makes no claim, so it has no use for --as.");
  await withNamedReceipts(files, flags, async (named, receipts) => {
    const restores: Receipt[] = [];
    const abandoned: Receipt[] = [];
    for (const receipt of named) {
      // With the folder locked, a delete that has not ended was interrupted, and this abandons it.
      const source = hasEnded(receipt) ? receipt : structuredClone(receipt);
      if (source !== receipt) stop(source, { code: "interrupted" }, Date.now());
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
        (it) =>
          !hasEnded(it) &&
          it.plan.undoes === source.id &&
          it.plan.as === flags.as &&
          it.plan.diskOnly === flags.diskOnly,
      );
      const restore =
        interrupted ??
        newReceipt({ ...restoreOf(source, flags.as), diskOnly: flags.diskOnly }, source, {
          clusterUid: clusterUidOf(source),
        });
      if (!flags.diskOnly && !flags.dryRun) await refuseAnotherCluster(restore, flags.context);
      restores.push(restore);
    }
    if (restores.length > 0) await carryOut(restores, receipts, flags, abandoned);
  });
}

async function listRestorable(folder: string): Promise<void> {
  const receipts = await Receipts.read(folder);
  const restored = new Set(receipts.all.filter(({ state }) => state === "done").map(({ plan }) => plan.undoes));
  const restorable = receipts.all
    .filter(
      (receipt) =>
        !restored.has(receipt.id) && (isRestorable(receipt) || (!hasEnded(receipt) && receipt.plan.kind === "delete")),
    )
    .sort((a, b) => b.approval.at - a.approval.at);
  if (restorable.length === 0)
    return say(printable(`No receipt in ${folder} has anything to restore. If they are elsewhere, give --receipts.`));
  const screen = screenOf(process.stdout);
  const lines = restorable.flatMap((receipt) => {
    const { plan, approval, state, saved } = receipt;
    const facts = [
      size(plan.sizeGiB),
      `${plan.kind}${state === "done" ? "" : ", not finished,"} approved on ${day(approval.at)} by ${approval.by}`,
      saved.snapshotId && `snapshot ${saved.snapshotId}`,
    ];
    return [
      ...hanging(screen, "", plan.title, "bold"),
      ...withCommands(
        screen,
        "  ",
        `${facts.filter(Boolean).join("; ")}. ${command`pv-auditor restore ${receipts.fileOf(receipt)}`}`,
      ),
    ];
  });
  await print(`${lines.join("\n")}\n`);
  say("That is what the receipts say. A restore checks that its snapshot is still there.");
}

/** The file of the one action on that claim, volume or disk which can be undone. */
function receiptCalled(name: string, receipts: Receipts, folder: string): string {
  const called = receipts.all.filter(({ plan }) => plan.kind !== "restore" && namesOf(plan).includes(name));
  const undoable = called.filter((receipt) => isRestorable(receipt) || !hasEnded(receipt));
  const [first = called[0], second] = undoable;
  if (!first)
    throw new InputError(
      `there is no file ${name}, and no receipt in ${folder} is for a claim, volume or disk of that name. If they are elsewhere, give --receipts.`,
    );
  if (!second) return receipts.fileOf(first);
  const choices = undoable.map((it) => `${receipts.fileOf(it)} (${it.plan.kind}, ${day(it.approval.at)})`);
  throw new InputError(`${name} could mean ${listed(choices)}. Give the receipt that you mean.`);
}

/**
 * Throws if the context is another cluster, so that the wrong kubeconfig makes no disk. A cluster that does not answer
 * is left for the restore to handle.
 */
async function refuseAnotherCluster(restore: Receipt, contexts: string[] | undefined): Promise<void> {
  const { cluster } = restore.plan.target;
  const uid = clusterUidOf(restore);
  const liveScope = localLiveScope(restore, contexts);
  if (!cluster || !uid || !(contexts || liveScope.clusterNames.includes(cluster))) return;
  if (await findCluster(liveScope, cluster, uid).then(Boolean, () => true)) return;
  throw new InputError(
    `context ${contexts?.join(", ") ?? cluster} is not the cluster that this was deleted from. Nothing was changed. Switch to its kubeconfig, or name its context with --context. If that cluster is gone, --disk-only makes just the disk.`,
  );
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
