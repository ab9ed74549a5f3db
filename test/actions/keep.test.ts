import { expect, test } from "vitest";
import { awsFailure } from "../../sandbox/stand-ins/aws.ts";
import { AwsError } from "../../sandbox/stand-ins/query.ts";
import { DAY, formatDay } from "../../shared/util/time.ts";
import { KEEP_LABEL } from "../support/judge.ts";
import { ACTIONS_ON, stackWith } from "../support/stack.ts";

async function alerted(arrange = (s) => s.bound("shop/a")) {
  const stack = await stackWith(arrange, ACTIONS_ON);
  const [{ findings }] = await stack.audit();
  const { open } = await stack.signIn();
  const { cluster, ec2, made } = stack;
  return {
    ...stack,
    open,
    links: findings[0]?.links,
    finding: async () => open((await open("/findings")).href("shop/a")),
    marks: () =>
      JSON.stringify([cluster.state.claim("shop/a"), cluster.state.volume(made.name), ec2.volumes.get(made.id)]).match(
        /pv-auditor\/keep/g,
      )?.length ?? 0,
  };
}

test("keep records its reason, and the holder of its link can undo it, all marks at once", async () => {
  const stack = await alerted();
  const page = await (await stack.browser().open(stack.links.keep)).submit(/^Approve/, { reason: "legal hold" });
  await stack.act();
  await stack.audit();
  expect(stack.marks()).toBe(6);
  expect((await stack.finding()).text).toContain("with no end date: legal hold");

  await (await page.reload()).submit("Approve: stop keeping");
  await stack.act();
  expect(stack.marks()).toBe(0);
  expect(await stack.audit()).toMatchObject([{ title: "Storage news: 1 new" }]);
});

test("a keep that has ended is a leak again, whose delete opens once the marks are off", async () => {
  const stack = await alerted();
  const page = await stack.finding();
  expect((await page.submit("Approve: keep", { until: "2020-01-01" })).status).toBe(400);
  await page.submit("Approve: keep", { until: formatDay(Date.now() + 2 * DAY) });
  await stack.act();
  await stack.audit();
  stack.skip(DAY);
  expect(await stack.audit()).toEqual([]);

  stack.skip(2 * DAY);
  const [{ findings }] = await stack.audit();
  expect((await stack.finding()).forms.map(({ label }) => label)).not.toContain("Approve: snapshot and delete");
  await stack.approve(findings[0].links.review);
  await stack.act();
  expect(await stack.audit()).toMatchObject([{ title: "Storage news: 1 can now be deleted" }]);
});

test("a mark that a person wrote is removed from the command line, and not by a deployment", async () => {
  const stack = await alerted((s) => s.bound("shop/a", { claim: KEEP_LABEL, tags: KEEP_LABEL.labels }));
  expect((await stack.finding()).forms.map(({ label }) => label)).not.toContain("Approve: stop keeping");

  const { status } = await stack.shell().cli(["fix", "--where", "verdict=kept", "--action", "unkeep", "--yes"]);
  expect(status).toBe(0);
  expect(stack.marks()).toBe(0);
});

test("unkeep removes no mark unless it may remove them all", async () => {
  const stack = await alerted();
  const { cli } = stack.shell();
  await cli([
    "fix",
    "--where",
    "verdict=leak",
    "--action",
    "keep",
    "--reason",
    "audit",
    "--until",
    "2099-01-01",
    "--yes",
  ]);
  expect(stack.cluster.state.claim("shop/a").metadata.annotations).toEqual({
    "pv-auditor/keep-note": "until 2099-01-01: audit",
  });
  stack.aws.intercept = (call, proceed) =>
    call.action === "DeleteTags" ? awsFailure("ec2", new AwsError("UnauthorizedOperation", "no", 403)) : proceed();

  const { status } = await cli(["fix", "--where", "verdict=kept", "--action", "unkeep", "--yes"]);
  expect(status).toBe(1);
  expect(stack.marks()).toBe(6);
});

test("a disk with no room for the note is kept all the same", async () => {
  const tags = Object.fromEntries(Array.from({ length: 45 }, (_, at) => [`tag${at}`, ""]));
  const stack = await alerted((s) => s.bound("shop/a", { tags }));
  await stack.approve(stack.links.keep);

  expect((await stack.act())[0].lines.join()).toContain("no room for another tag");
  expect(stack.marks()).toBe(5);
});

test.each([
  ["the page", async (stack) => (await stack.finding()).submit("End the snooze")],
  ["its link", async (stack) => (await stack.browser().open(stack.links.snooze)).submit("End the snooze")],
  ["the command line", (stack) => stack.shell().cli(["unsnooze", "shop/a", "--config", stack.sandbox.configFile])],
])("a snooze is ended from %s", async (_, undo) => {
  const stack = await alerted();
  await (await stack.browser().open(stack.links.snooze)).submit("Snooze", { days: "90" });
  await undo(stack);
  stack.skip(7 * DAY);

  expect(await stack.audit()).toMatchObject([{ type: "weekly", findings: [{ claim: "shop/a" }] }]);
  expect((await stack.open("/trail")).text).toContain("Ended the snooze of shop/a");
});
