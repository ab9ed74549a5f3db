import { shortName } from "../model/names.ts";
import type { Finding, Report, Total, Verdict } from "../model/report.ts";
import { CLOUDS } from "../providers/registry.ts";
import { listed } from "../util/lists.ts";
import { grouped, plural } from "../util/text.ts";

export const dollars = (amount: number): string => `${amount < 0 ? "-" : ""}$${grouped(Math.abs(amount).toFixed(2))}`;

export const price = (amount: number | null): string => (amount === null ? "no price" : dollars(amount));

/** A total in dollars. If none of its findings has a price, it says so instead of showing $0.00. */
export const sumText = ({ count, monthlyCost }: Total): string =>
  count > 0 && monthlyCost === 0 ? "No price" : dollars(monthlyCost);

export const monthly = (amount: number | null): string => (amount === null ? "no price" : `${dollars(amount)} a month`);

export function size(gib: number | null): string {
  if (gib === null) return "";
  return gib < 1 ? `${Math.round(gib * 1024)} MiB` : `${grouped(Math.round(gib * 10) / 10)} GiB`;
}

export const VERDICT_LABELS: Record<Verdict, { one: string; heading: string; meaning: string }> = {
  "at-risk": { one: "At risk", heading: "Data at risk", meaning: "live data that a routine step would destroy" },
  broken: { one: "Broken", heading: "Broken", meaning: "states that will not fix themselves" },
  leak: { one: "Leak", heading: "Leaks", meaning: "nothing refers to these" },
  unknown: { one: "Unknown", heading: "Unknown", meaning: "look unused, but not everything was read" },
  idle: { one: "Idle", heading: "Idle", meaning: "unused now, but something may come back" },
  kept: { one: "Kept", heading: "Kept", meaning: "unused, and marked to be kept" },
};

export type Names = Pick<Finding, "cluster" | "claim" | "volume" | "disk" | "snapshot">;

/** The name that a person knows a finding by: that of its claim, or else its volume, disk or snapshot. */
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
  const clouds = listed(providers.map((name) => CLOUDS.all.find((cloud) => cloud.name === name)?.title ?? name));
  const bundled =
    providers.length > 1 ? `from bundled tables of ${asOf} and later` : `from the bundled table of ${asOf}`;
  const rates = `${clouds} list prices, ${source === "live" ? `looked up on ${asOf}` : bundled}`;
  const discount = discountPercent > 0 ? `, less ${discountPercent}%` : "";
  const missing = unpriced > 0 ? ` ${plural(unpriced, "finding")} ${unpriced === 1 ? "has" : "have"} no price.` : "";
  if (providers.length === 0) return `No cloud disks were read, so only audit.classRates can give a cost.${missing}`;
  return `Costs are ${rates}${discount}.${missing}`;
}

/** Splits prose at its backticks: the odd parts are commands. */
export const aroundCommands = (text: string): string[] => text.split(/`((?:kubectl|aws|gcloud|az|pv-auditor) [^`]*)`/);

export const hiddenNote = ({ hiddenByMinAge: count }: Report): string =>
  count === 0
    ? ""
    : `${plural(count, "finding")} ${count === 1 ? "is" : "are"} too young to show; --min-age 0 shows all.`;
