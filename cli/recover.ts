import type { Action } from "../shared/actions/action.ts";
import { describeUnknowns, recoverFromQuarantine, recoverFromSnapshot } from "../shared/actions/recover.ts";
import { findClusterOfNote, safetyNoteOf } from "../shared/audit/join/ways-back.ts";
import { cloudSnapshot } from "../shared/model/cloud-rules.ts";
import { cloudOf } from "../shared/providers/registry.ts";
import { scopeId } from "./acting.ts";
import { serversOf } from "./clusters.ts";
import { readLive } from "./live.ts";
import { complain } from "./output.ts";
import type { Receipt } from "./receipts.ts";
import { type LiveFlags, settingsOf } from "./settings.ts";

/** Reads the live scope, and makes a receipt for each delete that only a safety snapshot or a PV's marks record. */
export async function recoverReceipts(flags: Partial<LiveFlags>): Promise<{ receipt: Receipt; unknowns: string }[]> {
  const liveFlags = { cloud: true, ...flags };
  const settings = { ...(await settingsOf(liveFlags)), livePrices: false };
  const { inventory, failures, scope } = await readLive(liveFlags, settings, { customKinds: "never" });
  for (const failure of failures) complain(failure);
  const local = { scope, settings };
  const receiptOf = (action: Action): Receipt => ({ ...action, local, servers: serversOf(scope.contexts) });

  const ofSnapshots = (inventory.cloud?.snapshots ?? []).flatMap((read) => {
    const snapshot = cloudSnapshot(read, cloudOf(read.id));
    const note = safetyNoteOf({ snapshot });
    // The action's id becomes a file's name, and a tag can hold anything.
    if (!note || !/^[\w-]+$/.test(note.action) || snapshot.status !== "complete") return [];
    const cluster = findClusterOfNote(note, inventory.clusters);
    const action = recoverFromSnapshot(snapshot, note, { scope: scopeId(local), cluster });
    const elsewhere = `Its cluster, ${note.cluster}, is not among those read, so only the disk is made. To get a PV and PVC too, add --context.`;
    return { receipt: receiptOf(action), unknowns: note.volume && !cluster ? elsewhere : describeUnknowns(note) };
  });
  const ofVolumes = inventory.clusters.flatMap((cluster) =>
    cluster.volumes.flatMap((volume) => recoverFromQuarantine(volume, cluster, scopeId(local)) ?? []),
  );
  const unknowns = "The PV does not record its PVC's labels and annotations, so a restored PVC has none.";
  return [...ofSnapshots, ...ofVolumes.map((action) => ({ receipt: receiptOf(action), unknowns }))];
}
