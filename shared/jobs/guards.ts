import { verifyApproval } from "../access/approvals.ts";
import type { Guards } from "../actions/engine.ts";
import { planDigest } from "../actions/plan.ts";
import { Stop } from "../actions/steps/step.ts";
import { DAY, SECOND } from "../config/duration.ts";
import type { Deployment } from "../deployment.ts";

const PAUSE_RECHECK_MS = 30 * SECOND;

/** Callers who ask while a read is in flight share its answer, so a batch does not read the same item thousands of times. */
function shared<Value>(read: (key: string) => Promise<Value>): (key?: string) => Promise<Value> {
  const inFlight = new Map<string, Promise<Value>>();
  return (key = "") => {
    const answer = inFlight.get(key) ?? read(key).finally(() => inFlight.delete(key));
    inFlight.set(key, answer);
    return answer;
  };
}

/** Every step of a deployment's action first passes these, read afresh. */
export function guardsOf({ config, store, tokens, now }: Deployment): Guards {
  const caps = config.actions;
  const readPause = shared(() => store.controls.pause());
  const readBatch = shared((id) => store.batches.get(id));
  return {
    async admit(action) {
      if (!caps.enabled) throw new Stop("actions have been turned off");
      await verifyApproval(action.approval, { id: action.id, digest: planDigest(action.plan) }, tokens);
      const [pause, batch] = await Promise.all([readPause(), action.batch ? readBatch(action.batch) : undefined]);
      action.cancelledBy ??= batch?.cancelledBy;
      return pause && { for: `the pause that ${pause.by} set to be lifted`, until: now() + PAUSE_RECHECK_MS };
    },

    async takeAllowance({ sizeGiB }) {
      const gib = sizeGiB ?? 0;
      if (gib > caps.dailyGiB) throw new Stop(`the disk is larger than actions.dailyGiB (${caps.dailyGiB})`);
      if (await store.controls.takeAllowance(gib, caps)) return undefined;
      const tomorrow = (Math.floor(now() / DAY) + 1) * DAY;
      return {
        for: `tomorrow, as today's cap of ${caps.dailyDeletes} deletes or ${caps.dailyGiB} GiB is reached`,
        until: tomorrow,
      };
    },
  };
}
