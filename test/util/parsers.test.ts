import fc from "fast-check";
import { expect, test } from "vitest";
import { quantityInGiB } from "../../shared/kubernetes/decode/quantity.ts";
import { parseDiskId } from "../../shared/providers/aws/volumes.ts";
import { parseDuration } from "../../shared/util/time.ts";

const SEEDED = { seed: 7, numRuns: 2000 };
const from = (characters) => fc.oneof(fc.string(), fc.string({ unit: fc.constantFrom(...characters) }));

test.each([
  ["1Gi", 1],
  ["1.5Ti", 1536],
  ["512Mi", 0.5],
  ["100G", 93.132],
  ["1e9", 0.931],
  ["1E9", 0.931],
  ["1E", 931_322_574.615],
  ["1073741824000m", 1],
  [1_073_741_824, 1],
  ["1GB", null],
  ["1gi", null],
  ["-1Gi", null],
  [undefined, null],
])("the quantity %s is %s GiB", (quantity, gib) => {
  expect(quantityInGiB(quantity)).toBe(gib);
});

test("a quantity means the same in any unit, and anything else is null or a real size", () => {
  fc.assert(
    fc.property(fc.nat(65_536), (gib) =>
      [`${gib}Gi`, `${gib * 1024}Mi`, `${gib * 2 ** 30}`].every((text) => quantityInGiB(text) === gib),
    ),
    SEEDED,
  );
  fc.assert(
    fc.property(
      from("0123456789.+-eEKMGimk"),
      (text) => Number.isFinite(quantityInGiB(text) ?? 0) && (quantityInGiB(text) ?? 0) >= 0,
    ),
    SEEDED,
  );
});

test("a duration is the sum of its parts, and anything else is undefined or a real length", () => {
  fc.assert(
    fc.property(
      fc.nat(999),
      fc.nat(99),
      fc.nat(99),
      (d, h, s) => parseDuration(`${d}d${h}h${s}s`) === ((d * 24 + h) * 3600 + s) * 1000,
    ),
    SEEDED,
  );
  fc.assert(
    fc.property(
      from("0123456789.dhms -"),
      (text) => Number.isSafeInteger(parseDuration(text) ?? 0) && (parseDuration(text) ?? 0) >= 0,
    ),
    SEEDED,
  );
  expect(["0", "1.5h", "15", "", "-1h", "1w", "1ms"].map(parseDuration)).toEqual([
    0,
    5_400_000,
    ...Array(5).fill(undefined),
  ]);
});

test("a disk id comes back from each of its spellings, and never out of thin air", () => {
  const id = fc.stringMatching(/^vol-([0-9a-f]{8}|[0-9a-f]{17})$/);
  fc.assert(
    fc.property(
      id,
      fc.constantFrom("", "aws:///", "aws://eu-west-1b/"),
      (vol, prefix) => parseDiskId(prefix + vol)?.id === vol,
    ),
    SEEDED,
  );
  fc.assert(
    fc.property(
      id,
      fc.constantFrom("x", "/", "aws:/", "aws://a/b/", "vol-"),
      fc.boolean(),
      (vol, junk, before) => parseDiskId(before ? junk + vol : `${vol}/${junk}`) === undefined,
    ),
    SEEDED,
  );
  expect(parseDiskId("local-ebs://dev/xvdbz")).toBeUndefined();
});
