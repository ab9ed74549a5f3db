import { Cron } from "croner";
import { DAY, HOUR, MINUTE } from "../util/time.ts";

const UNITS = { minute: MINUTE, hour: HOUR, day: DAY };

/**
 * Returns a function that gives a schedule's next time after a given time, or Infinity. Throws for the few forms that
 * only EventBridge has.
 */
export function timesOf(schedule: string): (after: number) => number {
  const [, count, unit] = schedule.match(/^rate\((\d+) (minute|hour|day)/) ?? [];
  if (count) return (after) => after + Number(count) * UNITS[unit as keyof typeof UNITS];
  // These options match EventBridge's cron, in which Sunday is day 1, and `0/15` means every 15 starting from 0.
  const options = { timezone: "UTC", alternativeWeekdays: true, sloppyRanges: true };
  const cron = new Cron(`0 ${schedule.slice("cron(".length, -1)}`, options);
  return (after) => cron.nextRun(new Date(after))?.getTime() ?? Number.POSITIVE_INFINITY;
}

/** An audit may wait this long in a queue, or take this long, without being late. */
const LATENESS_ALLOWED_MS = HOUR;
/**
 * The longest time between audits for a schedule that croner cannot parse. Those schedules use forms such as `L-3`,
 * which all name a day of the month.
 */
const LONGEST_GAP_MS = 31 * DAY;

/** Whether a scheduled audit should have run since the last one. */
export function isAuditOverdue(schedule: string, auditedAt: number, now: number): boolean {
  try {
    return timesOf(schedule)(auditedAt) + LATENESS_ALLOWED_MS < now;
  } catch {
    return auditedAt + LONGEST_GAP_MS < now;
  }
}
