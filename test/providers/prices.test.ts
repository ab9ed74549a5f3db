import { expect, onTestFinished, test } from "vitest";
import { cloudOf } from "../../shared/providers/registry.ts";
import { CLOUDS } from "../support/clouds.ts";

const PLACES = { Google: ["projects/p", "us-central1"], Azure: ["/subscriptions/s", "westeurope"] };

test.each([
  ["Google", { type: "pd-standard", sizeGiB: 100 }, 4],
  ["Google", { type: "pd-ssd-regional", sizeGiB: 200 }, 68],
  ["Google", { type: "pd-extreme", sizeGiB: 500, iops: 10_000 }, 62.5 + 650],
  ["Google", { type: "hyperdisk-balanced", sizeGiB: 100, iops: 3000, throughput: 140 }, 8],
  ["Google", { type: "hyperdisk-balanced", sizeGiB: 100, iops: 5000, throughput: 240 }, 8 + 10 + 4],
  ["Google", { type: "hyperdisk-throughput", sizeGiB: 2048, throughput: 20 }, 10.24 + 5],
  ["Google", { type: "hyperdisk-balanced", sizeGiB: 100 }, Number.NaN],
  ["Google", { type: "hyperdisk-ml", sizeGiB: 100, throughput: 400 }, Number.NaN],
  ["Azure", { type: "Premium_LRS", sizeGiB: 128 }, 21.68],
  ["Azure", { type: "Premium_LRS", sizeGiB: 129 }, 41.81],
  ["Azure", { type: "Premium_LRS", sizeGiB: 10, tier: "P30" }, 148.68],
  ["Azure", { type: "StandardSSD_ZRS", sizeGiB: 100 }, 14.4],
  ["Azure", { type: "Standard_LRS", sizeGiB: 1 }, 1.54],
  ["Azure", { type: "PremiumV2_LRS", sizeGiB: 100, iops: 3000, throughput: 125 }, 9.49],
  ["Azure", { type: "PremiumV2_LRS", sizeGiB: 100, iops: 4000, throughput: 325 }, 9.49 + 5.84 + 9.49],
  ["Azure", { type: "Premium_LRS", sizeGiB: 40_000 }, Number.NaN],
])("in %s, %j costs %s a month", (name, disk, cost) => {
  const [location, region] = PLACES[name];
  const { diskCost, bundledPrices } = cloudOf(location);

  expect(diskCost(disk, bundledPrices.regions[region][disk.type] ?? {}).toFixed(2)).toBe(cost.toFixed(2));
});

async function liveRates(name, list) {
  const { server, provider } = await CLOUDS[name]();
  onTestFinished(() => server.stop());
  Object.assign(server, { pageSize: 2, skus: list, prices: list });
  const region = PLACES[name][1];
  const prices = await provider.prices([region], { get: async () => undefined, set: async () => {} });
  return prices?.regions[region];
}

test("Google's catalogue gives the last tier's price, for the region's own products", async () => {
  const sku = (description, nanos, region = "us-central1") => ({
    description,
    serviceRegions: [region],
    pricingInfo: [
      { pricingExpression: { tieredRates: [{ unitPrice: { units: "0" } }, { unitPrice: { units: "0", nanos } }] } },
    ],
  });
  const skus = [
    sku("Storage PD Capacity", 4e7),
    sku("Storage PD Capacity in Sydney", 5.4e7, "australia-southeast1"),
    sku("Regional Balanced PD Capacity in Iowa", 2e8),
    sku("Hyperdisk Balanced IOPS in Iowa", 5e6),
    sku("Hyperdisk Balanced Storage Pools Standard Capacity in Iowa", 9e7),
  ];

  expect(await liveRates("Google", skus)).toEqual({
    "pd-standard": { gibMonth: 0.04 },
    "pd-balanced-regional": { gibMonth: 0.2 },
    "hyperdisk-balanced": { iopsMonth: 0.005 },
  });
});

test("Azure's list gives a tier's price, and not its mount's, its reservation's or a free allowance's", async () => {
  const item = (meterName, retailPrice, productName = "Premium SSD Managed Disks", type = "Consumption") => ({
    meterName,
    retailPrice,
    productName,
    type,
  });
  const items = [
    item("P30 LRS Disk", 150),
    item("P30 LRS Disk Mount", 7),
    item("P30 LRS Disk", 1700, undefined, "Reservation"),
    item("Premium LRS Provisioned IOPS", 0.00001, "Azure Premium SSD v2"),
    item("Premium LRS Provisioned IOPS", 0, "Azure Premium SSD v2"),
  ];

  expect(await liveRates("Azure", items)).toEqual({
    Premium_LRS: { tiers: { P30: 150 } },
    PremiumV2_LRS: { iopsMonth: expect.closeTo(0.0073, 6) },
  });
});

test.each(["Google", "Azure"])("an empty price list from %s gives no live rates", async (name) => {
  expect(await liveRates(name, [])).toBeUndefined();
});
