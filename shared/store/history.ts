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
   * Returns the keys of the disks and PVs that have an action approved since `time`, so that a large batch needs to
   * read the history of only those. Storage in an approved batch that has not started is included too, and its key maps
   * to that batch's id. Every other key maps to undefined.
   */
  async touchedSince(time: number): Promise<Map<string, string | undefined>> {
    const touched = new Map<string, string | undefined>();
    for await (const { subject } of this.#approvedSince(time))
      for (const key of storageKeysOf({ plan: subject })) touched.set(key, undefined);
    for (const { id } of (await this.#batches.underWay()).filter(({ started }) => !started))
      for (const plan of await this.#batches.plans(id)) for (const key of storageKeysOf({ plan })) touched.set(key, id);
    return touched;
  }

  /** Returns the keys of the disks and PVs that a restore approved since `time` has brought back, or tried to. */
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
