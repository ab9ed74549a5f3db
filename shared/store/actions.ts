import pMap from "p-map";
import {
  type Action,
  type ActionState,
  hasEnded,
  isRestorable,
  type Journal,
  storageKeysOf,
} from "../actions/action.ts";
import type { Plan } from "../actions/plan.ts";
import { stepsThatWrote } from "../actions/steps/index.ts";
import { type StoredAction, withManifests, withoutLargeManifests } from "./manifests.ts";
import { migrateAction, migrateActionRow } from "./migrate.ts";
import { collect, type Indexing, type Key, type Table } from "./table.ts";
import { trailOrder } from "./trail.ts";

export interface ActionRow {
  type: "action";
  id: string;
  plan: Plan;
  state: ActionState;
  by: string;
  at: number;
  outcome?: string;
  /** When a waiting action will next be checked. Absent if the action is not waiting. */
  waitsUntil?: number;
  restorable: boolean;
  /** For an action that ended before it completed all its steps, the changes that it had already made. */
  changed?: string[];
  laterFate?: Action["laterFate"];
}

interface Lock {
  holder: string;
  /**
   * When the lock expires. A lock held by an action has no expiry time, because it is released when the action ends.
   */
  until?: number;
}

const keyOf = (id: string): Key => ({ pk: `action#${id}`, sk: "action" });
const lockOf = (key: string): Key => ({ pk: `lock#${key}`, sk: "lock" });

/** The key of the table partition that lists the ids of all actions on one disk, PV or snapshot. */
export const historyPartitionOf = (key: string): string => `history#${key}`;

function indexingOf(action: Action): Indexing {
  const { id, plan, state, approval, batch, dueAt } = action;
  const outcome = hasEnded(action) ? action.outcome : undefined;
  const row: ActionRow = {
    type: "action",
    id,
    plan,
    state,
    by: approval.by,
    at: approval.at,
    outcome,
    waitsUntil: action.waiting && dueAt,
    restorable: isRestorable(action),
    changed:
      hasEnded(action) && state !== "done" ? stepsThatWrote(action).flatMap(({ changes }) => changes ?? []) : undefined,
    laterFate: action.laterFate,
  };
  return {
    listed: batch
      ? { list: `batch#${batch}`, order: id, row }
      : { list: "trail", order: trailOrder(approval.at, id), row },
    queued: dueAt === undefined ? undefined : { queue: "actions", dueAt },
  };
}

/**
 * Stores actions such as deletes and restores. Their records never expire from the database, because restoring a
 * deleted disk needs the record of its deletion, and a restore is possible for as long as the disk's snapshot exists.
 */
export class ActionStore implements Journal {
  readonly #table: Table;
  readonly #now: () => number;

  constructor(table: Table, now: () => number) {
    this.#table = table;
    this.#now = now;
  }

  load(id: string): Promise<Action | undefined> {
    return this.#open(keyOf(id));
  }

  async #open(key: Key): Promise<Action | undefined> {
    const stored = await this.#table.get<StoredAction>(key);
    return stored && withManifests(migrateAction(stored), this.#table);
  }

  async save(action: Action): Promise<void> {
    await this.#listInHistory(action);
    const data = { ...(await withoutLargeManifests(action, this.#table)), revision: action.revision + 1 };
    await this.#table.replace({ key: keyOf(action.id), data, ...indexingOf(action) }, action.revision);
    action.revision = data.revision;
  }

  /** Makes a small change to a stored action, even while it runs. Nothing is saved if the callback returns false. */
  edit(id: string, edit: (action: Action) => boolean): Promise<Action | undefined> {
    return this.#table.change<Action>(keyOf(id), async (action) => {
      if (!action || !edit(action)) return undefined;
      await this.#listInHistory(action);
      action.revision++;
      return { data: action, ...indexingOf(action) };
    });
  }

  /**
   * Adds the action to the history of each disk, PV or snapshot that it affects. Call this before saving the action, so
   * that a crash cannot leave a saved action out of those histories.
   */
  async #listInHistory(action: Action): Promise<void> {
    const keys = storageKeysOf(action);
    for (const key of keys.filter((key) => !action.listedUnder?.includes(key)))
      await this.#table.put({ key: { pk: historyPartitionOf(key), sk: action.id }, data: action.id });
    action.listedUnder = keys;
  }

  async lock(keys: readonly string[], holder: string, until?: number): Promise<string | undefined> {
    let rival: string | undefined;
    for (const key of keys) {
      await this.#table.change<Lock>(lockOf(key), async (lock) => {
        rival = lock && lock.holder !== holder && (await this.#isHeld(lock)) ? lock.holder : undefined;
        return rival || (lock?.holder === holder && !until) ? undefined : { data: { holder, until } };
      });
      if (rival) return rival;
    }
    return undefined;
  }

  /**
   * Releases the storage locks taken by a job that is not an action, such as the job that deletes expired snapshots. An
   * action does not need to call this, because its locks are released automatically when it ends.
   */
  async unlock(keys: readonly string[], holder: string): Promise<void> {
    for (const key of keys)
      await this.#table.change<Lock>(lockOf(key), (lock) =>
        lock?.holder === holder ? { data: { holder } } : undefined,
      );
  }

  async due(by: number): Promise<Action[]> {
    const keys = await this.#table.due("actions", by);
    const actions = await pMap(keys, (key) => this.#open(key), { concurrency: 8 });
    return actions.filter((action): action is Action => action?.dueAt !== undefined && action.dueAt <= by);
  }

  async countDue(by: number): Promise<number> {
    return (await this.#table.due("actions", by)).length;
  }

  async inBatch(batch: string): Promise<ActionRow[]> {
    return (await collect(this.#table.rows<ActionRow>({ list: `batch#${batch}` }))).map(migrateActionRow);
  }

  async #isHeld({ holder, until }: Lock): Promise<boolean> {
    if (until) return this.#now() < until;
    const action = await this.load(holder);
    return action !== undefined && !hasEnded(action);
  }
}
