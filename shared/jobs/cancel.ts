import { batchTitle, isBatchId } from "../actions/batch.ts";
import { cancel } from "../actions/lifecycle.ts";
import { searchTermsOf } from "../actions/plan.ts";
import { messageOf } from "../util/errors.ts";
import type { CancelRequest, Deployment, Services } from "./deployment.ts";

/**
 * Cancels an action or a batch. Returns false if the action or batch had already ended without being cancelled. Throws
 * if the cancellation could not be saved.
 */
export async function saveCancel(request: CancelRequest, deployment: Services): Promise<boolean> {
  const { store, now, log } = deployment;
  const { id, by } = request;
  const note = await (isBatchId(id) ? cancelBatch : cancelAction)(request, deployment);
  if (!note) return Boolean((await (isBatchId(id) ? store.batches.get(id) : store.actions.load(id)))?.cancelledBy);
  // The cancellation is already saved, so a failure to add it to the audit trail must not be reported as a failure to
  // cancel.
  await store.trail
    .note(by, now(), note.text, { about: id, names: note.names })
    .catch((error) => log.error("a cancel could not be added to the trail", { id, reason: messageOf(error) }));
  return true;
}

interface TrailNote {
  text: string;
  names?: string[];
}

async function cancelAction(
  { id, by, recordedAs = by }: CancelRequest,
  { store, now }: Services,
): Promise<TrailNote | undefined> {
  const cancelled = await store.actions.edit(id, (action) => cancel(action, recordedAs, now()));
  if (!cancelled) return undefined;
  const { plan, state } = cancelled;
  const text = `${state === "cancelled" ? "Cancelled" : "Asked to cancel"} the ${plan.kind} of ${plan.title}`;
  return { text, names: searchTermsOf(plan) };
}

async function cancelBatch({ id, by }: CancelRequest, { store }: Services): Promise<TrailNote | undefined> {
  const cancelled = await store.batches.change(id, (batch) =>
    batch.approval && !batch.result && !batch.cancelledBy ? { cancelledBy: by } : undefined,
  );
  return cancelled && { text: `Asked to cancel “${batchTitle(cancelled)}”` };
}

/**
 * Saves the cancellations that were kept in memory because the database could not be written. Throws if the database
 * still cannot be written.
 */
export async function saveUnsavedCancels(deployment: Deployment): Promise<void> {
  for (const request of deployment.unsavedCancels?.values() ?? []) {
    await saveCancel(request, deployment);
    deployment.unsavedCancels?.delete(request.id);
  }
}
