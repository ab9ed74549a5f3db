import { expect, test } from "vitest";
import { SCOPE } from "../../sandbox/sandbox.ts";
import { Scene } from "../../sandbox/scene.ts";
import { inAws } from "../../sandbox/sites.ts";
import { awsFailure, HOME_ACCOUNT } from "../../sandbox/stand-ins/aws.ts";
import { AwsError } from "../../sandbox/stand-ins/query.ts";
import { testNotice } from "../../shared/alerts/notices.ts";
import { act } from "../../shared/jobs/act.ts";
import { requestAllAudits } from "../../shared/jobs/schedule.ts";
import { assumeRole, callerIdentity } from "../../shared/providers/aws/sts.ts";
import { HOUR, MINUTE } from "../../shared/util/time.ts";
import { app } from "../../shared/web/app.tsx";
import { ACTIONS_ON, stackWith } from "../support/stack.ts";

test("jobs and the webhook use whatever queue, metrics and secrets the host gives", async () => {
  const stack = await stackWith(() => {}, { events: { webhookSecret: "ssm:/webhook" } });
  const seen = [];
  const deployment = {
    ...(await stack.sandbox.deployment()),
    queue: { send: async (requests) => seen.push(requests.map(({ scope }) => scope)) },
    metrics: { record: (values) => seen.push(values) },
    secrets: { read: async (reference) => String(seen.push(reference)) },
  };
  await requestAllAudits(deployment);
  await act(deployment, MINUTE);
  const answer = await app(deployment).request("/events", { method: "POST", body: "{}" });

  expect(seen).toEqual([[SCOPE], { StuckActions: 0, UndeliveredAlerts: 0 }, "ssm:/webhook"]);
  expect(answer.status).toBe(401);
  expect(await answer.json()).toEqual({ error: expect.any(String) });
  expect(stack.aws.queue).toEqual([]);
});

test("a scope that hangs holds up no other, in the same run of act or the next", async () => {
  const accounts = [{ id: HOME_ACCOUNT, regions: ["us-east-1", "eu-west-1"] }];
  const stack = await stackWith((s) => s.bound("shop/slow"), { ...ACTIONS_ON, accounts });
  const europe = new Scene("europe", undefined, inAws("eu-west-1a"));
  for (const name of ["first", "second"]) europe.bound(`shop/${name}`);
  await stack.sandbox.show(europe, `${HOME_ACCOUNT}:eu-west-1`);
  const findings = (await stack.audit()).flatMap((alert) => alert.findings);
  const approve = (name) => stack.approve(findings.find(({ claim }) => claim === `shop/${name}`).links.review);
  const stateOf = async (page) => (await page.reload()).html.match(/data-says="(.*?)"/)[1];
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  stack.cluster.intercept = (_, proceed) => released.then(proceed);

  const slow = await approve("slow");
  const first = await approve("first");
  const firstRun = stack.act();
  await expect.poll(() => stateOf(first), { timeout: 15_000 }).toBe("Done");
  const second = await approve("second");
  await expect.poll(() => stack.act().then(() => stateOf(second)), { timeout: 15_000 }).toBe("Done");
  expect(await stateOf(slow)).not.toBe("Done");

  release();
  await firstRun;
  expect(await stateOf(slow)).toBe("Done");
});

test("a letter for a channel that this release does not know waits, and holds up no other", async () => {
  const stack = await stackWith(() => {});
  const message = testNotice("default", "a tester", Date.now());
  for (const channel of ["pigeon", "slack"]) await stack.store.outbox.post({ id: channel, channel, message });

  expect(await act(await stack.sandbox.deployment(), MINUTE)).toMatchObject({ UndeliveredAlerts: 1 });
  expect(await stack.store.outbox.waiting()).toMatchObject([{ channel: "pigeon" }]);
  expect(stack.slack.received.length).toBe(1);
});

test("an assumed role is shared and renewed in time, and a failure to assume it is soon forgotten", async () => {
  const stack = await stackWith(() => {});
  const session = assumeRole("arn:aws:iam::210987654321:role/reader", "us-east-1", "an-external-id", {});
  const call = () => callerIdentity("us-east-1", session);
  const timesAssumed = () => stack.aws.calls.filter(({ action }) => action === "AssumeRole").length;

  stack.aws.intercept = () => awsFailure("sts", new AwsError("AccessDenied", "sts:AssumeRole", 403));
  await expect(call()).rejects.toThrow("could not be assumed");
  Object.assign(stack.aws, { intercept: undefined, calls: [] });
  stack.skip(MINUTE);
  await Promise.all([call(), call()]);
  expect((await call()).account).toBe("210987654321");
  expect(timesAssumed()).toBe(1);
  stack.skip(HOUR);
  await call();
  expect(timesAssumed()).toBe(2);
});
