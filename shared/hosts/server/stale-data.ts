import { hasEnded } from "../../actions/action.ts";
import { type Store, storeIn } from "../../store/store.ts";
import type { Key, Table } from "../../store/table.ts";
import { MINUTE } from "../../util/time.ts";

// An old copy of the database has the approvals made before it was copied, but not the cancels made afterwards, so it
// could run a cancelled delete. `serve` therefore starts with actions paused whenever its data may be out of date.

const HEARTBEAT: Key = { pk: "switches", sk: "heartbeat" };

/**
 * A gap in heartbeats longer than this is not an ordinary restart, because Kubernetes restarts a crashed pod much
 * sooner.
 */
const LONGEST_RESTART_MS = 10 * MINUTE;

export const recordHeartbeat = (table: Table, now: number): Promise<void> => table.put({ key: HEARTBEAT, data: now });

/** `isCopy` says that the database file is a backup, or is not the file that serve last had open. */
export async function pauseIfDataMayBeStale(table: Table, isCopy: boolean, now: () => number): Promise<void> {
  const store = storeIn(table, now);
  const asOf = await table.get<number>(HEARTBEAT);
  // A database restored from a snapshot of the whole disk keeps its inode, so only an old heartbeat reveals that it is
  // a copy.
  const isOld = asOf !== undefined && now() - asOf > LONGEST_RESTART_MS;
  if (!isCopy && (await store.controls.pause())?.staleData) return;
  if (!isCopy && !(isOld && (await hasUnfinishedDeletes(store)))) return;
  await store.controls.setPaused(true, "pv-auditor", { cause: isCopy ? "copy" : "downtime", asOf });
  const why = isCopy
    ? "pv-auditor started on a backup or a copy of its data"
    : "pv-auditor was not running while a delete was waiting";
  await store.trail.note("pv-auditor", now(), `Paused all actions, because ${why}`);
}

async function hasUnfinishedDeletes(store: Store): Promise<boolean> {
  const [actions, batches] = await Promise.all([store.actions.due(Number.MAX_SAFE_INTEGER), store.batches.underWay()]);
  return (
    actions.some((action) => action.plan.kind === "delete" && !hasEnded(action)) ||
    batches.some(({ kind }) => kind === "delete")
  );
}
