import { marksOn } from "../audit/evidence/keep-marks.ts";
import type { Snapshot } from "../model/inventory.ts";
import type { Action } from "./action.ts";
import { restateOutcome } from "./lifecycle.ts";
import type { LiveScope } from "./live-scope.ts";

export interface Expiry {
  /** The action's safety snapshots that may now be deleted. */
  due: Snapshot[];
  /** Why the snapshots must stay, if they must. */
  spared?: string;
  /** True if the snapshots must stay because one of them has a keep mark. */
  kept?: boolean;
}

/**
 * Decides which of an ended delete's safety snapshots may be deleted. Only snapshots tagged with this action's id are
 * considered. `wasFollowedUp` is true if a later action restored the storage, or deleted it again with a newer
 * snapshot.
 */
export async function expiryOf(action: Action, liveScope: LiveScope, wasFollowedUp: boolean): Promise<Expiry> {
  const { disk } = action.plan.target;
  if (!disk) return { due: [] };
  const disks = await liveScope.disksBeside(disk);
  const own = await disks.safetySnapshots(disk.id, action.id, action.saved.snapshotId);
  const [mark] = own.flatMap((snapshot) => marksOn({ namespaces: [], snapshot }, liveScope.options.keepMarks));
  if (mark) return { due: [], spared: mark.clause, kept: true };
  // The disk was removed by something other than this delete, so its snapshot may be the only copy of the data.
  if (own.length > 0 && action.state !== "done" && !wasFollowedUp && !(await disks.disk(disk.id, disk.uid)))
    return {
      due: [],
      spared: "the delete did not finish, and its disk is gone, so the snapshot may be the only copy of the data",
    };
  return { due: own };
}

export async function deleteSnapshots(
  action: Action,
  snapshots: readonly Snapshot[],
  liveScope: LiveScope,
  now: number,
): Promise<void> {
  for (const { id, region } of snapshots) {
    await (await liveScope.disksBeside({ id, region })).deleteSnapshot(id);
    action.trail.push({ at: now, type: "note", text: `Safety snapshot ${id} expired, and was deleted` });
  }
  if (snapshots.length === 0)
    action.trail.push({
      at: now,
      type: "note",
      text: `Safety snapshot ${action.saved.snapshotId} was deleted by something else`,
    });
  action.afterwards = { ...action.afterwards, snapshotGoneAt: now };
  restateOutcome(action);
}
