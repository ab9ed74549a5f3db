import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { SCOPE } from "../../sandbox/sandbox.ts";
import { measure } from "../../shared/jobs/schedule.ts";
import { HOUR, MINUTE } from "../../shared/util/time.ts";
import { stackWith } from "../support/stack.ts";

const sample = (name) => JSON.parse(readFileSync(`test/events/${name}.json`, "utf8"));
const detach = sample("cloudtrail-detach-volume");

async function quietStack() {
  const stack = await stackWith(() => {}, { events: { webhookSecret: "ssm:/hook" } });
  stack.aws.secrets.set("/hook", "the-secret");
  const due = async () => {
    await stack.sandbox.invoke("schedule", { job: "due" });
    const { length } = stack.aws.queue;
    await stack.sandbox.drainQueue();
    return length;
  };
  // A scope that is new to the config is audited at once.
  expect(await due()).toBe(1);
  expect(await due()).toBe(0);
  stack.alerts();
  return { ...stack, due, send: (event) => stack.sandbox.invoke("events", event) };
}

test.each(["ebs-delete-volume", "cloudtrail-detach-volume", "cloudtrail-delete-cluster"])(
  "%s brings an audit once min-age has passed, which sees the leftover",
  async (name) => {
    const stack = await quietStack();
    await stack.add((s) => Object.assign(s, { at: new Date() }).released("shop/a"));
    await stack.send(sample(name));

    stack.skip(59 * MINUTE);
    expect(await stack.due()).toBe(0);
    stack.skip(2 * MINUTE);
    expect(await stack.due()).toBe(1);
    expect(await stack.records()).toMatchObject([{ finding: { rule: "released-volume", leakOn: expect.any(String) } }]);
  },
);

test("events from elsewhere, of other calls, or of calls that failed mark nothing", async () => {
  const { send } = await quietStack();
  for (const change of [
    { region: "eu-west-1" },
    { account: "999999999999" },
    { source: "aws.s3" },
    { detail: { eventName: "RunInstances" } },
    { detail: { ...detach.detail, errorCode: "Denied" } },
  ])
    expect(await send({ ...detach, ...change })).toEqual({ due: [] });
});

test("a storm of 1,000 events costs at most one audit an interval, and the last is still served", async () => {
  const stack = await quietStack();
  const audits = [];
  for (let minute = 0; minute < 200; minute++) {
    if (minute < 100) await Promise.all(Array.from({ length: 10 }, () => stack.send(detach)));
    if (await stack.due()) audits.push(minute);
    stack.skip(MINUTE);
  }

  expect(audits.length).toBeLessThanOrEqual(3);
  expect(audits.at(-1)).toBeGreaterThanOrEqual(99 + 60);
  for (const [index, minute] of audits.slice(1).entries()) expect(minute - audits[index]).toBeGreaterThanOrEqual(15);
});

test("the webhook takes a signed request once, and no other", async () => {
  const stack = await quietStack();
  const post = async (body, { secret = "the-secret", age = 0, sent = body, at = Date.now() } = {}) => {
    const t = Math.floor((at - age) / 1000);
    const headers = {
      "x-pv-auditor-signature": `t=${t},v1=${createHmac("sha256", secret).update(`${t}.${body}`).digest("hex")}`,
    };
    return (await fetch(`${stack.sandbox.web.url}/events`, { method: "POST", body: sent, headers })).status;
  };
  const body = '{"cluster":"prod"}';

  expect(
    await Promise.all([
      post(body, { secret: "wrong" }),
      post(body, { age: 6 * MINUTE }),
      post(body, { age: -6 * MINUTE }),
      post(body, { sent: "{}" }),
    ]),
  ).toEqual([401, 401, 401, 401]);
  expect(await Promise.all([post("nonsense"), post('{"cluster":"unknown"}')])).toEqual([400, 404]);
  expect((await stack.store.scopes.dueMarks())[0].first).toBeUndefined();
  const at = Date.now();
  expect(await post(body, { at })).toBe(202);
  expect(await post(body, { at })).toBe(409);
  expect(await stack.store.scopes.dueMarks()).toMatchObject([{ scope: SCOPE, first: expect.any(Number) }]);
});

test("the metrics give the fleet's leaked cost, findings and audit age", async () => {
  const stack = await stackWith((s) => [s.bound("shop/a"), s.mounted("shop/b", { policy: "Recycle" })]);
  await stack.audit();
  stack.skip(30 * HOUR);

  expect(await measure(await stack.sandbox.deployment())).toEqual({
    LeakedMonthlyCost: 8,
    Findings: 2,
    DataAtRisk: 1,
    CoverageGaps: 0,
    AuditAgeHours: expect.closeTo(30),
  });
});
