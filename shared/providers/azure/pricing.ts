import type { Prices, Rates } from "../../model/prices.ts";
import { cachedPrices } from "../prices.ts";
import type { PriceCache, RegionPrices } from "../provider.ts";
import { request } from "../rest.ts";

interface Item {
  productName: string;
  meterName: string;
  type: string;
  retailPrice: number;
}

const TIME_LIMIT_MS = 8000;
const HOURS_A_MONTH = 730;

const BY_TIER: Record<string, string> = {
  "Premium SSD Managed Disks": "Premium",
  "Standard SSD Managed Disks": "StandardSSD",
  "Standard HDD Managed Disks": "Standard",
};
const BY_THE_HOUR: Record<string, string> = { "Azure Premium SSD v2": "PremiumV2_LRS", "Ultra Disks": "UltraSSD_LRS" };
const MEASURES = { Capacity: "gibMonth", IOPS: "iopsMonth", Throughput: "mibpsMonth" } as const;

export const livePrices = (regions: readonly string[], cache: PriceCache): Promise<Prices | undefined> =>
  cachedPrices(regions, cache, fetchRegion);

/**
 * Fetches a region's disk prices from Azure's retail price API. The API is public, so no access token is sent to it or
 * to the next-page URLs that it returns.
 */
async function fetchRegion(region: string): Promise<RegionPrices> {
  const products = Object.keys({ ...BY_TIER, ...BY_THE_HOUR }).map((name) => `productName eq '${name}'`);
  const filter = encodeURIComponent(`armRegionName eq '${region}' and (${products.join(" or ")})`);
  const signal = AbortSignal.timeout(TIME_LIMIT_MS);
  const types: Record<string, Rates> = {};
  let url: string | null | undefined =
    `${process.env.AZURE_PRICES_URL ?? "https://prices.azure.com"}/api/retail/prices?$filter=${filter}`;
  while (url) {
    const page: { Items?: Item[]; NextPageLink?: string | null } = (await request<typeof page>({ signal }, "GET", url))
      .body;
    // Azure lists a free allowance as a separate item with a price of 0, so items with that price are skipped.
    for (const item of page.Items ?? []) if (item.type === "Consumption" && item.retailPrice > 0) addRate(types, item);
    url = page.NextPageLink;
  }
  return { fetchedAt: Date.now(), types };
}

function addRate(types: Record<string, Rates>, { productName, meterName, retailPrice }: Item): void {
  const [, tier, redundancy] = meterName.match(/^([PES]\d+) ([LZ]RS) Disk$/) ?? [];
  const [, measure] = meterName.match(/^(?:Premium|Ultra) LRS Provisioned (Capacity|IOPS|Throughput)/) ?? [];
  const family = BY_TIER[productName];
  const hourly = BY_THE_HOUR[productName];
  if (family && tier)
    types[`${family}_${redundancy}`] = { tiers: { ...types[`${family}_${redundancy}`]?.tiers, [tier]: retailPrice } };
  if (family === "Standard" && meterName === "LRS Snapshots") types.snapshot = { gibMonth: retailPrice };
  if (hourly && measure)
    types[hourly] = { ...types[hourly], [MEASURES[measure as keyof typeof MEASURES]]: retailPrice * HOURS_A_MONTH };
}
