import { expect, test } from "vitest";
import { actionsOn, stackWith } from "../support/stack.ts";

async function callsToDelete(count) {
  const stack = await stackWith(
    (s) => Array.from({ length: count }, (_, at) => s.orphan(`ci/build-${at}`, { gib: 1 })),
    actionsOn({ dailyDeletes: count }),
  );
  await stack.audit();
  const frozen = await (await (await stack.signIn()).open("/findings?verdict=leak")).submit("Review batch", {
    kind: "delete",
  });
  await frozen.submit(/^Approve/);
  Object.assign(stack.aws, { calls: [] });
  Object.assign(stack.cluster, { calls: [] });

  expect((await stack.act()).map(({ title }) => title)).toEqual([
    `Batch delete ended: ${count.toLocaleString("en-US")} done`,
  ]);
  expect([stack.ec2.volumes.size, stack.ec2.snapshots.size]).toEqual([1, count]);
  // One fresh read serves the whole batch.
  expect(stack.cluster.calls.filter(({ collection }) => collection === "/persistentvolumeclaims")).toHaveLength(1);
  return stack.aws.calls.length + stack.cluster.calls.length;
}

let callsAnItem;

test("a batch of 100 finishes", async () => {
  callsAnItem = (await callsToDelete(100)) / 100;
  expect(callsAnItem).toBeLessThan(60);
});

test("a batch of 3,000 finishes, with no more calls an item", async () => {
  const calls = await callsToDelete(3000);
  console.log(
    `${(calls / 3000).toFixed(1)} calls an item in a batch of 3,000, and ${callsAnItem.toFixed(1)} in one of 100`,
  );
  expect(calls / 3000).toBeLessThanOrEqual(callsAnItem);
});
