import { type Action, changesOf, mayHaveSnapshot, snapshotExpiryOf } from "../actions/action.ts";
import { snapshotCostOf } from "../actions/consequences.ts";
import { deleteSnapshots, expiryOf, warningPeriodOf } from "../actions/expiry.ts";
import type { LiveScope } from "../actions/live-scope.ts";
import { objectsOf } from "../actions/plan.ts";
import { actionNotice, expiryNotice, overdueNotice } from "../alerts/notices.ts";
import { hasQuarantined, isFinishedDelete, StorageHistory } from "../history/storage.ts";
import { path } from "../model/names.ts";
import { messageOf } from "../util/errors.ts";
import { DAY, HOUR, MINUTE } from "../util/time.ts";
import { post } from "./deliver.ts";
import type { Deployment, Services } from "./deployment.ts";
import { changesFigures, saveDerivedFacts } from "./outcomes.ts";
import { manageQuarantine, quarantineWarningAt } from "./quarantine.ts";

const LOOK_AGAIN_MS = { spared: 7 * DAY, blocked: DAY, failed: HOUR };

type LiveScopeOf = (scope: string) => Promise<LiveScope>;

/**
 * Does the work that remains after an action ends: announces the result, updates the savings and, weeks later, deletes
 * the expired safety snapshot.
 */
export async function followUp(action: Action, deployment: Deployment, liveScopeOf: LiveScopeOf): Promise<void> {
  if (!action.afterwards?.announced) await announce(action, deployment);
  else if (action.afterwards.findingOpen) return;
  else if (hasQuarantined(action))
    action.dueAt = await manageQuarantine(action, await historyWith(action, deployment), deployment, liveScopeOf);
  else action.dueAt = await manageSnapshot(action, deployment, liveScopeOf);
  await deployment.store.actions.save(action);
}

/**
 * Returns the history of actions on the action's storage. The history uses the in-memory copy of the given action,
 * which may be newer than the stored copy.
 */
async function historyWith(action: Action, { store }: Services): Promise<StorageHistory> {
  const { actions } = await store.history.of(action.plan);
  return new StorageHistory([...actions.filter(({ id }) => id !== action.id), action]);
}

/**
 * Records that an ended action's finding and its scope's totals have been updated. Also schedules the warning that the
 * action's safety snapshot or quarantine is about to expire.
 */
export async function afterClosing(action: Action, deployment: Services): Promise<void> {
  action.afterwards = { ...action.afterwards, findingOpen: undefined };
  action.dueAt = firstLookAt(action, deployment);
  await deployment.store.actions.save(action);
}

function firstLookAt(action: Action, deployment: Services): number | undefined {
  const { afterwards } = action;
  if (hasQuarantined(action)) return quarantineWarningAt(action);
  if (afterwards?.snapshotGoneAt) return undefined;
  return afterwards?.snapshotExpiresAt && afterwards.snapshotExpiresAt - warningOf(deployment);
}

async function announce(action: Action, deployment: Deployment): Promise<void> {
  const { config, store } = deployment;
  const now = deployment.now();
  const { id, plan, state, endedAt = now } = action;
  const snapshotExpiresAt = mayHaveSnapshot(action) ? endedAt + config.actions.snapshotRetention : undefined;
  const snapshotMonthly = snapshotExpiresAt ? snapshotCostOf(plan, config.audit) : null;
  action.afterwards = { announced: true, snapshotExpiresAt, findingOpen: changesFigures(action) || undefined };
  action.dueAt = changesFigures(action) ? now : firstLookAt(action, deployment);

  const history = await historyWith(action, deployment);
  await saveDerivedFacts(history, deployment, action);
  // A finished delete resolves its own finding, so the next audit is not urgent. The audit's due time is rounded to the
  // minute, so that all the deletes in a batch request the same audit.
  if (isFinishedDelete(action)) await store.scopes.markDue(plan.scope, Math.floor(now / MINUTE) * MINUTE);
  else if (changesOf(action).length > 0 || state === "stopped" || plan.kind === "delete")
    await store.scopes.markUrgent(plan.scope);
  const { cluster, claimName } = plan.target;
  if (plan.kind === "delete" && claimName)
    deployment.deletedClaims?.get(plan.scope)?.add(`${cluster} ${path(claimName)}`);
  if (state === "stopped") await store.controls.noteStop(id);
  // A warning has already said when a PV's quarantine will end, so the action that ends it sends an alert only if it
  // fails.
  if (!action.batch && !(plan.endsQuarantineOf && state === "done"))
    await post(actionNotice(action, history, snapshotMonthly, now), deployment);
}

const warningOf = ({ config }: Services): number => warningPeriodOf(config.actions.snapshotRetention);

/**
 * Warns that a safety snapshot will expire, and on a later call deletes the snapshot. Returns the time at which to call
 * this function again. If the snapshot cannot be deleted on time, one alert says so.
 */
async function manageSnapshot(
  action: Action,
  deployment: Deployment,
  liveScopeOf: LiveScopeOf,
): Promise<number | undefined> {
  const { config, store, log } = deployment;
  const now = deployment.now();
  const expiresAt = snapshotExpiryOf(action, config.actions.snapshotRetention);
  if (expiresAt !== undefined && expiresAt !== action.afterwards?.snapshotExpiresAt) {
    // `snapshotRetention` has been raised, so the snapshot's new expiry date needs a new warning.
    action.afterwards = { announced: true, snapshotExpiresAt: expiresAt };
    if (now < expiresAt - warningOf(deployment)) return firstLookAt(action, deployment);
  }
  const postpone = async (why: string, ms: number): Promise<number> => {
    const { snapshotExpiresAt = 0, overdueTold } = action.afterwards ?? {};
    if (now > snapshotExpiresAt && !overdueTold) {
      await post(overdueNotice(action, why, now), deployment);
      action.afterwards = { ...action.afterwards, overdueTold: true };
    }
    return now + ms;
  };
  if (!config.actions.enabled) return postpone("actions are off", LOOK_AGAIN_MS.blocked);
  if (await store.controls.pause()) return postpone("actions are paused", LOOK_AGAIN_MS.blocked);
  try {
    return await expire(action, deployment, await liveScopeOf(action.plan.scope), postpone);
  } catch (error) {
    log.warn("safety snapshot could not be checked for expiry", { action: action.id, reason: messageOf(error) });
    return postpone(messageOf(error), LOOK_AGAIN_MS.failed);
  }
}

async function expire(
  action: Action,
  deployment: Deployment,
  liveScope: LiveScope,
  postpone: (why: string, ms: number) => Promise<number>,
): Promise<number | undefined> {
  const { store } = deployment;
  const now = deployment.now();
  const { id, plan, afterwards = {} } = action;
  const history = await historyWith(action, deployment);
  const wasFollowedUp = history.wasFollowedUp(action);
  const { due, spared, kept } = await expiryOf(action, liveScope, wasFollowedUp);
  if (spared && !kept) return postpone(spared, LOOK_AGAIN_MS.spared);
  if (spared) {
    // The snapshot has a keep mark. `warnedAt` is cleared, so that people get a new expiry warning if the mark is ever
    // removed.
    action.afterwards = { announced: true, overdueTold: true };
    return now + LOOK_AGAIN_MS.spared;
  }
  if (due.length > 0 && !afterwards.warnedAt) {
    const retainedUntil = (action.endedAt ?? now) + deployment.config.actions.snapshotRetention;
    const snapshotExpiresAt = Math.max(afterwards.snapshotExpiresAt ?? 0, retainedUntil, now + warningOf(deployment));
    await post(expiryNotice(action, snapshotExpiresAt, wasFollowedUp, now), deployment);
    action.afterwards = { ...afterwards, warnedAt: now, snapshotExpiresAt };
    return snapshotExpiresAt;
  }
  // Take the same disk and PV locks as a restore does, so that a snapshot is never deleted while it is being restored.
  const keys = objectsOf(plan);
  const holder = `expiry-of-${id}`;
  if (due.length > 0 && (await store.actions.lock(keys, holder, now + MINUTE))) return now + LOOK_AGAIN_MS.blocked;
  if (due.length === 0 && !action.saved.snapshotId) return undefined;
  await deleteSnapshots(action, due, liveScope, now).finally(() => store.actions.unlock(keys, holder));
  await saveDerivedFacts(history, deployment, action);
  action.afterwards = { ...action.afterwards, findingOpen: true };
  return now;
}
