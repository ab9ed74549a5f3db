import { expect, test } from "vitest";
import { awsFailure } from "../../sandbox/stand-ins/aws.ts";
import { AwsError } from "../../sandbox/stand-ins/query.ts";
import { DAY } from "../../shared/util/time.ts";
import { actionsOn, stackWith } from "../support/stack.ts";

const findingOf = async (stack) => (await stack.records()).find(({ resolvedAt }) => !resolvedAt)?.finding;

test("an audit that saw a PVC in use dates its last use, and the grace period ends within the quiet period", async () => {
  const stack = await stackWith((s) => [s.bound("shop/a"), s.pod("shop/web", ["a"])], actionsOn({ gracePeriod: "7d" }));
  await stack.audit();
  stack.cluster.state.remove(stack.made[1]);
  await stack.auditDaily(1);
  const { unusedSince, ...first } = await findingOf(stack);

  expect(first).toMatchObject({ verdict: "idle", unusedSinceSource: "earlier-audit", leakOn: expect.any(String) });
  await stack.auditDaily(13);
  expect(await findingOf(stack)).toMatchObject({ verdict: "idle", unusedSince });
  const [alert] = await stack.auditDaily(1);
  expect(await findingOf(stack)).toMatchObject({ verdict: "leak", unusedSince });
  expect((await stack.browser().open(alert.findings[0].links.review)).forms.map(({ label }) => label)).toContain(
    "Approve: snapshot and delete",
  );
});

test("a last use is remembered when CloudWatch fails, so that the failure makes no leak", async () => {
  const stack = await stackWith((s) => s.orphan("shop/a"));
  stack.aws.cloudWatch.attachments.set(stack.made.VolumeId, [{ from: Date.now() - 9 * DAY, to: Date.now() - 3 * DAY }]);
  await stack.audit();
  const { unusedSince } = await findingOf(stack);
  stack.aws.intercept = (call, proceed) =>
    call.action === "GetMetricData" ? awsFailure("monitoring", new AwsError("AccessDenied", "no", 403)) : proceed();
  await stack.auditDaily(2);

  expect(await findingOf(stack)).toMatchObject({ verdict: "idle", unusedSince, unusedSinceSource: "earlier-audit" });
  expect((await (await stack.signIn()).open("/")).text).toContain("allow cloudwatch:GetMetricData");
});

test("a disk keeps its last use after its PV is deleted", async () => {
  const stack = await stackWith((s) => {
    const made = s.released("shop/a");
    made.volume.status.lastPhaseTransitionTime = new Date(Date.now() - 2 * DAY).toISOString();
    return made;
  });
  await stack.audit();
  stack.cluster.state.all("/persistentvolumes").delete(`/${stack.made.name}`);
  await stack.auditDaily(1);

  expect(await findingOf(stack)).toMatchObject({
    rule: "orphaned-disk",
    verdict: "idle",
    unusedSince: stack.made.volume.status.lastPhaseTransitionTime,
  });
});

test("pages rank by outlook, total the likely waste, and show the signals for and against", async () => {
  const stack = await stackWith((s) => {
    s.bound("shop/large", { gib: 500 });
    s.workload("CronJob", "shop/nightly", ["large"]);
    s.bound("shop/scratch");
    s.pod("shop/run", ["scratch"], "Failed");
  });
  await stack.audit();
  const browser = await stack.signIn();
  const dashboard = await browser.open("/");
  const list = await browser.open("/findings");

  expect(dashboard.text).toContain("1 is likely waste, at $8.00 a month");
  expect((await browser.open(dashboard.href("See them"))).text).toMatch(/1 finding .*shop\/scratch/);
  expect(list.text).toMatch(/Likely waste shop\/scratch .*unused since .*Unclear shop\/large .*last use not known/);
  expect((await browser.open(list.href("shop/scratch"))).text).toMatch(
    /Unused since \d.*Signs that it is waste The only things .* have finished\. Signs that it is wanted Pod shop\/run/,
  );
});
