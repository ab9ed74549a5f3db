import type { CloudRules, CloudSnapshot } from "../model/cloud-rules.ts";
import type { AuditOptions } from "../model/options.ts";
import type { Rates } from "../model/prices.ts";
import type { Chain } from "./join/chain.ts";

type PricingOptions = Pick<AuditOptions, "prices" | "discountPercent" | "classRates">;

export const toCents = (dollars: number): number => Math.round(dollars * 100) / 100;

export function monthlyCost({ disk, snapshot, volume }: Chain, pricingOptions: PricingOptions): number | null {
  if (disk)
    return quote(
      disk.cloud.diskCost(disk, ratesFor(disk.cloud, pricingOptions, disk.region, disk.type)),
      pricingOptions,
    );
  if (snapshot) return snapshotCost(snapshot, pricingOptions);
  if (!volume?.className || volume.backing.type === "disk") return null;
  // A rate from `audit.classRates` is what the user really pays, so no discount applies.
  return quote(charge(volume.sizeGiB ?? Number.NaN, pricingOptions.classRates?.[volume.className]), {});
}

/** Prices a snapshot on its full size. That is an upper bound, since only changed blocks are billed. */
export function snapshotCost(
  {
    cloud,
    region,
    sizeGiB,
    archived,
    type,
  }: Pick<CloudSnapshot, "cloud" | "region" | "sizeGiB" | "type"> & { archived?: boolean },
  pricingOptions: PricingOptions,
): number | null {
  const rates = ratesFor(cloud, pricingOptions, region ?? "", type ?? (archived ? "snapshot-archive" : "snapshot"));
  return quote(charge(sizeGiB, rates.gibMonth), pricingOptions);
}

const ratesFor = ({ bundledPrices }: CloudRules, { prices }: PricingOptions, region: string, type: string): Rates => ({
  ...bundledPrices.regions[region]?.[type],
  ...prices?.regions[region]?.[type],
});

/**
 * Multiplies units by a price. Returns NaN if the price is needed and unknown, so that any total that includes the
 * charge is unknown too.
 */
export const charge = (units: number, rate: number | undefined): number =>
  units <= 0 ? 0 : units * (rate ?? Number.NaN);

function quote(dollars: number, { discountPercent = 0 }: PricingOptions): number | null {
  return dollars > 0 ? Math.max(0.01, toCents(dollars * (1 - discountPercent / 100))) : null;
}
