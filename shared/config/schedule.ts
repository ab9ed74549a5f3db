// Validates EventBridge schedules. EventBridge's cron has a year field and requires a "?", so ordinary cron parsers
// accept schedules that EventBridge refuses.

const MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split(" ");
const WEEKDAYS = "SUN MON TUE WED THU FRI SAT".split(" ");

interface Field {
  name: string;
  least: number;
  most: number;
  names?: string[];
  /**
   * A pattern for the special syntax that only this cron field accepts, such as `L-3` for the day of the month. Each
   * group that the pattern captures must be a valid value of the field.
   */
  special?: RegExp;
}

const FIELDS: readonly Field[] = [
  { name: "minute", least: 0, most: 59 },
  { name: "hour", least: 0, most: 23 },
  { name: "day of the month", least: 1, most: 31, special: /^(?:\?|LW?|L-(\d+)|(\d+)W)$/ },
  { name: "month", least: 1, most: 12, names: MONTHS },
  { name: "day of the week", least: 1, most: 7, names: WEEKDAYS, special: /^(?:\?|L|(\w+)(?:L|#[1-5]))$/ },
  { name: "year", least: 1970, most: 2199 },
];

function fits(text: string, { least, most, names = [], special }: Field): boolean {
  const isValue = (value: string | undefined): boolean =>
    value === undefined || names.includes(value) || (/^\d+$/.test(value) && +value >= least && +value <= most);
  return text.split(",").every((part) => {
    const match = (special && part.match(special)) ?? part.match(/^(?:\*|(\w+)(?:-(\w+))?)(?:\/0*[1-9]\d*)?$/);
    return match?.slice(1).every(isValue);
  });
}

/** Returns the reason why EventBridge would reject a schedule expression, or undefined if the expression is valid. */
export function scheduleProblem(schedule: string): string | undefined {
  const [, count, unit, plural] = schedule.match(/^rate\((\d+) (minute|hour|day)(s?)\)$/) ?? [];
  if (count !== undefined) {
    const isRight = Number(count) > 0 && (Number(count) === 1) === (plural === "");
    return isRight ? undefined : `expected rate(1 ${unit}), or a larger number of ${unit}s`;
  }
  const fields = schedule
    .match(/^cron\((\S+(?: \S+){5})\)$/)?.[1]
    ?.toUpperCase()
    .split(" ");
  if (!fields) return "expected rate(6 hours) or cron(0 6 * * ? *), which has six fields";
  if ((fields[2] === "?") === (fields[4] === "?"))
    return "expected ? as either the day of the month or the day of the week, as in cron(0 6 * * ? *)";
  const wrong = FIELDS.find((field, at) => !fits(fields[at] ?? "", field));
  return wrong && `expected the ${wrong.name} to be from ${wrong.least} to ${wrong.most}`;
}
