import fc from "fast-check";
import { expect, test } from "vitest";
import { fits, NodeIndex } from "../../shared/audit/join/placement.ts";

test.each([
  ["In", ["8"], true, false],
  ["NotIn", ["8"], false, true],
  ["Exists", undefined, true, false],
  ["DoesNotExist", undefined, false, true],
  ["Gt", ["7"], true, false],
  ["Lt", ["7"], false, false],
  ["AnOperatorOfALaterKubernetes", [], true, true],
])("a PV's affinity %s %j is read as the scheduler reads it", (operator, values, withLabel, withoutLabel) => {
  const volume = { affinity: [[{ key: "cores", operator, values }]] };

  expect([{ cores: "8" }, {}].map((labels) => fits({ name: "a", labels }, volume, []))).toEqual([
    withLabel,
    withoutLabel,
  ]);
});

test("looking nodes up by label gives the answer that trying each one does", () => {
  const zoneKeys = ["topology.kubernetes.io/zone", "topology.ebs.csi.aws.com/zone"];
  const key = fc.constantFrom(...zoneKeys, "disk", "metadata.name");
  const value = fc.constantFrom("1", "2", "3");
  const operator = fc.constantFrom("In", "In", "In", "NotIn", "Exists", "DoesNotExist", "Gt");
  const term = fc.array(fc.record({ key, operator, values: fc.array(value, { maxLength: 2 }) }), { maxLength: 3 });
  const nodes = fc.array(fc.record({ name: value, labels: fc.dictionary(key, value) }), { maxLength: 5 });
  fc.assert(
    fc.property(nodes, fc.array(term, { minLength: 1, maxLength: 2 }), (all, affinity) => {
      const expected = all.some((node) => fits(node, { affinity }, zoneKeys));
      expect(new NodeIndex(all, zoneKeys).canReach({ affinity })).toBe(expected);
    }),
    { seed: 20, numRuns: 1000 },
  );
});
