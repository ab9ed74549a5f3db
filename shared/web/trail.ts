import type { ActionState } from "../actions/action.ts";
import { type Batch, batchState, describeTally, isBatchId } from "../actions/batch.ts";
import { type Plan, searchTermsOf } from "../actions/plan.ts";
import type { Services } from "../jobs/deployment.ts";
import { type Reading, wordsIn } from "../store/paging.ts";
import type { Listed } from "../store/table.ts";
import type { TrailRow } from "../store/trail.ts";
import { formatTime } from "../util/time.ts";
import { STATE_LABELS } from "./pages/layout.tsx";

/** A batch's item, which has no id until the batch has started. */
export interface Item {
  id?: string;
  plan: Plan;
}

/** With a search: those of a batch's items that match it. */
export type FoundRow = TrailRow & { items?: Item[] };

const describePlanForSearch = (plan: Plan): string[] => [plan.kind, plan.title, plan.scope, ...searchTermsOf(plan)];

const describeStateForSearch = (state: ActionState): string[] => [state, STATE_LABELS[state]];

function textsOf(row: TrailRow): (string | undefined)[] {
  if (row.type === "note") return [row.by, formatTime(row.at), row.text, row.about, ...(row.names ?? [])];
  if (row.type === "action")
    return [
      row.id,
      row.by,
      formatTime(row.at),
      row.outcome,
      ...describeStateForSearch(row.state),
      ...describePlanForSearch(row.plan),
    ];
  const { id, kind, about, approval, cancelledBy, result } = row.batch;
  const ending = [result && describeTally(result), cancelledBy && `cancelled by ${cancelledBy}`];
  return [
    id,
    kind,
    about,
    approval?.by,
    approval && formatTime(approval.at),
    ...describeStateForSearch(batchState(result)),
    ...ending,
  ];
}

async function batchOf(row: TrailRow, { store }: Services): Promise<Batch | undefined> {
  if (row.type === "batch") return row.batch;
  return row.type === "note" && row.about && isBatchId(row.about) ? store.batches.get(row.about) : undefined;
}

const itemsOf = async ({ id, started }: Batch, { store }: Services): Promise<Item[]> =>
  started ? store.actions.inBatch(id) : (await store.batches.plans(id)).map((plan) => ({ plan }));

/**
 * Yields the trail rows that contain every word of the search. For a batch, the words may be split between the batch's
 * row and one of its items.
 */
export async function* searchTrail(
  search: string | undefined,
  deployment: Services,
  reading: Reading,
): AsyncGenerator<Listed<FoundRow>> {
  const missingFrom = (texts: readonly (string | undefined)[], words: readonly string[]): string[] => {
    const text = texts.join(" ").toLowerCase();
    return words.filter((word) => !text.includes(word));
  };
  for await (const { row, cursor } of deployment.store.trail.rows(reading)) {
    const missing = missingFrom(textsOf(row), wordsIn(search));
    if (missing.length === 0) yield { row, cursor };
    else {
      const batch = await batchOf(row, deployment);
      const all = batch ? await itemsOf(batch, deployment) : [];
      const items = all.filter(({ plan }) => missingFrom(describePlanForSearch(plan), missing).length === 0);
      if (items.length > 0) yield { row: { ...row, items }, cursor };
    }
  }
}
