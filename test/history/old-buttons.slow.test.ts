import { describe, expect, test } from "vitest";
import { HOUR } from "../../shared/util/time.ts";
import { auditedStack, buttonsOn } from "../support/history.ts";
import { actionsOn } from "../support/stack.ts";

describe("after a delete, a restore, new data and a second delete", () => {
  async function deletedTwice() {
    const stack = await auditedStack((s) => s.bound("shop/a"));
    stack.ec2.contents.write(stack.made.id, "January");
    const first = await stack.delete();
    await stack.press(first, "Approve: restore");
    stack.ec2.contents.write(stack.diskOf("shop/a"), "February");
    await stack.settle();
    const second = await stack.delete();
    return { ...stack, first, second, data: () => stack.ec2.contents.read(stack.diskOf("shop/a")) };
  }

  test("the first delete's old button is refused, and leads to the newest data", async () => {
    const stack = await deletedTwice();
    const again = { once: "a form that was never sent" };
    const refusal = await stack.first.submit("Approve: restore", again);
    expect(refusal).toMatchObject({ status: 409, text: expect.stringContaining("A later delete has newer data") });

    await stack.press(await stack.open(refusal.href("Go to the newer delete")), "Approve: restore");
    expect(stack.data()).toBe("February");
  });

  test("the older snapshot takes an explicit choice, with both dates shown", async () => {
    const stack = await deletedTwice();
    const page = await stack.first.reload();
    expect(buttonsOn(page)).toEqual(["Approve: use the older snapshot"]);
    expect(page.text).toMatch(/deleted again on \d{4}-\d\d-\d\d \d\d:\d\d.* is from \d{4}-\d\d-\d\d \d\d:\d\d/);
    expect((await page.submit("older snapshot")).status).toBe(409);

    await stack.press(page, "older snapshot", { older: "yes" });
    expect(stack.data()).toBe("January");
  });

  test("each page shows the whole history", async () => {
    const stack = await deletedTwice();
    const story =
      /History of this storage.*Verdict: leak.*Delete, approved.*Restore, approved.*Verdict: leak.*Delete, approved/;

    expect((await stack.first.reload()).text).toMatch(story);
    expect(stack.second.text).toMatch(story);
    expect((await stack.open(`/findings/123456789012:us-east-1/${stack.made.id}`)).text).toMatch(story);
  });
});

test.each([
  ["the first", 0],
  ["the second", 1],
])("where a second delete finished the first, a restore of %s gives the PVC and the newest data", async (_, which) => {
  const stack = await auditedStack((s) => s.bound("shop/a"));
  const first = await stack.deleteHalfWay();
  stack.ec2.contents.write(stack.made.id, "written after the first snapshot");
  await stack.settle();
  const pages = [first, await stack.delete()];

  await stack.press(await pages[which].reload(), "Approve: restore");
  expect(stack.ec2.contents.read(stack.diskOf("shop/a"))).toBe("written after the first snapshot");
  expect(buttonsOn(await pages[0].reload())).toEqual([]);
  expect(buttonsOn(await pages[1].reload())).toEqual(["Approve: restore again"]);
  expect((await stack.scope()).savings.disks).toBe(0);
});

const twoLeaks = (s) => [s.bound("shop/a"), s.bound("shop/b")];
/** A draft leaves storage that was restored lately unticked. */
const BOTH_TICKED = { "tick-0": "yes", "tick-1": "yes" };
const draft = async (stack) => (await stack.open("/findings")).submit("Review batch", { kind: "delete" });

test("a cancelled batch says that it was put back, and its old button restores nothing later", async () => {
  const stack = await auditedStack(twoLeaks);
  const batch = await (await draft(stack)).submit(/^Approve/);
  await stack.untilSnapshot();
  const oldPage = await stack.press(await batch.reload(), "Cancel the rest");
  const oldDraft = await oldPage.submit("Review putting those back");
  await stack.press(await oldPage.submit("Review putting those back"), /^Approve/);

  const page = await batch.reload();
  expect(page.text).toContain("Since then: 2 items put back");
  expect(buttonsOn(page)).toEqual([]);

  await stack.settle();
  await stack.press(await draft(stack), /^Approve/, BOTH_TICKED);
  expect((await oldDraft.submit(/^Approve/)).status).toBe(409);
  const late = await oldPage.submit("Review putting those back");
  expect(late.text).toMatch(/2 deleted again later.*nothing to restore/);
  expect(stack.ec2.volumes.size).toBe(1);
});

test.each([
  ["before the first has started", async () => {}],
  ["while the first is on hold", (stack) => stack.act()],
])("a second draft of one list is refused %s, and points to it", async (_, meanwhile) => {
  const stack = await auditedStack(twoLeaks, actionsOn({ hold: "10m" }));
  const mine = await draft(stack);
  const theirs = await draft(stack);
  await mine.submit(/^Approve/);
  await meanwhile(stack);

  const refusal = await theirs.submit(/^Approve/);
  expect(refusal.status).toBe(409);
  expect(refusal.href("See what came first")).toBe(new URL(mine.url).pathname);
  expect(buttonsOn(await theirs.reload())).toEqual([]);
});

test("of two drafts of one list that are approved at once, one is refused", async () => {
  const stack = await auditedStack(twoLeaks);
  const drafts = [await draft(stack), await draft(stack)];
  const answers = await Promise.all(drafts.map((page) => page.submit(/^Approve/)));

  expect(answers.map(({ status }) => status).sort()).toEqual([200, 409]);
});

describe("a keep", () => {
  const noteOn = (stack) => stack.cluster.state.claim("shop/a").metadata.annotations?.["pv-auditor/keep-note"];

  test("that is over cannot remove a later one's marks, from its own page or an old finding's", async () => {
    const stack = await auditedStack((s) => s.bound("shop/a"));
    const first = await stack.press(await stack.finding(), "Approve: keep", { reason: "a test" });
    const oldFinding = await stack.finding();
    await stack.press(first, "stop keeping");
    await stack.press(await stack.finding(), "Approve: keep", { reason: "legal hold" });

    const page = await first.reload();
    expect(buttonsOn(page)).toEqual([]);
    expect(page.text).toContain("for “legal hold”");
    expect((await first.submit("stop keeping", { once: "another" })).status).toBe(409);
    expect((await oldFinding.submit("stop keeping")).status).toBe(409);
    expect((await oldFinding.submit("Approve: keep", { reason: "overwritten" })).status).toBe(409);
    await stack.tick();
    expect(noteOn(stack)).toContain("legal hold");
  });

  test("does not remove the marks of one that was made on the command line", async () => {
    const stack = await auditedStack((s) => s.bound("shop/a"));
    const keep = await stack.press(await stack.finding(), "Approve: keep");
    await stack.shell().cli(["fix", "shop/a", "--action", "keep", "--reason", "legal hold", "--yes"]);

    expect((await stack.press(keep, "stop keeping")).text).toContain("has since marked the storage to be kept");
    expect(noteOn(stack)).toContain("legal hold");
  });

  test("offers to stop keeping again after that was cancelled", async () => {
    const stack = await auditedStack((s) => s.bound("shop/a"));
    const keep = await stack.press(await stack.finding(), "Approve: keep");
    await (await keep.submit("stop keeping")).submit("Cancel");

    await stack.press(await keep.reload(), "stop keeping");
    expect(noteOn(stack)).toBeUndefined();
  });
});

test("a leak's Review link does not lead to rebind, and a rebind can be undone", async () => {
  const source = { nfs: { server: "files", path: "/a" } };
  const stack = await auditedStack((s) => s.released("shop/a", { source, provisioner: "example.com/nfs" }));
  const review = await stack.browser().open(stack.firstAlert.findings[0].links.review);
  expect(buttonsOn(review)).toEqual([]);
  expect(review.text).toContain("--action delete");

  const rebind = await stack.press(await stack.finding(), "Approve: rebind");
  expect(stack.cluster.state.volume(stack.made.name).status.phase).toBe("Available");
  await stack.press(rebind, "undo the rebind");
  expect(stack.cluster.state.volume(stack.made.name)).toMatchObject({
    spec: { persistentVolumeReclaimPolicy: "Retain", claimRef: { uid: stack.made.claim.metadata.uid } },
    status: { phase: "Released" },
  });
  expect(buttonsOn(await rebind.reload())).toEqual([]);
  stack.skip(2 * HOUR);
  await stack.audit();
  expect((await stack.scope()).totals.leak.count).toBe(1);
});

test("an undo of a rebind leaves a PV that a PVC is about to take", async () => {
  const stack = await auditedStack((s) => s.released("shop/a"));
  const rebind = await stack.press(await stack.finding(), "Approve: rebind");
  await stack.add((s) =>
    s.add("v1", "PersistentVolumeClaim", "shop/a", { spec: stack.made.claim.spec, status: { phase: "Pending" } }),
  );

  expect((await stack.press(rebind, "undo the rebind")).text).toContain("in use by PVC shop/a");
  expect(stack.cluster.state.volume(stack.made.name).spec.claimRef.uid).toBeUndefined();
});

describe("with two copies of one snapshot", () => {
  async function copiedTwice() {
    const stack = await auditedStack((s) => s.bound("shop/a"));
    const data = (claim) => stack.ec2.contents.read(stack.diskOf(claim));
    stack.ec2.contents.write(stack.made.id, "January");
    const first = await stack.delete();
    await stack.press(first, "Approve: restore");
    stack.ec2.contents.write(stack.diskOf("shop/a"), "February");
    await stack.press(await first.reload(), "restore again", { as: "shop/copy" });
    await stack.settle();
    return { ...stack, first, data };
  }

  test("a delete of the copy does not replace the original's way back", async () => {
    const stack = await copiedTwice();
    const original = await stack.delete("shop/a");
    await stack.delete("shop/copy");
    expect(buttonsOn(await original.reload())).toEqual(["Approve: restore"]);
    // One $8 disk has gone since the start, and three $5 snapshots have been made.
    expect((await stack.scope()).savings.monthly).toBe(8 - 3 * 5);

    const pointedTo = await stack.open((await stack.first.reload()).href("Go to the newer delete"));
    await stack.press(pointedTo, "Approve: restore");
    expect(stack.data("shop/a")).toBe("February");
  });

  test("a batch that deleted both restores both", async () => {
    const stack = await copiedTwice();
    const batch = await stack.press(await draft(stack), /^Approve/, BOTH_TICKED);
    await stack.tick();
    await stack.press(await (await batch.reload()).submit("Review a restore of all"), /^Approve/);

    expect(stack.data("shop/a")).toBe("February");
    expect(stack.data("shop/copy")).toBe("January");
  });
});

test("an unfinished delete knows that a repeat of an earlier restore has put it back", async () => {
  const stack = await auditedStack((s) => s.bound("shop/a"));
  const first = await stack.delete();
  await stack.press(first, "Approve: restore");
  await stack.settle();
  const second = await stack.deleteHalfWay();
  await stack.press(await first.reload(), "restore again");

  expect(buttonsOn(await second.reload())).toEqual([]);
});

describe("a legal hold", () => {
  const noteIn = ({ cluster }) => cluster.state.claim("shop/a").metadata.annotations["pv-auditor/keep-note"];
  const HOLD = "with no end date: legal hold";

  test.each(["keep", "unkeep"])("outlasts a list of %ss that was drafted before it", async (kind) => {
    const stack = await auditedStack((s) => s.bound("shop/a"));
    await stack.press(await stack.finding(), "Approve: keep", { reason: "a trial" });
    const list = await (await stack.open("/findings?verdict=kept")).submit("Review batch", { kind });
    await stack.press(await stack.finding(), "Approve: keep", { reason: "legal hold" });

    expect((await list.submit(/^Approve/)).status).toBe(409);
    await stack.tick();
    expect(noteIn(stack)).toBe(HOLD);
  });

  test.each(["stop keeping", "Approve: keep"])("from the command line outlasts an old page's %s", async (button) => {
    const stack = await auditedStack((s) => s.bound("shop/a"));
    await stack.press(await stack.finding(), "Approve: keep", { reason: "a trial" });
    const page = await stack.finding();
    await stack.shell().cli(["fix", "shop/a", "--action", "keep", "--reason", "legal hold", "--yes"]);

    expect((await stack.press(page, button)).text).toContain("has since marked the storage to be kept");
    expect(noteIn(stack)).toBe(HOLD);
    expect((await stack.finding()).text).not.toMatch(/Kept by a tester/);
  });
});
