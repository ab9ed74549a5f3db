import type { Prices, Rates } from "../../model/prices.ts";
import { cachedPrices } from "../prices.ts";
import type { PriceCache } from "../provider.ts";
import { type RestSession, request } from "../rest.ts";
import { endpointOf } from "./api.ts";

interface Sku {
  description: string;
  serviceRegions: string[];
  category?: { usageType?: string };
  pricingInfo: { pricingExpression: { tieredRates: { unitPrice: { units?: string; nanos?: number } }[] } }[];
}

const COMPUTE_ENGINE = "6F81-5844-456A";
/** The time limit for reading the price catalogue, which cannot be filtered and has tens of thousands of entries. */
const TIME_LIMIT_MS = 20_000;

const TYPES: Record<string, string> = {
  "Storage PD": "pd-standard",
  "Balanced PD": "pd-balanced",
  "SSD backed PD": "pd-ssd",
  "Extreme PD": "pd-extreme",
  "Regional Storage PD": "pd-standard-regional",
  "Regional Balanced PD": "pd-balanced-regional",
  "Regional SSD backed PD": "pd-ssd-regional",
  "Hyperdisk Balanced": "hyperdisk-balanced",
  "Hyperdisk Balanced High Availability": "hyperdisk-balanced-high-availability",
  "Hyperdisk Extreme": "hyperdisk-extreme",
  "Hyperdisk Throughput": "hyperdisk-throughput",
  "Hyperdisk ML": "hyperdisk-ml",
};
const MEASURES: Record<string, Exclude<keyof Rates, "tiers" | "iopsMonthTiers">> = {
  capacity: "gibMonth",
  snapshot: "gibMonth",
  iops: "iopsMonth",
  throughput: "mibpsMonth",
};

export function livePrices(
  regions: readonly string[],
  session: RestSession,
  cache: PriceCache,
): Promise<Prices | undefined> {
  let catalogue: Promise<Map<string, Record<string, Rates>>> | undefined;
  return cachedPrices(regions, cache, async (region) => {
    catalogue ??= readCatalogue(session);
    return { fetchedAt: Date.now(), types: (await catalogue).get(region) ?? {} };
  });
}

async function readCatalogue({ token }: RestSession): Promise<Map<string, Record<string, Rates>>> {
  const signal = AbortSignal.timeout(TIME_LIMIT_MS);
  const byRegion = new Map<string, Record<string, Rates>>();
  let pageToken = "";
  do {
    const url = `${endpointOf("cloudbilling")}v1/services/${COMPUTE_ENGINE}/skus?${new URLSearchParams({ pageToken })}`;
    const { body } = await request<{ skus?: Sku[]; nextPageToken?: string }>({ token, signal }, "GET", url);
    for (const sku of body.skus ?? []) addRate(byRegion, sku);
    pageToken = body.nextPageToken ?? "";
  } while (pageToken);
  return byRegion;
}

function addRate(
  byRegion: Map<string, Record<string, Rates>>,
  { description, serviceRegions, category, pricingInfo }: Sku,
): void {
  const [, product = "", measure = ""] = description.replace(/ in .*/, "").match(/^(.+) (\w+)$/) ?? [];
  const isSnapshot = measure === "Snapshot";
  const type = isSnapshot ? product === "Storage PD" && "snapshot" : TYPES[product];
  const rate = MEASURES[measure.toLowerCase()];
  // Google's first price tier may be a free allowance, so the last tier is used as the list price.
  const { units = 0, nanos = 0 } = pricingInfo[0]?.pricingExpression.tieredRates.at(-1)?.unitPrice ?? {};
  const dollars = Number(units) + nanos / 1e9;
  if (!type || !rate || !(dollars > 0) || (category?.usageType ?? "OnDemand") !== "OnDemand") return;
  for (const region of serviceRegions) {
    const types = byRegion.get(region) ?? {};
    types[type] = { ...types[type], [rate]: dollars };
    byRegion.set(region, types);
  }
}
