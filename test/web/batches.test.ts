import { expect, test } from "vitest";
import { localPath } from "../../sandbox/scene.ts";
import { HOME_ACCOUNT } from "../../sandbox/stand-ins/aws.ts";
import { DAY, MINUTE } from "../../shared/util/time.ts";
import { ACTIONS_ON, actionsOn, stackWith } from "../support/stack.ts";

async function listed(config, arrange) {
  const stack = await stackWith(arrange, config);
  await stack.audit();
  const { open } = await stack.signIn(true, "first approver");
  const list = await open("/findings");
  return { ...stack, open, list, draft: (kind = "delete") => list.submit("Review batch", { kind }) };
}

test("a draft counts each reason for leaving a finding out, and places each item", async () => {
  const stack = await listed(actionsOn({ gracePeriod: "7d" }), (s) => [
    ...["taken", "snoozed", "busy"].map((name) => s.released(`shop/${name}`)),
    s.bound("shop/new"),
    s.released("shop/local", localPath("/a")),
    s.mounted("shop/risky", { policy: "Recycle" }),
  ]);
  await (await stack.open(stack.list.href("shop/snoozed"))).submit("Snooze");
  await (await stack.open(stack.list.href("shop/busy"))).submit("Approve: snapshot");
  const { text } = await stack.draft();

  expect(text).toMatch(
    /Delete 1 item .* 1 for which this action is not available 1 that cannot be snapshotted.* 1 still in the grace period 1 snoozed 1 with another action/,
  );
  expect(text).toContain(`${HOME_ACCOUNT}, us-east-1`);
});

test("an approved batch shows the pause, the hold's end and the day's cap", async () => {
  const stack = await listed(actionsOn({ hold: "10m", dailyDeletes: 2 }), (s) => [s.orphan("ci/a"), s.orphan("ci/b")]);
  await stack.store.controls.takeAllowance(5, { dailyDeletes: 2, dailyGiB: 9 });
  await (await stack.open("/")).submit("Pause");
  const { text } = await (await stack.draft()).submit(/^Approve/);

  expect(text).toMatch(
    /On hold.*has not begun.*paused, by first approver.*period after approval ends at.*today: 1 delete and 5 GiB/,
  );
  expect(text).not.toContain("within a minute");
  expect(text).toContain("once PVC ci/a");
});

test("the cap is mentioned only while some item has yet to fit in it", async () => {
  const stack = await listed(actionsOn({ dailyDeletes: 2 }), (s) =>
    ["a", "b", "c"].map((name) => s.orphan(`ci/${name}`)),
  );
  const batch = await (await stack.draft()).submit(/^Approve/);
  await stack.act();
  expect((await batch.reload()).text).toMatch(/1 running, 2 done.*so far today: 2 deletes/);

  stack.skip(DAY);
  await stack.act();
  expect((await batch.reload()).text).toMatch(/^(?!.*cap).*3 done/);
});

test("a batch of keeps takes a reason and a last day", async () => {
  const stack = await listed(ACTIONS_ON, (s) => s.bound("shop/a"));
  const draft = await (await stack.draft("keep")).submit("Update the totals", { reason: "audit", until: "2999-01-31" });
  await draft.submit(/^Approve/);
  await stack.act();

  expect(stack.cluster.state.claim("shop/a").metadata.annotations["pv-auditor/keep-note"]).toBe(
    "until 2999-01-31: audit",
  );
});

test("the trail has a row for each decision, and is searched by PVC, disk and person", async () => {
  const stack = await listed(actionsOn({ hold: "10m" }), (s) => [
    s.bound("shop/a"),
    s.bound("shop/b"),
    s.orphan("ci/c"),
  ]);
  const other = await stack.signIn(true, "second approver");
  const batch = await (await stack.draft()).submit(/^Approve/);
  const rowsFor = async (search) => {
    const { html } = await stack.open(`/trail?search=${encodeURIComponent(search)}`);
    return [...html.matchAll(/class="name"[^>]*>(.*?)</g)].map(([, title]) => title);
  };
  expect(await rowsFor("ci/c")).toEqual(["Delete 3 items"]);

  await stack.act();
  await (await other.open((await batch.reload()).href("shop/a in prod"))).submit("Cancel");
  stack.skip(10 * MINUTE);
  await stack.act();
  expect((await batch.submit("Cancel the rest")).text).toContain("Your cancel came too late");
  const second = await (await stack.draft()).submit(/^Approve/);
  const running = await other.open(second.url);
  await Promise.all([running.submit("Cancel the rest"), running.submit("Cancel the rest")]);

  expect((await stack.open("/trail")).text).toMatch(
    /Asked to cancel “Delete 1 item” second approver · .* first approver · .*Cancelled the delete of shop\/a in prod second approver · .*Delete 3 items Partly done first approver/,
  );
  expect(await rowsFor(stack.made[1].id)).toEqual(["Delete 3 items"]);
  expect(await rowsFor("SECOND shop/a")).toEqual([
    "Asked to cancel “Delete 1 item”",
    "Delete 1 item",
    "Cancelled the delete of shop/a in prod",
  ]);
  expect(await rowsFor("asked to cancel")).toHaveLength(1);
  expect(await rowsFor("shop/nothing")).toEqual([]);
});
