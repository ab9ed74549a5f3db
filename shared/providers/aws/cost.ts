import { charge } from "../../audit/cost.ts";
import type { Disk } from "../../model/inventory.ts";
import type { Rates } from "../../model/prices.ts";

// The EBS types gp3a and io2a are assumed to use the same billing formulas as gp3 and io2, with their own rates. Those
// rates are only in AWS's live price list, not in the bundled prices.
const GP3_INCLUDED = { iops: 3000, mibps: 125 };
const IO2_TIER_SIZE = 32_000;

export function diskCost({ type, sizeGiB, iops, throughput }: Disk, rates: Rates): number {
  const storage = charge(sizeGiB, rates.gibMonth);
  switch (type) {
    case "gp2":
    case "st1":
    case "sc1":
    case "standard":
      return storage;
    case "gp3":
    case "gp3a":
      return (
        storage +
        charge((iops ?? 0) - GP3_INCLUDED.iops, rates.iopsMonth) +
        charge((throughput ?? 0) - GP3_INCLUDED.mibps, rates.mibpsMonth)
      );
    case "io1":
      return storage + charge(iops ?? Number.NaN, rates.iopsMonth);
    case "io2":
    case "io2a":
      return storage + tieredIops(iops ?? Number.NaN, rates.iopsMonthTiers ?? []);
    default:
      return Number.NaN;
  }
}

const tieredIops = (iops: number, [first, second, rest]: readonly number[]): number =>
  charge(Math.min(iops, IO2_TIER_SIZE), first) +
  charge(Math.min(iops - IO2_TIER_SIZE, IO2_TIER_SIZE), second) +
  charge(iops - 2 * IO2_TIER_SIZE, rest);
