import type { Chain } from "./chain.ts";
import type { Disk } from "./inventory.ts";
import bundled from "./knowledge/prices.json" with { type: "json" };
import type { AuditOptions } from "./options.ts";

/** US dollars a month. A rate that is absent is unknown, not zero. */
export interface Rates {
  gibMonth?: number;
  iopsMonth?: number;
  iopsMonthTiers?: number[];
  mibpsMonth?: number;
}

export interface Prices {
  asOf: string;
  /** By region, then by disk type, `snapshot` or `snapshot-archive`. */
  regions: Record<string, Record<string, Rates | undefined> | undefined>;
}

export const BUNDLED_PRICES: Prices = bundled;

const GP3_INCLUDED = { iops: 3000, mibps: 125 };
const IO2_TIER_SIZE = 32_000;

type Tariff = Pick<AuditOptions, "prices" | "discountPercent" | "classRates">;

export const toCents = (dollars: number): number => Math.round(dollars * 100) / 100;

export function monthlyCost({ disk, snapshot, volume }: Chain, tariff: Tariff): number | null {
  if (disk) return quote(diskCost(disk, ratesFor(tariff, disk.region, disk.type)), tariff);
  if (snapshot) return snapshotCost(snapshot, tariff);
  if (!volume?.className || volume.backing.type === "disk") return null;
  // A class rate is what the user pays already, so no discount applies.
  return quote(charge(volume.sizeGiB ?? Number.NaN, tariff.classRates?.[volume.className]), {});
}

/** On the full size: an upper bound, since only changed blocks are billed. */
export function snapshotCost(
  { region, sizeGiB, archived }: { region?: string; sizeGiB: number; archived?: boolean },
  tariff: Tariff,
): number | null {
  const rates = ratesFor(tariff, region ?? "", archived ? "snapshot-archive" : "snapshot");
  return quote(charge(sizeGiB, rates.gibMonth), tariff);
}

const ratesFor = ({ prices }: Tariff, region: string, type: string): Rates => ({
  ...BUNDLED_PRICES.regions[region]?.[type],
  ...prices?.regions[region]?.[type],
});

/** NaN stands for an unknown rate, and so spreads to any sum that needs it. */
const charge = (units: number, rate: number | undefined): number => (units <= 0 ? 0 : units * (rate ?? Number.NaN));

function quote(dollars: number, { discountPercent = 0 }: Tariff): number | null {
  return dollars > 0 ? Math.max(0.01, toCents(dollars * (1 - discountPercent / 100))) : null;
}

function diskCost({ type, sizeGiB, iops, throughput }: Disk, rates: Rates): number {
  const storage = charge(sizeGiB, rates.gibMonth);
  switch (type) {
    case "gp2":
    case "st1":
    case "sc1":
    case "standard":
      return storage;
    case "gp3":
      return (
        storage +
        charge((iops ?? 0) - GP3_INCLUDED.iops, rates.iopsMonth) +
        charge((throughput ?? 0) - GP3_INCLUDED.mibps, rates.mibpsMonth)
      );
    case "io1":
      return storage + charge(iops ?? Number.NaN, rates.iopsMonth);
    case "io2":
      return storage + tieredIops(iops ?? Number.NaN, rates.iopsMonthTiers ?? []);
    default:
      return Number.NaN;
  }
}

const tieredIops = (iops: number, [first, second, rest]: readonly number[]): number =>
  charge(Math.min(iops, IO2_TIER_SIZE), first) +
  charge(Math.min(iops - IO2_TIER_SIZE, IO2_TIER_SIZE), second) +
  charge(iops - 2 * IO2_TIER_SIZE, rest);
