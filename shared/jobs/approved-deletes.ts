import pMap from "p-map";
import { hasEnded, storageKeysOf } from "../actions/action.ts";
import type { FindingRecord } from "../history/record.ts";
import { DAY } from "../util/time.ts";
import type { Services } from "./deployment.ts";

/** The longest that a step of an action may go on waiting after the action's approval has expired. */
const LONGEST_STEP_MS = 2 * DAY;

/** Returns the disks and PVs of every action that may have been running at `time` or later. */
export const findRecentlyTouched = (
  time: number,
  { config, store }: Services,
): Promise<Map<string, string | undefined>> =>
  store.history.touchedSince(time - config.actions.approvalExpiry - LONGEST_STEP_MS);

/**
 * Flags the findings whose storage is waiting to be deleted: the delete was approved but has not ended, for example
 * because actions are paused. The flag stops pv-auditor from asking the owner again whether the storage is needed.
 */
export async function markApprovedDeletes(
  records: readonly FindingRecord[],
  deployment: Services,
): Promise<readonly FindingRecord[]> {
  if (!deployment.config.actions.enabled) return records;
  const touched = await findRecentlyTouched(deployment.now(), deployment);
  const mark = async (record: FindingRecord): Promise<FindingRecord> => {
    const { subject, resolvedAt } = record;
    const isTouched = !resolvedAt && storageKeysOf({ plan: subject }).some((key) => touched.has(key));
    const actions = isTouched ? (await deployment.store.history.of(subject)).on(subject) : [];
    const isApproved = actions.some((action) => action.plan.kind === "delete" && !hasEnded(action));
    return isApproved || record.isDeleteApproved ? { ...record, isDeleteApproved: isApproved || undefined } : record;
  };
  return pMap(records, mark, { concurrency: 16 });
}
