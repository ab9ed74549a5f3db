import { PricingClient, paginateGetProducts } from "@aws-sdk/client-pricing";
import type { Prices, Rates } from "../../model/prices.ts";
import { cachedPrices } from "../prices.ts";
import type { PriceCache, RegionPrices } from "../provider.ts";
import { type AwsSession, clientConfig } from "./session.ts";

interface Product {
  product: { attributes: { usagetype?: string; locationType?: string } };
  terms: { OnDemand?: Record<string, { priceDimensions: Record<string, { pricePerUnit: { USD?: string } }> }> };
}

const FAMILIES = ["Storage", "System Operation", "Provisioned Throughput", "Storage Snapshot"];
const TIME_LIMIT_MS = 5_000;

export const livePrices = (
  regions: readonly string[],
  session: AwsSession,
  cache: PriceCache,
): Promise<Prices | undefined> => cachedPrices(regions, cache, (region) => fetchRegion(region, session));

async function fetchRegion(region: string, session: AwsSession): Promise<RegionPrices> {
  // The AWS Pricing API is served from only a few regions, so us-east-1 is called for the prices of every region.
  const client = new PricingClient({ ...clientConfig("us-east-1", session), maxAttempts: 1 });
  const call = { abortSignal: AbortSignal.timeout(TIME_LIMIT_MS) };
  const types: Record<string, Rates> = {};
  await Promise.all(
    FAMILIES.map(async (productFamily) => {
      const Filters = Object.entries({ regionCode: region, productFamily }).map(([Field, Value]) => ({
        Type: "TERM_MATCH" as const,
        Field,
        Value,
      }));
      for await (const page of paginateGetProducts({ client }, { ServiceCode: "AmazonEC2", Filters }, call))
        for (const entry of page.PriceList ?? []) addRate(types, JSON.parse(String(entry)));
    }),
  );
  if (Object.keys(types).length === 0) throw new Error("the price list has no EBS rates");
  return { fetchedAt: Date.now(), types };
}

const USAGE =
  /EBS:(VolumeUsage|VolumeP-IOPS|VolumeP-Throughput|SnapshotUsage|SnapshotArchiveStorage)(?:\.(\w+))?(?:\.tier(\d))?$/;

function addRate(types: Record<string, Rates>, { product, terms }: Product): void {
  const [, usage, suffix, tier = "1"] = product.attributes.usagetype?.match(USAGE) ?? [];
  const [dimension] = Object.values(Object.values(terms.OnDemand ?? {})[0]?.priceDimensions ?? {});
  const dollars = Number(dimension?.pricePerUnit.USD);
  if (!usage || product.attributes.locationType !== "AWS Region" || !(dollars > 0)) return;
  if (usage.startsWith("Snapshot") && suffix) return;

  const diskType = suffix === "piops" ? "io1" : (suffix ?? "standard");
  const type = { SnapshotUsage: "snapshot", SnapshotArchiveStorage: "snapshot-archive" }[usage] ?? diskType;
  types[type] ??= {};
  const rates = types[type];
  if (usage === "VolumeP-Throughput") rates.mibpsMonth = dollars / 1024;
  else if (usage !== "VolumeP-IOPS") rates.gibMonth = dollars;
  else if (!type.startsWith("io2")) rates.iopsMonth = dollars;
  else rates.iopsMonthTiers = Object.assign(rates.iopsMonthTiers ?? [], { [Number(tier) - 1]: dollars });
}
