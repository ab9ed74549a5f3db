import { Cron } from "croner";
import { DAY, HOUR, MINUTE } from "../util/time.ts";

const UNITS = { minute: MINUTE, hour: HOUR, day: DAY };

/**
 * Returns a function that gives a schedule's next run after a given time, or Infinity if there is none. Throws for the
 * few cron forms that EventBridge supports and the croner library does not.
 */
export function timesOf(schedule: string): (after: number) => number {
  const [, count, unit] = schedule.match(/^rate\((\d+) (minute|hour|day)/) ?? [];
  if (count) return (after) => after + Number(count) * UNITS[unit as keyof typeof UNITS];
  // These options match EventBridge's cron, in which Sunday is day 1, and `0/15` means every 15 starting from 0.
  const options = { timezone: "UTC", alternativeWeekdays: true, sloppyRanges: true };
  const cron = new Cron(`0 ${schedule.slice("cron(".length, -1)}`, options);
  return (after) => cron.nextRun(new Date(after))?.getTime() ?? Number.POSITIVE_INFINITY;
}

/** How long after its scheduled time an audit may still be queued or running before it counts as overdue. */
const LATENESS_ALLOWED_MS = HOUR;
/**
 * The longest time to expect between audits, if the croner library cannot parse the schedule. The cron forms that
 * croner cannot parse, such as `L-3`, all name a day of the month, so the limit is one month.
 */
const LONGEST_GAP_MS = 31 * DAY;

/** Whether the schedule called for another audit after `auditedAt`, and that audit is overdue. */
export function isAuditOverdue(schedule: string, auditedAt: number, now: number): boolean {
  try {
    return timesOf(schedule)(auditedAt) + LATENESS_ALLOWED_MS < now;
  } catch {
    return auditedAt + LONGEST_GAP_MS < now;
  }
}
