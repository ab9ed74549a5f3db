import fc from "fast-check";
import { expect, test } from "vitest";
import { formatDollars } from "../../shared/report/text.ts";
import { joinWithAnd } from "../../shared/util/lists.ts";
import { formatNumber } from "../../shared/util/text.ts";

test("numbers, dollars and lists read as Intl writes them", () => {
  const money = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });
  fc.assert(
    fc.property(fc.integer(), fc.array(fc.string({ minLength: 1 })), (number, words) => {
      for (const value of [number, number / 10]) expect(formatNumber(value)).toBe(value.toLocaleString("en-US"));
      expect(formatDollars(number / 100)).toBe(money.format(number / 100));
      expect(joinWithAnd(words)).toBe(new Intl.ListFormat("en-GB").format(words));
    }),
    { seed: 20 },
  );
  expect(formatDollars(-0)).toBe("$0.00");
});
