/**
 * Formats a time as YYYY-MM-DD. Findings show a date and never an age such as "3 days ago", so that a finding's text
 * does not change from one day to the next.
 */
export const formatDay = (time: number | string): string => new Date(time).toISOString().slice(0, 10);

export const formatTime = (time: number | string): string =>
  `${new Date(time).toISOString().slice(0, 16).replace("T", " ")} UTC`;

export const SECOND = 1000;

export const MINUTE = 60 * SECOND;

export const HOUR = 60 * MINUTE;

export const DAY = 24 * HOUR;

const UNITS = { d: DAY, h: HOUR, m: MINUTE, s: SECOND };

/** A duration as Go and kubectl write it, plus days: `90s`, `1h30m`, `7d`. Only 0 may go without a unit. */
export const DURATION = /^(?:0|(?:\d{1,6}(?:\.\d{1,3})?[dhms]){1,4})$/;

export const DURATION_HINT = "expected a duration such as 90s, 15m, 1h or 7d";

export function parseDuration(text: string): number | undefined {
  if (!DURATION.test(text)) return undefined;
  const parts = [...text.matchAll(/([\d.]+)([dhms])/g)];
  return Math.round(parts.reduce((sum, [, count, unit]) => sum + Number(count) * UNITS[unit as keyof typeof UNITS], 0));
}

const NAMES = { day: DAY, hour: HOUR, minute: MINUTE, second: SECOND };

/** Writes a duration in the largest unit that divides it exactly, such as "2 hours" or "90 minutes". */
export function formatDuration(ms: number): string {
  const [name, unit] = Object.entries(NAMES).find(([, size]) => ms >= size && ms % size === 0) ?? ["second", SECOND];
  return `${ms / unit} ${name}${ms === unit ? "" : "s"}`;
}

/** Formats a duration in the form that command-line flags accept, such as `90m`. */
export const shortDuration = (ms: number): string => (ms === 0 ? "0" : formatDuration(ms).replace(/ (\w)\w+$/, "$1"));
