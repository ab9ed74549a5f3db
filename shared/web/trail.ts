import type { ActionState } from "../actions/action.ts";
import { type Batch, batchState, describeTally, isBatchId } from "../actions/batch.ts";
import { type Plan, searchTermsOf } from "../actions/plan.ts";
import type { Services } from "../jobs/deployment.ts";
import { type Reading, wordsIn } from "../store/paging.ts";
import type { Listed } from "../store/table.ts";
import type { TrailRow } from "../store/trail.ts";
import { formatTime } from "../util/time.ts";
import { STATE_LABELS } from "./pages/layout.tsx";

/** One planned action in a batch. It has no `id` until the batch has started. */
export interface Item {
  id?: string;
  plan: Plan;
}

/**
 * A row of the Trail page (the log of who did what) that matches a search. If the row is about a batch, `items` may
 * list the batch's actions that match.
 */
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
 * Searches the trail (the log of who did what), and yields the rows that contain every word of the search. A batch also
 * matches if some words are in the batch's own row and the rest are in one of its actions.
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
