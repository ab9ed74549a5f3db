import type { Prices } from "../model/prices.ts";
import { formatDay } from "../util/time.ts";
import type { PriceCache, RegionPrices } from "./provider.ts";

const FRESH_FOR_MS = 24 * 3_600_000;

/**
 * Live rates for every region or for none, so that a report can name one source for its prices. After a failure, older
 * cached rates or the bundled ones are used.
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
