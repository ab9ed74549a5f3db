import type { Prices } from "../model/prices.ts";
import { formatDay } from "../util/time.ts";
import type { PriceCache, RegionPrices } from "./provider.ts";

const FRESH_FOR_MS = 24 * 3_600_000;

/**
 * Returns disk prices for the given regions, from the cache or the cloud's price API. If a fetch fails, stale cached
 * prices are used. If any region still has no prices, returns undefined, so that the report uses the bundled prices for
 * all regions and can cite a single source.
 */
export async function cachedPrices(
  regions: readonly string[],
  cache: PriceCache,
  fetchRegion: (region: string) => Promise<RegionPrices>,
): Promise<Prices | undefined> {
  const lookUp = async (region: string): Promise<RegionPrices> => {
    const cached = await cache.get(region);
    if (cached && Date.now() - cached.fetchedAt < FRESH_FOR_MS) return cached;
    const fresh = await fetchRegion(region).catch(() => cached);
    if (!fresh || Object.keys(fresh.types).length === 0) throw new Error(`no live rates for ${region}`);
    if (fresh !== cached) await cache.set(region, fresh);
    return fresh;
  };
  const found = await Promise.all(regions.map(lookUp)).catch(() => []);
  if (found.length === 0) return undefined;
  return {
    asOf: formatDay(Math.min(...found.map(({ fetchedAt }) => fetchedAt))),
    regions: Object.fromEntries(regions.map((region, index) => [region, found[index]?.types])),
  };
}
