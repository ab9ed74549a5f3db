import { approvalNow, signApproval } from "../actions/approvals.ts";
import type { Batch } from "../actions/batch.ts";
import type { Plan } from "../actions/plan.ts";
import type { Deployment } from "../jobs/deployment.ts";
import { ConflictError } from "../util/errors.ts";
import { cancelForKeep } from "./approve.ts";
import { recentHistoriesOf } from "./drafts.ts";

/**
 * Saves a batch of actions, unless it is already saved. The batch's id is derived from the link or form that approves
 * it, so a second click finds the batch that the first click saved.
 */
export async function freezeOnce(batch: Batch, plans: readonly Plan[], { config, store }: Deployment): Promise<void> {
  if (await store.batches.get(batch.id)) return;
  await store.batches.freeze(batch, plans, config.actions.approvalExpiry).catch((error) => {
    if (!(error instanceof ConflictError)) throw error;
  });
}

/** Signs the approval of a saved batch. The caller must first check that every plan is still allowed. */
export async function approveBatch(
  { id, kind, digest }: Batch,
  plans: readonly Plan[],
  by: string,
  deployment: Deployment,
): Promise<void> {
  const { config, store, tokens, now } = deployment;
  if (kind === "keep")
    for (const { plan, history } of await recentHistoriesOf(plans, deployment))
      await cancelForKeep(history.on(plan), by, deployment);
  const unsigned = approvalNow(kind, by, config.actions, now());
  const approval = await signApproval(unsigned, { id, digest }, tokens, now() + config.actions.approvalExpiry);
  await store.batches.change(id, (batch) => (batch.approval ? undefined : { approval }));
}
