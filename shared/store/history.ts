import pMap from "p-map";
import { type Action, storageKeysOf } from "../actions/action.ts";
import type { Subject } from "../actions/plan.ts";
import { Multimap } from "../audit/multimap.ts";
import { historiesIn, type StorageHistory } from "../history/storage.ts";
import { type ActionStore, historyPartitionOf } from "./actions.ts";
import type { BatchStore } from "./batches.ts";
import type { Key, Table } from "./table.ts";
import type { Trail } from "./trail.ts";

/** Exists once every action that an earlier release stored has been listed under its storage. */
const OLDER_ARE_LISTED: Key = { pk: "history#", sk: "complete" };
const AT_ONCE = { concurrency: 16 };

/** Finds all the actions on one piece of storage. Each action is listed under its disks and its PV as it is saved. */
export class HistoryStore {
  readonly #table: Table;
  readonly #actions: ActionStore;
  readonly #batches: BatchStore;
  readonly #trail: Trail;
  #olderAreListed = false;
  #unlisted?: Promise<Multimap<string>>;

  constructor(table: Table, actions: ActionStore, batches: BatchStore, trail: Trail) {
    this.#table = table;
    this.#actions = actions;
    this.#batches = batches;
    this.#trail = trail;
  }

  async of(subject: Subject): Promise<StorageHistory> {
    const unlisted = await this.#unlistedByKey();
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
    // An action is listed before it is saved, so a crash in between leaves an id with no action.
    return historiesIn([...actions.values()].filter((action) => action !== undefined))(subject);
  }

  /**
   * The disks and PVs of the actions that were approved since then, which spares a large batch from reading the history
   * of each item. Each gives the id of a batch that holds it but has no actions yet, if there is one.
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
   * Lists the actions that an earlier release stored, and gives each to `onListed`. Until that has finished, `of` finds
   * them through the trail. It is safe to repeat, and stops early if `shouldYield` says so.
   */
  async listOlderActions(onListed: (action: Action) => Promise<void>, shouldYield: () => boolean): Promise<void> {
    if (await this.#areOlderListed()) return;
    const list = async ({ id }: { id: string }): Promise<void> => {
      const action = shouldYield() ? undefined : await this.#actions.load(id);
      if (!action || action.listedUnder) return;
      await onListed(action);
      await this.#actions.edit(id, () => true);
    };
    await pMap(this.#approvedSince(0), list, AT_ONCE);
    if (!shouldYield()) await this.#table.put({ key: OLDER_ARE_LISTED, data: true });
  }

  async #areOlderListed(): Promise<boolean> {
    this.#olderAreListed ||= (await this.#table.get(OLDER_ARE_LISTED)) !== undefined;
    return this.#olderAreListed;
  }

  /** The ids of all actions by their storage, from the trail. Undefined once none needs finding in that way. */
  async #unlistedByKey(): Promise<Multimap<string> | undefined> {
    if (await this.#areOlderListed()) return undefined;
    this.#unlisted ??= this.#scanTrail().catch((error) => {
      this.#unlisted = undefined;
      throw error;
    });
    return this.#unlisted;
  }

  async #scanTrail(): Promise<Multimap<string>> {
    const byKey = new Multimap<string>();
    const add = async ({ id, subject, isRestore }: Approved): Promise<void> => {
      // Only a restore's own record names the disk that it made.
      const action = isRestore ? await this.#actions.load(id) : undefined;
      for (const key of storageKeysOf(action ?? { plan: subject })) byKey.add(key, id);
    };
    await pMap(this.#approvedSince(0), add, AT_ONCE);
    return byKey;
  }

  async *#approvedSince(time: number): AsyncGenerator<Approved> {
    for await (const { row } of this.#trail.rows()) {
      if ((row.type === "batch" ? (row.batch.approval?.at ?? 0) : row.at) < time) return;
      if (row.type === "note") continue;
      for (const { id, plan } of row.type === "action" ? [row] : await this.#actions.inBatch(row.batch.id))
        yield { id, subject: plan, isRestore: plan.kind === "restore" };
    }
  }
}

interface Approved {
  id: string;
  subject: Subject;
  isRestore: boolean;
}
