import { InvalidArgumentError } from "commander";
import { isLastDay, LONGEST_REASON } from "../shared/actions/plan.ts";
import { parseCondition } from "../shared/history/conditions.ts";
import type { Condition } from "../shared/history/filter.ts";
import type { Named } from "../shared/model/inventory.ts";
import { isClaimPath, splitPath } from "../shared/model/names.ts";
import { VERDICTS } from "../shared/model/report.ts";
import type { TextSetting } from "../shared/providers/descriptor.ts";
import { InputError } from "../shared/util/errors.ts";
import { isPrometheusUrl, isPublicUrl, PROMETHEUS_URL_HINT, PUBLIC_URL_HINT } from "../shared/util/network.ts";
import { sentence } from "../shared/util/text.ts";
import { DURATION_HINT, parseDuration } from "../shared/util/time.ts";
import { FATES } from "../shared/what-if/forecast.ts";

// Functions that parse and validate the values of command-line flags.

export const repeatable =
  <Value>(parse: (text: string) => Value) =>
  (text: string, earlier: Value[] = []): Value[] => [...earlier, parse(text)];

function refuse(hint: string): never {
  throw new InvalidArgumentError(sentence(hint));
}

export const duration = (text: string): number => parseDuration(text) ?? refuse(DURATION_HINT);

export const prometheusUrl = (text: string): string => (isPrometheusUrl(text) ? text : refuse(PROMETHEUS_URL_HINT));

export const setting =
  ({ pattern, hint, isLowerCased }: TextSetting) =>
  (text: string): string => {
    if (!pattern.test(text)) refuse(hint);
    return isLowerCased ? text.toLowerCase() : text;
  };

export const port = (text: string): number =>
  /^\d+$/.test(text) && Number(text) < 2 ** 16 ? Number(text) : refuse("expected a number from 0 to 65535");

export const publicUrl = (text: string): string => (isPublicUrl(text) ? new URL(text).origin : refuse(PUBLIC_URL_HINT));

/** Parses a time in ISO 8601 only, since 01/02/2026 could be either of two days. A time with no offset is in UTC. */
export function time(text: string): Date {
  const [, date, clock = "00:00", offset = "Z"] =
    text.match(/^(\d{4}-\d\d-\d\d)(?:[T ]([\d:.]+)(Z|[+-]\d\d:?\d\d)?)?$/) ?? [];
  const parsed = new Date(`${date}T${clock}${offset}`);
  const isRealDay = !Number.isNaN(parsed.getTime()) && new Date(`${date}T00:00Z`).toISOString().startsWith(`${date}`);
  return isRealDay ? parsed : refuse("expected a time such as 2026-12-01 or 2026-12-01T08:00:00Z");
}

const someOf =
  <Word extends string>(words: readonly Word[]) =>
  (text: string, earlier: Word[] = []): Word[] => [
    ...earlier,
    ...text
      .split(",")
      .map((given) => words.find((word) => word === given.trim()) ?? refuse(`expected ${words.join(", ")}`)),
  ];

export const gates = someOf([...VERDICTS, "new"]);
export const fates = someOf(FATES);

/** Refuses a flag that is given twice, because the second value would silently replace the first. */
export const once =
  <Value>(parse: (text: string) => Value) =>
  (text: string, earlier?: Value): Value =>
    earlier === undefined ? parse(text) : refuse("expected it only once");

// The next three functions parse what-if's --release, --object and --scale flags. Each accepts a value with no
// namespace, because the user can give the namespace with -n instead.

export const release = (text: string): Named =>
  /^([^/\s]+\/)?[^/\s]+$/.test(text) ? splitPath(text) : refuse("expected NAMESPACE/NAME");

export function object(text: string): Named & { kind: string } {
  const [, kind, namespace = "", name] = text.match(/^([^/]+)\/(?:([^/]*)\/)?([^/]+)$/) ?? [];
  return kind && name
    ? { kind, namespace, name }
    : refuse("expected KIND/NAMESPACE/NAME, or KIND/NAME for an object with no namespace");
}

export function scale(text: string): Named & { replicas: number } {
  const [, name, replicas] = text.match(/^((?:[^/]+\/)?[^/=]+)=(\d+)$/) ?? [];
  return name ? { ...splitPath(name), replicas: Number(replicas) } : refuse("expected NAMESPACE/STATEFULSET=REPLICAS");
}

export const claimPath = (text: string): string =>
  isClaimPath(text) ? text : refuse("expected NAMESPACE/NAME, in lower-case letters, digits and dashes");

export const reason = (text: string): string =>
  text.length <= LONGEST_REASON ? text : refuse(`expected at most ${LONGEST_REASON} characters`);

export const lastDay = (text: string): string =>
  isLastDay(text, Date.now()) ? text : refuse("expected a day that has not passed, such as 2027-01-31");

export function condition(text: string): Condition {
  try {
    return parseCondition(text);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return refuse(error.message);
  }
}

export const namespace = (text: string): string => condition(`namespace=${text}`).value;
