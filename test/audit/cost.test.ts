import { expect, test } from "vitest";
import { localPath } from "../../sandbox/scene.ts";
import { livePrices } from "../../shared/providers/aws/pricing.ts";
import { findingsOf } from "../support/judge.ts";
import { stackWith } from "../support/stack.ts";

const costOf = (disk, options = {}, zone = "us-east-1a") =>
  findingsOf((s) => Object.assign(s, { zone }).orphan("shop/a", disk), options)[0].monthlyCost;

test.each([
  [{ type: "gp3", gib: 100 }, 8],
  [{ type: "gp3", gib: 500, iops: 16_000, throughput: 1000 }, 40 + 65 + 35],
  [{ type: "gp2", gib: 100, iops: 300 }, 10],
  [{ type: "io1", gib: 100, iops: 1000 }, 12.5 + 65],
  [{ type: "io2", gib: 1000, iops: 70_000 }, 125 + 2080 + 1456 + 191.1],
  [{ type: "st1", gib: 500 }, 22.5],
  [{ type: "sc1", gib: 125 }, 1.88],
  [{ type: "gp3a", gib: 100 }, null],
  [{ type: "io1", gib: 100 }, null],
])("%j costs %s a month in us-east-1", (disk, cost) => {
  expect(costOf(disk)).toBe(cost);
});

test("a rate that is missing makes the price unknown only where it is needed", () => {
  expect(costOf({ gib: 100 }, {}, "ap-east-2a")).toBe(8.64);
  expect(costOf({ gib: 100, iops: 4000 }, {}, "ap-east-2a")).toBeNull();
  expect(costOf({ gib: 100 }, {}, "cn-north-1a")).toBeNull();
});

test("live rates stand over the bundled ones, and a discount applies to both", () => {
  const prices = { asOf: "2026-11-30", regions: { "us-east-1": { gp3: { gibMonth: 0.1 } } } };
  expect(costOf({ gib: 100, iops: 4000 }, { prices, discountPercent: 20 })).toBe(12);
});

test("gp3a and io2a are priced once the price list has their rates", async () => {
  const { aws } = await stackWith(() => {});
  const rates = {
    "Usage.gp3a": 0.07,
    "P-IOPS.gp3a": 0.004,
    "Usage.io2a": 0.1,
    "P-IOPS.io2a": 0.05,
    "P-IOPS.io2a.tier2": 0.03,
  };
  aws.priceList = Object.entries(rates).map(([usage, USD]) => ({
    product: { attributes: { usagetype: `EBS:Volume${usage}`, locationType: "AWS Region" } },
    terms: { OnDemand: { a: { priceDimensions: { b: { pricePerUnit: { USD } } } } } },
  }));
  const prices = await livePrices(["us-east-1"], {}, { get: async () => undefined, set: async () => {} });

  expect(costOf({ type: "gp3a", gib: 100, iops: 4000, throughput: 125 }, { prices })).toBe(7 + 4);
  expect(costOf({ type: "io2a", gib: 100, iops: 33_000 }, { prices })).toBe(10 + 1600 + 30);
});

test("other storage has a price only through its StorageClass's rate", () => {
  const cost = (classRates) => findingsOf((s) => s.released("shop/a", localPath("/a")), { classRates })[0].monthlyCost;
  expect(cost({})).toBe(null);
  expect(cost({ "local-path": 0.03 })).toBe(3);
});
