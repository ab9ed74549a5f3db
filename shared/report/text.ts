import { shortName } from "../model/names.ts";
import type { Finding, Outlook, Report, Signal, Total, Verdict } from "../model/report.ts";
import { CLOUDS } from "../providers/registry.ts";
import { formatList } from "../util/lists.ts";
import { formatNumber, plural } from "../util/text.ts";
import { DAY, HOUR } from "../util/time.ts";

export const formatDollars = (amount: number): string =>
  `${amount < 0 ? "-" : ""}$${formatNumber(Math.abs(amount).toFixed(2))}`;

export const price = (amount: number | null): string => (amount === null ? "no price" : formatDollars(amount));

/**
 * Formats the total cost of some findings in dollars. If none of the findings has a price, returns "No price" instead
 * of $0.00.
 */
export const sumText = ({ count, monthlyCost }: Total): string =>
  count > 0 && monthlyCost === 0 ? "No price" : formatDollars(monthlyCost);

export const monthly = (amount: number | null): string =>
  amount === null ? "no price" : `${formatDollars(amount)} a month`;

export function size(gib: number | null): string {
  if (gib === null) return "";
  return gib < 1 ? `${Math.round(gib * 1024)} MiB` : `${formatNumber(Math.round(gib * 10) / 10)} GiB`;
}

export const VERDICT_LABELS: Record<Verdict, { one: string; heading: string; meaning: string }> = {
  "at-risk": {
    one: "At risk",
    heading: "Data at risk",
    meaning: "data in use that a routine step, such as deleting its PVC, would destroy",
  },
  broken: { one: "Broken", heading: "Broken", meaning: "stuck until someone fixes it" },
  leak: { one: "Leaked storage", heading: "Leaked storage", meaning: "unused, and nothing refers to it" },
  unknown: { one: "Unknown", heading: "Unknown", meaning: "looks unused, but not everything could be read" },
  idle: { one: "Idle", heading: "Idle", meaning: "unused now, but something may still want it" },
  kept: { one: "Kept", heading: "Kept", meaning: "unused, and marked to be kept" },
};

export const OUTLOOK_LABELS: Record<Outlook, string> = {
  "likely-waste": "Likely waste",
  unclear: "Unclear",
  "likely-wanted": "Likely wanted",
};

export const SIGNAL_HEADINGS: Record<Signal["toward"], string> = {
  waste: "Signs that it is waste",
  wanted: "Signs that it is wanted",
};

/**
 * Returns a finding's `evidence` without the sentences that also appear in its `signals`. Reports show both lists, and
 * would otherwise repeat those sentences.
 */
export const factsBesideSignals = ({ evidence, signals }: Finding): string[] =>
  evidence.filter((fact) => !signals.some(({ text }) => text === fact));

type LastUseFields = Pick<Finding, "unusedSince" | "unusedAtLeast">;

/** How long storage has been unused, such as "unused for at least 15 days". */
export function describeUnused({ unusedSince, unusedAtLeast }: LastUseFields, now: number): string {
  if (!unusedSince) return "last use not known";
  const ms = Math.max(0, now - Date.parse(unusedSince));
  if (ms < HOUR) return unusedAtLeast ? "last use not known" : "unused for under an hour";
  const length = ms < DAY ? plural(Math.floor(ms / HOUR), "hour") : plural(Math.floor(ms / DAY), "day");
  return `unused for ${unusedAtLeast ? "at least " : ""}${length}`;
}

/**
 * Describes the storage that the audit did not judge: disks and snapshots that Kubernetes did not create, and
 * pv-auditor's own safety snapshots. Returns an empty string if there is none.
 */
export function notJudgedNote(
  { disks, snapshots, safetySnapshots }: Report["notJudged"],
  overdue: Report["overdueSnapshots"] = [],
): string {
  const describe = ({ count, monthlyCost }: Total, noun: string, bound = ""): string[] =>
    count === 0 ? [] : [`${plural(count, noun)} (${monthlyCost > 0 ? bound + monthly(monthlyCost) : "no price"})`];
  const foreign = [...describe(disks, "detached disk"), ...describe(snapshots, "snapshot", "up to ")];
  return [
    ...(foreign.length > 0
      ? [`The audit skipped storage that Kubernetes did not create: ${foreign.join(" and ")}.`]
      : []),
    ...describe(safetySnapshots, "safety snapshot", "up to ").map((text) => `Earlier deletes have left ${text}.`),
    ...(overdue.length > 0
      ? [
          `These safety snapshots are past their retention period, and pv-auditor expire can remove them: ${formatList(overdue.map(({ snapshot, takenOn }) => `${shortName(snapshot)} of ${takenOn}`))}.`,
        ]
      : []),
  ].join(" ");
}

export type Names = Pick<Finding, "cluster" | "claim" | "volume" | "disk" | "snapshot">;

/** The name that a person knows a finding by: that of its PVC, or else its PV, disk or snapshot. */
export const titleOf = ({ claim, volume, disk, snapshot }: Names): string =>
  claim ?? volume ?? shortName(disk ?? snapshot ?? "");

export const titleWithCluster = (names: Names): string =>
  `${titleOf(names)}${names.cluster ? ` in ${names.cluster}` : ""}`;

/** Every name by which a person may know a finding: its id, or the name of its PVC, PV, disk or snapshot. */
export function namesOfFinding({
  id,
  claim,
  volume,
  disk,
  snapshot,
}: Partial<Omit<Names, "cluster">> & { id: string }): string[] {
  const inCloud = disk ?? snapshot;
  return [...new Set([id, claim, volume, disk, snapshot, inCloud && shortName(inCloud)].flatMap((name) => name || []))];
}

export const isCalled = (finding: Names & { id: string }, name: string): boolean =>
  namesOfFinding(finding).includes(name);

export function pricingNote({ source, asOf, discountPercent, unpriced, providers = [] }: Report["pricing"]): string {
  const clouds = formatList(providers.map((name) => CLOUDS.all.find((cloud) => cloud.name === name)?.title ?? name));
  const bundled =
    providers.length > 1 ? `from bundled tables of ${asOf} and later` : `from the bundled table of ${asOf}`;
  const rates = `${clouds} list prices, ${source === "live" ? `looked up on ${asOf}` : bundled}`;
  const discount = discountPercent > 0 ? `, less ${discountPercent}%` : "";
  const missing = unpriced > 0 ? ` ${plural(unpriced, "finding")} ${unpriced === 1 ? "has" : "have"} no price.` : "";
  if (providers.length === 0)
    return `No cloud disks were read, so costs come only from audit.classRates in the config.${missing}`;
  return `Costs are ${rates}${discount}.${missing}`;
}

const PROGRAMS = ["kubectl", "helm", "pv-auditor", ...CLOUDS.all.map(({ advice }) => advice.program)];
const COMMAND = new RegExp(`\`((?:${PROGRAMS.join("|")}) [^\`]*)\``);

/**
 * Splits text at the shell commands that it quotes in backticks. In the result, the items at odd indexes are the
 * commands.
 */
export const splitAtCommands = (text: string): string[] => text.split(COMMAND);

export const hiddenNote = ({ hiddenByMinAge: count }: Report): string =>
  count === 0
    ? ""
    : `${plural(count, "finding")} ${count === 1 ? "is" : "are"} left out, because the storage changed too recently to judge. Add --min-age 0 to see everything.`;
