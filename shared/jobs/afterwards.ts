import { type Action, changesOf } from "../actions/action.ts";
import { deleteSnapshots, expiryOf } from "../actions/expiry.ts";
import { objectsOf } from "../actions/plan.ts";
import type { World } from "../actions/world.ts";
import { actionNotice, expiryNotice } from "../alerts/notices.ts";
import { snapshotCost } from "../audit/cost.ts";
import { DAY, HOUR, MINUTE } from "../config/duration.ts";
import type { Deployment } from "../deployment.ts";
import { messageOf } from "../errors.ts";
import { post } from "./deliver.ts";

const WARNING_MS = 3 * DAY;
const LOOK_AGAIN_MS = { spared: 7 * DAY, restoring: DAY, failed: HOUR };

type WorldOf = (scope: string) => Promise<World>;

/** What follows an action's end: the announcement, the savings and, weeks later, its snapshot's expiry. */
export async function followUp(action: Action, deployment: Deployment, worldOf: WorldOf): Promise<void> {
  const { store, now, log } = deployment;
  if (!action.afterwards?.announced) await announce(action, deployment);
  else
    action.dueAt = await tendSnapshot(action, deployment, worldOf).catch((error) => {
      log.warn("safety snapshot could not be tended", { action: action.id, reason: messageOf(error) });
      return now() + LOOK_AGAIN_MS.failed;
    });
  await store.actions.save(action);
}

async function announce(action: Action, deployment: Deployment): Promise<void> {
  const { config, store } = deployment;
  const now = deployment.now();
  const { id, plan, state, saved, endedAt = now } = action;
  const { disk } = plan.target;
  const hasSnapshot = plan.kind === "delete" && disk && (saved.snapshotId ?? action.attempt);
  const snapshotExpiresAt = hasSnapshot ? endedAt + config.actions.snapshotRetention : undefined;
  const snapshotMonthly = hasSnapshot
    ? snapshotCost({ region: disk.region, sizeGiB: plan.sizeGiB ?? 0 }, config.audit)
    : null;
  action.afterwards = { announced: true, snapshotExpiresAt };
  action.dueAt = snapshotExpiresAt && snapshotExpiresAt - warningOf(deployment);

  if (state === "done" && plan.kind === "delete")
    await store.scopes.changeSaving(plan.scope, id, () => ({
      since: endedAt,
      diskMonthly: plan.monthlyCost ?? 0,
      snapshotMonthly: snapshotMonthly ?? 0,
    }));
  if (plan.undoes && saved.restored?.diskId)
    await store.scopes.changeSaving(plan.scope, plan.undoes, (saving) => saving && { restoredAt: endedAt, ...saving });
  // To the minute, so that the items of a batch share one mark.
  if (changesOf(action).length > 0) await store.scopes.markDue(plan.scope, Math.floor(now / MINUTE) * MINUTE);
  if (!action.batch) await post(actionNotice(action, snapshotMonthly, now), deployment);
}

const warningOf = ({ config }: Deployment): number => Math.min(WARNING_MS, config.actions.snapshotRetention / 2);

/** Gives when to look again, if ever. */
async function tendSnapshot(action: Action, deployment: Deployment, worldOf: WorldOf): Promise<number | undefined> {
  const { config, store } = deployment;
  const now = deployment.now();
  const { id, plan, afterwards = {} } = action;
  if (!config.actions.enabled || (await store.controls.pause())) return now + LOOK_AGAIN_MS.restoring;
  const world = await worldOf(plan.scope);
  const { due, spared } = await expiryOf(action, world);
  if (spared) {
    // If the mark is ever taken off, there is a new warning first.
    action.afterwards = { announced: true };
    return now + LOOK_AGAIN_MS.spared;
  }

  if (due.length > 0 && !afterwards.warnedAt) {
    const snapshotExpiresAt = Math.max(afterwards.snapshotExpiresAt ?? 0, now + warningOf(deployment));
    await post(expiryNotice(action, snapshotExpiresAt, now), deployment);
    action.afterwards = { ...afterwards, warnedAt: now, snapshotExpiresAt };
    return snapshotExpiresAt;
  }
  // The same lock that a restore takes.
  if (due.length > 0 && (await store.actions.lock(objectsOf(plan), `expiry-of-${id}`, now + MINUTE)))
    return now + LOOK_AGAIN_MS.restoring;
  if (due.length === 0 && !action.saved.snapshotId) return undefined;
  await deleteSnapshots(action, due, world, now);
  await store.scopes.changeSaving(plan.scope, id, (saving) => saving && { ...saving, snapshotGoneAt: now });
  return undefined;
}
