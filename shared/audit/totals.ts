import { type Finding, isWaste, type Total, VERDICTS, type Verdict } from "../model/report.ts";
import { compare } from "../util/text.ts";
import { toCents } from "./cost.ts";
import { rankOfOutlook } from "./verdict/outlook.ts";

export const isUnpriced = ({ verdict, monthlyCost }: Finding): boolean => isWaste(verdict) && monthlyCost === null;

type Ranked = Pick<Finding, "id" | "verdict" | "monthlyCost" | "sizeGiB"> & Partial<Pick<Finding, "outlook">>;

/**
 * A stand-in price in dollars per GiB per month, close to that of the cheapest disks. It is used only to sort findings
 * whose real price is unknown, and is never shown.
 */
const NOTIONAL_RATE = 0.05;

export const weightOf = ({ monthlyCost, sizeGiB }: Pick<Finding, "monthlyCost" | "sizeGiB">): number =>
  monthlyCost ?? (sizeGiB ?? 0) * NOTIONAL_RATE;

export const byUrgency = (a: Ranked, b: Ranked): number =>
  VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict) ||
  rankOfOutlook(a) - rankOfOutlook(b) ||
  weightOf(b) - weightOf(a) ||
  compare(a.id, b.id);

export const totalOf = (items: readonly { monthlyCost: number | null }[]): Total => ({
  count: items.length,
  monthlyCost: toCents(items.reduce((sum, item) => sum + (item.monthlyCost ?? 0), 0)),
});

export const totalsOf = (findings: readonly Ranked[]): Record<Verdict, Total> =>
  Object.fromEntries(
    VERDICTS.map((verdict) => [verdict, totalOf(findings.filter((finding) => finding.verdict === verdict))]),
  ) as Record<Verdict, Total>;

export const likelyWasteOf = (findings: readonly Ranked[]): Total =>
  totalOf(findings.filter(({ outlook }) => outlook === "likely-waste"));
