import { snapshotCost } from "../audit/cost.ts";
import { describeParentMount } from "../audit/join/parent-mounts.ts";
import { totalOf } from "../audit/totals.ts";
import type { AuditOptions } from "../model/options.ts";
import { cloudOf } from "../providers/registry.ts";
import { formatDollars } from "../report/text.ts";
import { MOST_LISTED } from "../util/lists.ts";
import { formatNumber, plural } from "../util/text.ts";
import { isIrreversible, type Plan } from "./plan.ts";

export type PricingOptions = Pick<AuditOptions, "prices" | "discountPercent">;

export const snapshotCostOf = ({ target, sizeGiB }: Plan, pricingOptions: PricingOptions): number | null =>
  target.disk
    ? snapshotCost(
        { cloud: cloudOf(target.disk.id), region: target.disk.region, sizeGiB: sizeGiB ?? 0 },
        pricingOptions,
      )
    : null;

/**
 * The sentences that a person must read before approving deletes, starting with what cannot be undone. `keptFor` says
 * how long snapshots are kept, such as "for 30 days".
 */
export function consequencesOf(plans: readonly Plan[], pricingOptions: PricingOptions, keptFor: string): string[] {
  const deletes = plans.filter(({ kind }) => kind === "delete");
  const final = deletes.filter(isIrreversible);
  const snapshotted = deletes.filter((plan) => !isIrreversible(plan));
  const parentMounts = [...new Set(deletes.flatMap((plan) => plan.parentMounts ?? []))];
  const these = (some: readonly Plan[]): string =>
    plans.length === 1
      ? "This delete has"
      : `${formatNumber(some.length)} of these ${some.length === 1 ? "has" : "have"}`;
  return [
    final.length > 0 && `${these(final)} NO SNAPSHOT, and cannot be undone.`,
    ...parentMounts.slice(0, MOST_LISTED).map((mount) => describeParentMount(mount, plans.length > 1)),
    snapshotted.length > 0 &&
      `${these(snapshotted)} a snapshot, kept ${keptFor}. Once a snapshot expires, its data cannot be restored.`,
    deletes.length > 0 && describeCosts(deletes, snapshotted, pricingOptions),
  ].filter((line) => line !== false);
}

function describeCosts(deletes: readonly Plan[], snapshotted: readonly Plan[], pricingOptions: PricingOptions): string {
  const saving = totalOf(deletes).monthlyCost;
  const unpriced = deletes.filter(({ monthlyCost }) => monthlyCost === null).length;
  const saves =
    saving === 0
      ? "The saving is not known, because this storage has no known price"
      : `Deleting saves ${formatDollars(saving)} a month${unpriced > 0 ? `, not counting ${plural(unpriced, "item")} with no price` : ""}`;
  if (snapshotted.length === 0) return `${saves}.`;
  const costs = snapshotted.map((plan) => ({ monthlyCost: snapshotCostOf(plan, pricingOptions) }));
  const cost = totalOf(costs).monthlyCost;
  const noun = snapshotted.length === 1 ? "snapshot" : "snapshots";
  if (costs.some(({ monthlyCost }) => monthlyCost === null))
    return `${saves}. The ${noun} will cost something too, at a rate that is not known.`;
  return `${saves}. The ${noun} may cost up to ${formatDollars(cost)} a month while kept${saving > 0 && cost > saving ? ", which is more than the saving" : ""}.`;
}
