import { expect, test } from "vitest";
import { MINUTE } from "../../shared/util/time.ts";
import { ACTIONS_ON, actionsOn, stackWith } from "../support/stack.ts";

async function frozen(config = ACTIONS_ON) {
  const stack = await stackWith(
    (s) => [s.orphan("ci/a"), s.bound("ci/b"), s.released("ci/c"), s.bound("shop/d")],
    config,
  );
  await stack.audit();
  const browser = await stack.signIn();
  const page = await (await browser.open("/findings?namespace=ci")).submit("Review batch", { kind: "delete" });
  return { ...stack, browser, page };
}

test("one approval covers exactly the frozen list, each item has its own result, and all can be restored", async () => {
  const stack = await frozen();
  expect(stack.page.text).toMatch(/Delete 3 items .* 300 GiB A month \$24\.00/);
  const late = await stack.add((s) => s.orphan("ci/late"));
  await stack.audit();
  await stack.add((s) => s.pod("ci/back", ["b"]));
  expect(await stack.act()).toEqual([]);
  expect(stack.changes()).toEqual([]);

  await stack.page.submit(/^Approve/);
  expect((await stack.page.submit(/^Approve/)).text).toContain("The batch starts within a minute");
  expect((await stack.act()).map(({ title }) => title)).toEqual(["Batch delete ended: 2 done, 1 stopped"]);
  expect([late.VolumeId, stack.made[1].id, stack.made[3].id].map((id) => stack.ec2.volumes.has(id))).toEqual([
    true,
    true,
    true,
  ]);

  const ended = await stack.page.reload();
  expect(ended.text).toContain("us-east-1 A fresh audit no longer finds this leak");
  await (await ended.submit("Review a restore")).submit("Approve: restore the ticked items");
  expect((await stack.act()).map(({ title }) => title)).toEqual(["Batch restore ended: 2 done"]);
  expect(stack.ec2.volumes.size).toBe(6);
});

test.each([0, 1])("a batch that is cancelled after %i runs of act changes nothing", async (runs) => {
  const stack = await frozen(actionsOn({ hold: "10m" }));
  const running = await stack.page.submit(/^Approve/);
  if (runs) await stack.act();
  await running.submit("Cancel the rest");
  const notices = await stack.act();
  stack.skip(10 * MINUTE);

  expect([...notices, ...(await stack.act())].map(({ title }) => title)).toEqual(["Batch delete ended: 3 cancelled"]);
  expect(stack.changes()).toEqual([]);
});

test("a list that is altered after its approval never starts", async () => {
  const stack = await frozen();
  await stack.page.submit(/^Approve/);
  const id = stack.page.url.split("/").at(-1);
  const plans = await stack.store.batches.plans(id);
  await stack.store.batches
    .freeze(await stack.store.batches.get(id), [...plans.slice(1), { ...plans[0], findingId: "other" }], 0)
    .catch(() => {});

  expect((await stack.act())[0].lines[0]).toContain("never started");
  expect(stack.changes()).toEqual([]);
});

test("a batch leaves out what is in its grace period or snoozed", async () => {
  const stack = await frozen(actionsOn({ gracePeriod: "7d" }));
  expect(stack.page.text).toContain("Delete 1 item ");

  const list = await stack.browser.open("/findings?namespace=ci");
  await (await stack.browser.open(list.href("ci/c"))).submit("Snooze");
  expect((await list.submit("Review batch", { kind: "delete" })).text).toContain("There is nothing to delete");
});

test("a draft cannot be approved once one of its findings is snoozed", async () => {
  const stack = await frozen();
  await (await stack.browser.open((await stack.browser.open("/findings")).href("ci/c"))).submit("Snooze");

  expect((await stack.page.submit(/^Approve/)).text).toContain("1 item can no longer be deleted");
  expect(await stack.act()).toEqual([]);
  expect(stack.changes()).toEqual([]);
});
