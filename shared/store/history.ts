import pMap from "p-map";
import { type Action, storageKeysOf } from "../actions/action.ts";
import type { Subject } from "../actions/plan.ts";
import { historiesIn, type StorageHistory } from "../history/storage.ts";
import { type ActionStore, historyPartitionOf } from "./actions.ts";
import type { BatchStore } from "./batches.ts";
import { type ApprovedAction, UnlistedActions } from "./migrate.ts";
import type { Table } from "./table.ts";
import type { Trail } from "./trail.ts";

const AT_ONCE = { concurrency: 16 };

/**
 * Finds all the actions on one piece of storage, using an index by disk and PV that is updated as each action is saved.
 */
export class HistoryStore {
  readonly #table: Table;
  readonly #actions: ActionStore;
  readonly #batches: BatchStore;
  readonly #trail: Trail;
  readonly unlisted: UnlistedActions;

  constructor(table: Table, actions: ActionStore, batches: BatchStore, trail: Trail) {
    this.#table = table;
    this.#actions = actions;
    this.#batches = batches;
    this.#trail = trail;
    this.unlisted = new UnlistedActions(table, actions, () => this.#approvedSince(0));
  }

  async of(subject: Pick<Subject, "target">): Promise<StorageHistory> {
    const unlisted = await this.unlisted.idsByKey();
    const actions = new Map<string, Action | undefined>();
    const seenKeys = new Set<string>();
    for (let keys = storageKeysOf({ plan: subject }); keys.length > 0; ) {
      for (const key of keys) seenKeys.add(key);
      const listed = await Promise.all(keys.map((key) => this.#table.all<string>(historyPartitionOf(key))));
      const ids = new Set([...listed.flat(), ...keys.flatMap((key) => unlisted?.get(key) ?? [])]);
      const loaded = await pMap(
        [...ids].filter((id) => !actions.has(id)),
        async (id) => actions.set(id, await this.#actions.load(id)).get(id),
        AT_ONCE,
      );
      keys = [...new Set(loaded.flatMap((action) => (action ? storageKeysOf(action) : [])))].filter(
        (key) => !seenKeys.has(key),
      );
    }
    // An action's id is indexed before the action is saved, so a crash in between leaves an id with no action.
    return historiesIn([...actions.values()].filter((action) => action !== undefined))(subject);
  }

  /**
   * Finds the disks and PVs with recent or upcoming actions, so that callers need not read the history of any others.
   * The result is keyed by disk or PV, and has two kinds of entry:
   * - Storage in an approved batch that has not started yet. The value is the batch's id.
   * - Any other storage that has had an action approved since `time`. The value is undefined.
   */
  async touchedSince(time: number): Promise<Map<string, string | undefined>> {
    const touched = new Map<string, string | undefined>();
    for await (const { subject } of this.#approvedSince(time))
      for (const key of storageKeysOf({ plan: subject })) touched.set(key, undefined);
    for (const { id } of (await this.#batches.underWay()).filter(({ started }) => !started))
      for (const plan of await this.#batches.plans(id)) for (const key of storageKeysOf({ plan })) touched.set(key, id);
    return touched;
  }

  /**
   * Returns the keys of the disks and PVs that have had a restore approved since `time`, even if the restore failed.
   * Undoing a `rebind` action is also recorded as a restore. It is not counted here, because it brings back no data.
   */
  async restoredSince(time: number): Promise<Set<string>> {
    const keys = new Set<string>();
    const add = async ({ id, isRestore }: ApprovedAction): Promise<void> => {
      const action = isRestore ? await this.#actions.load(id) : undefined;
      if (action && !action.plan.undoesRebind) for (const key of storageKeysOf(action)) keys.add(key);
    };
    await pMap(this.#approvedSince(time), add, AT_ONCE);
    return keys;
  }

  async *#approvedSince(time: number): AsyncGenerator<ApprovedAction> {
    for await (const { row } of this.#trail.rows()) {
      if ((row.type === "batch" ? (row.batch.approval?.at ?? 0) : row.at) < time) return;
      if (row.type === "note") continue;
      for (const { id, plan } of row.type === "action" ? [row] : await this.#actions.inBatch(row.batch.id))
        yield { id, subject: plan, isRestore: plan.kind === "restore" };
    }
  }
}
