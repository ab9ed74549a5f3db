import type { Action } from "../actions/action.ts";
import { verifyApproval } from "../actions/approvals.ts";
import type { Guards } from "../actions/engine.ts";
import { type Plan, planDigest, recordKeyOf } from "../actions/plan.ts";
import { Stop } from "../actions/stops.ts";
import { type FindingRecord, isSnoozed } from "../history/record.ts";
import { memoize } from "../util/memoize.ts";
import { shareNextRead } from "../util/shared-reads.ts";
import { DAY, SECOND } from "../util/time.ts";
import type { Deployment } from "./deployment.ts";

const PAUSE_RECHECK_MS = 30 * SECOND;

/**
 * Returns the time since which audits have continuously found that the storage qualifies for the planned delete. An
 * ordinary delete needs the verdict `leak`. An override (a person's decision to delete idle or kept storage) needs only
 * a finding that has stayed open, which shows that no audit has seen the storage in use.
 */
const unusedSinceOf = ({ leakSince, firstSeenAt }: FindingRecord, { override }: Plan): number =>
  override ? firstSeenAt : (leakSince ?? Number.POSITIVE_INFINITY);

/**
 * Builds the checks that the Lambda stack and `serve` run before an action's steps: that the approval is still valid,
 * and that the action is not cancelled or paused. Steps that are marked `watchesOnly` skip these checks.
 */
export function guardsOf({
  config,
  store,
  tokens,
  now,
  findUnsavedCancel,
}: Pick<Deployment, "config" | "store" | "tokens" | "now" | "findUnsavedCancel">): Guards {
  const caps = config.actions;
  // The actions in a batch share their reads of the pause switch and of the batch's record. Those reads would otherwise
  // be repeated thousands of times.
  const readPause = shareNextRead(() => store.controls.pause());
  const batchReaderOf = memoize((id: string) => shareNextRead(() => store.batches.get(id)));

  /**
   * Cancels the action if its finding was snoozed after the approval. Stops the action if the finding has been
   * resolved, or has not been a leak the whole time since the approval.
   */
  async function requireStandingApproval(action: Action): Promise<void> {
    const { plan, approval } = action;
    const key = recordKeyOf(plan);
    const [record, silence] = await Promise.all([
      store.findings.get(plan.scope, key),
      store.findings.silence(plan.scope, key),
    ]);
    if (silence && silence.at >= approval.at && isSnoozed(silence, now()))
      action.cancelledBy = `${silence.by}, who snoozed it`;
    else if (record && (record.resolvedAt || unusedSinceOf(record, plan) > approval.at))
      throw new Stop({ code: "approval-void" });
  }

  return {
    async admit(action, step) {
      if (!caps.enabled) throw new Stop({ code: "actions-off" });
      await verifyApproval(action.approval, { id: action.id, digest: planDigest(action.plan) }, tokens);
      const [pause, batch] = await Promise.all([readPause(), action.batch ? batchReaderOf(action.batch)() : undefined]);
      const unsaved = (await findUnsavedCancel?.(action.id)) ?? (await findUnsavedCancel?.(action.batch ?? ""));
      action.cancelledBy ??= batch?.cancelledBy ?? unsaved?.by;
      if (step.needsStandingApproval && !action.cancelledBy) await requireStandingApproval(action);
      return pause && { for: `actions to be resumed (${pause.by} paused them)`, until: now() + PAUSE_RECHECK_MS };
    },

    async takeAllowance({ sizeGiB }) {
      const gib = sizeGiB ?? 0;
      if (gib > caps.dailyGiB) throw new Stop({ code: "over-daily-cap", gib: caps.dailyGiB });
      if (await store.controls.takeAllowance(gib, caps)) return undefined;
      const tomorrow = (Math.floor(now() / DAY) + 1) * DAY;
      return {
        for: `tomorrow, as today's cap of ${caps.dailyDeletes} deletes or ${caps.dailyGiB} GiB is reached`,
        until: tomorrow,
      };
    },
  };
}
