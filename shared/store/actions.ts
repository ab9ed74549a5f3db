import pMap from "p-map";
import { type Action, type ActionState, hasEnded, isRestorable, type Journal } from "../actions/action.ts";
import type { Plan } from "../actions/plan.ts";
import { collect, type Extras, type Key, type Table } from "./table.ts";
import { trailOrder } from "./trail.ts";

export interface ActionRow {
  type: "action";
  id: string;
  plan: Plan;
  state: ActionState;
  by: string;
  at: number;
  outcome?: string;
  restorable: boolean;
}

interface Lock {
  holder: string;
  /** Set by a holder that is not an action, and so has no state to say that it has ended. */
  until?: number;
}

const keyOf = (id: string): Key => ({ pk: `action#${id}`, sk: "action" });
const lockOf = (key: string): Key => ({ pk: `lock#${key}`, sk: "lock" });

function extrasOf(action: Action): Extras {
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
    restorable: isRestorable(action),
  };
  return {
    listed: batch
      ? { list: `batch#${batch}`, order: id, row }
      : { list: "trail", order: trailOrder(approval.at, id), row },
    queued: dueAt === undefined ? undefined : { queue: "actions", dueAt },
  };
}

/** Actions never expire from the table: a restore needs the record for as long as the snapshot exists. */
export class ActionStore implements Journal {
  readonly #table: Table;
  readonly #now: () => number;

  constructor(table: Table, now: () => number) {
    this.#table = table;
    this.#now = now;
  }

  load(id: string): Promise<Action | undefined> {
    return this.#table.get(keyOf(id));
  }

  async save(action: Action): Promise<void> {
    const data = { ...action, revision: action.revision + 1 };
    await this.#table.replace({ key: keyOf(action.id), data, ...extrasOf(data) }, action.revision);
    action.revision = data.revision;
  }

  /** For a small edit beside a running action. `edit` gives false to leave it be. */
  edit(id: string, edit: (action: Action) => boolean): Promise<Action | undefined> {
    return this.#table.change<Action>(keyOf(id), (action) => {
      if (!action || !edit(action)) return undefined;
      action.revision++;
      return { data: action, ...extrasOf(action) };
    });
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

  /** The action that has, or last had, the first of these keys. */
  async latestOn([key]: readonly string[]): Promise<Action | undefined> {
    const lock = key === undefined ? undefined : await this.#table.get<Lock>(lockOf(key));
    return lock && this.load(lock.holder);
  }

  async due(by: number): Promise<Action[]> {
    const keys = await this.#table.due("actions", by);
    const actions = await pMap(keys, (key) => this.#table.get<Action>(key), { concurrency: 8 });
    return actions.filter((action): action is Action => action?.dueAt !== undefined && action.dueAt <= by);
  }

  inBatch(batch: string): Promise<ActionRow[]> {
    return collect(this.#table.rows<ActionRow>({ list: `batch#${batch}` }));
  }

  async #isHeld({ holder, until }: Lock): Promise<boolean> {
    if (until) return this.#now() < until;
    const action = await this.load(holder);
    return action !== undefined && !hasEnded(action);
  }
}
