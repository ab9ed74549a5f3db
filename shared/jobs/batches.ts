import pMap from "p-map";
import { type Approval, hasEnded } from "../actions/action.ts";
import { signApproval, verifyApproval } from "../actions/approvals.ts";
import { type Batch, describeChanges, itemId, listDigest, type Tally, tallyOf } from "../actions/batch.ts";
import { begin, cancel } from "../actions/lifecycle.ts";
import { planDigest } from "../actions/plan.ts";
import { Stop } from "../actions/stops.ts";
import { batchNotice } from "../alerts/notices.ts";
import { ConflictError } from "../util/errors.ts";
import { post } from "./deliver.ts";
import type { Deployment } from "./deployment.ts";

const AT_ONCE = { concurrency: 8 };

/**
 * Creates the actions of each approved batch, and cancels the actions of each cancelled batch. Sends one alert for a
 * batch when its last action ends.
 */
export async function advanceBatches(
  deployment: Deployment,
  onFailure: (batch: Batch, error: unknown) => void,
): Promise<void> {
  for (const batch of await deployment.store.batches.underWay())
    await advanceBatch(batch, deployment).catch((error) => onFailure(batch, error));
}

async function advanceBatch(batch: Batch, deployment: Deployment): Promise<void> {
  const { store, now } = deployment;
  const { approval, cancelledBy } = batch;
  if (!approval) return;
  if (!batch.started) await start(batch, approval, deployment);
  const items = await store.actions.inBatch(batch.id);
  const open = items.filter((item) => !hasEnded(item));
  if (items.length < batch.count) return;
  if (open.length === 0) {
    const halfDone = items.filter(({ changed }) => changed?.length).length;
    await finish({ ...batch, halfDone }, tallyOf(items), deployment, describeChanges(items));
  } else if (cancelledBy && !batch.cancelPassedOn) {
    await pMap(open, ({ id }) => store.actions.edit(id, (action) => cancel(action, cancelledBy, now())), AT_ONCE);
    await store.batches.change(batch.id, () => ({ cancelPassedOn: true }));
  }
}

async function start(batch: Batch, approval: Approval, deployment: Deployment): Promise<void> {
  const { store, tokens, log } = deployment;
  const plans = await store.batches.plans(batch.id);
  let expiresAt: number;
  try {
    expiresAt = await verifyApproval(approval, { id: batch.id, digest: listDigest(plans) }, tokens);
  } catch (error) {
    if (!(error instanceof Stop)) throw error;
    log.warn("batch refused", { batch: batch.id, reason: error.message });
    return finish(
      { ...batch, about: `${batch.about} (never started: ${error.message})` },
      { ...tallyOf([]), stopped: batch.count },
      deployment,
    );
  }
  const create = async (plan: (typeof plans)[number], index: number): Promise<void> => {
    const id = itemId(batch, index);
    const own = await signApproval(approval, { id, digest: planDigest(plan) }, tokens, expiresAt);
    await store.actions.save(begin(id, plan, own, batch.id)).catch((error) => {
      // ConflictError means that an earlier run has already saved this action.
      if (!(error instanceof ConflictError)) throw error;
    });
  };
  await pMap(plans, create, AT_ONCE);
  await store.batches.change(batch.id, () => ({ started: true }));
}

async function finish(batch: Batch, result: Tally, deployment: Deployment, changes = ""): Promise<void> {
  await post(batchNotice(batch, result, changes, deployment.now()), deployment);
  await deployment.store.batches.change(batch.id, () => ({ result, about: batch.about, halfDone: batch.halfDone }));
}
