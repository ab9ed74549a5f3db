import { randomBytes } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished, test } from "vitest";
import { ReceiverStandIn } from "../../sandbox/stand-ins/receiver.ts";
import { DAY } from "../../shared/util/time.ts";
import { finishedJob } from "../support/dead-ends.ts";
import { ACTIONS_ON, stackWith } from "../support/stack.ts";

const TOKEN = "a-token-that-only-reads";
const KEY = `whsec_${randomBytes(32).toString("base64")}`;
const ofTeam = (team, more = {}) => ({ claim: { annotations: { team } }, ...more });

async function withChannels(arrange) {
  const receiver = await new ReceiverStandIn().start();
  onTestFinished(() => receiver.stop());
  const stack = await stackWith(arrange, {
    alerts: { teams: "ssm:/teams", webhook: "ssm:/hook", webhookSecret: "ssm:/key" },
  });
  for (const [name, value] of Object.entries({
    teams: `${receiver.url}/teams`,
    hook: `${receiver.url}/hook`,
    key: KEY,
  }))
    stack.aws.secrets.set(`/${name}`, value);
  return { ...stack, receiver, sentTo: (path) => receiver.received.filter(({ url }) => url.pathname === path) };
}

test("a PVC's owner is remembered for its Released PV and then its orphan, and is a filter and a chart", async () => {
  const stack = await stackWith(
    (s) => [s.bound("shop/a", ofTeam("payments", { policy: "Retain" })), s.bound("shop/b")],
    { audit: { minAge: 0 } },
  );
  const [{ claim, volume }] = stack.made;
  const owned = async () =>
    (await stack.records()).filter(({ finding }) => finding.owner === "payments").map(({ finding }) => finding.rule);
  await stack.audit();
  expect(JSON.stringify(stack.slack.received)).toContain("owner payments");

  stack.cluster.state.remove(claim);
  await stack.audit();
  expect(await owned()).toEqual(["released-volume"]);
  stack.cluster.state.remove(volume);
  await stack.audit();
  expect(await owned()).toEqual(["orphaned-disk"]);

  const { open } = await stack.signIn();
  const dashboard = await open("/");
  expect(dashboard.text).toMatch(/Leaked storage by owner No owner \(1\) \$8\.00 payments \(1\) \$8\.00/);
  expect((await open(dashboard.href("payments"))).text).toMatch(/1 finding .* payments/);
});

test("routes match on owner, verdict and least cost, and whoever was told hears of the end", async () => {
  const route = (name, match) => ({ name, match, slack: "ssm:/pv-auditor/slack" });
  const routes = [
    route("pager", { verdicts: ["at-risk"] }),
    route("large", { verdicts: ["leak"], minMonthlyCost: 50 }),
    route("payments", { owners: ["payments"] }),
  ];
  const stack = await stackWith(
    (s) => [
      s.bound("shop/large", { gib: 1000 }),
      s.bound("shop/theirs", ofTeam("payments")),
      s.bound("shop/small"),
      s.mounted("shop/risky", ofTeam("payments", { policy: "Recycle" })),
    ],
    { alerts: { routes } },
  );
  const routesNow = async () =>
    Object.fromEntries((await stack.records()).map(({ finding, route }) => [finding.claim, route]));
  await stack.audit();
  const expected = { "shop/large": "large", "shop/theirs": "payments", "shop/small": "default", "shop/risky": "pager" };
  expect(await routesNow()).toEqual(expected);

  await stack.add((s) => s.workload("CronJob", "shop/nightly", ["large"]));
  await stack.audit();
  expect(await routesNow()).toEqual(expected);
});

test("the dashboard lists the week's changes, and forgets them after it", async () => {
  const stack = await stackWith((s) => [s.bound("shop/old"), s.bound("shop/used")]);
  await stack.audit();
  stack.skip(8 * DAY);
  await stack.add((s) => [s.bound("shop/fresh"), s.pod("shop/app", ["used"])]);
  await stack.audit();
  const dashboard = await (await stack.signIn()).open("/");
  expect(dashboard.text).toMatch(
    /New this week Leaked storage shop\/fresh in prod \S+ \$8\.00 Resolved this week Leaked storage shop\/used in prod/,
  );

  stack.skip(8 * DAY);
  await stack.audit();
  expect((await dashboard.reload()).text).toContain("New this week None. Resolved this week None.");
});

test("the read token reads metrics and findings, and nothing else", async () => {
  const stack = await stackWith((s) => s.bound("shop/a", ofTeam("payments")), {
    ...ACTIONS_ON,
    readToken: "ssm:/token",
  });
  stack.aws.secrets.set("/token", TOKEN);
  const [alert] = await stack.audit();
  await stack.approve(alert.findings[0].links.review);
  await stack.add((s) => s.pod("shop/app", ["a"]));
  await stack.act();
  const get = (path, token = TOKEN, method = "GET") =>
    stack.browser().open(path, { method, headers: { authorization: `Bearer ${token}` } });

  const { html: metrics } = await get("/metrics");
  expect(metrics).toContain('cluster="prod",verdict="leak",rule="abandoned-claim",owner="payments"} 8\n');
  expect(metrics).toMatch(/^pv_auditor_audit_age_seconds\{scope="\S+"\} \d+$.*^pv_auditor_stuck_actions 1$/ms);
  for (const path of [
    "json?verdict=leaks",
    "csv?verdict=leaks",
    "csv?snoozed=1",
    "json?onwer=a",
    "csv?onwer=a",
    "csv?cause=a",
  ])
    expect((await get(`/findings.${path}`)).status, path).toBe(400);
  expect(JSON.parse((await get("/findings.json?onwer=a")).html)).toEqual({
    error: "That filter is not valid",
    message: expect.stringContaining("The keys are: verdict, outlook, owner"),
  });
  expect(JSON.parse((await get("/findings.json?owner=payments")).html)).toMatchObject({
    findings: [{ claim: "shop/a", owner: "payments" }],
    next: null,
  });
  expect((await get("/findings.csv")).html).toMatch(/,owner,unusedSince,.*\n.*,payments,/);
  const refused = [
    get("/"),
    get("/trail"),
    get("/findings"),
    get("/pause", TOKEN, "POST"),
    get("/metrics", "wrong"),
    get("/findings.json", ""),
    stack.browser().open("/metrics"),
  ];
  expect((await Promise.all(refused)).map(({ status }) => status)).toEqual(refused.map(() => 401));
});

test("the webhook verifies with the specification's library, and is sent again under one id until it is taken", async () => {
  const stack = await withChannels((s) => s.bound("shop/a", ofTeam("payments")));
  const failures = [{ status: 503, body: "" }, "reset", "reset"];
  stack.receiver.intercept = ({ url }, proceed) => (url.pathname === "/hook" && failures.shift()) || proceed();
  await stack.audit();
  for (const _ of [1, 2, 3, 4]) await stack.act();

  const [{ body, headers }, repeat] = stack.sentTo("/hook");
  expect(new Webhook(KEY).verify(body, headers)).toMatchObject({
    type: "summary",
    findings: [{ claim: "shop/a", owner: "payments" }],
  });
  expect(repeat).toBeUndefined();
  expect(() => new Webhook(KEY).verify(body.replace("shop/a", "shop/b"), headers)).toThrow();
  expect(stack.receiver.calls.flatMap((call) => call.headers["webhook-id"] ?? [])).toEqual(
    Array(4).fill(headers["webhook-id"]),
  );
});

test("both fit their limits and say what they left out, and in Teams a name is never Markdown", async () => {
  const hostile = "[a](https://example.com) {{DATE(2026-01-01T00:00:00Z)}}";
  const stack = await withChannels((s) =>
    Array.from({ length: 30 }, (_, at) => s.bound(`shop/${"long".repeat(55)}-${at}`, ofTeam(hostile))),
  );
  await stack.audit();
  const [card] = stack.sentTo("/teams");
  const [hook] = stack.sentTo("/hook");
  const { findings, omitted } = JSON.parse(hook.body);
  const { body } = JSON.parse(card.body).attachments[0].content;

  expect(Buffer.byteLength(hook.body)).toBeLessThanOrEqual(20_000);
  expect(findings.length + omitted).toBe(30);
  expect(findings.length).toBeGreaterThan(5);
  expect([...new Set(body.map(({ type }) => type))]).toEqual(["RichTextBlock", "ActionSet"]);
  expect(card.body).not.toContain("{{");
  expect(card.body).toMatch(/owner \[a\].*\d+ more findings did not fit in this message/);
});

test("a question reaches Teams with both its buttons, and a webhook with both its links", async () => {
  const stack = await withChannels((s) => [finishedJob(s, "shop/run", "a"), s.bound("shop/a")]);
  await stack.audit();
  const { type, questions } = JSON.parse(stack.sentTo("/hook").at(-1).body);
  const { body } = JSON.parse(stack.sentTo("/teams").at(-1).body).attachments[0].content;
  const buttons = body.flatMap(({ actions = [] }) => actions);

  expect(type).toBe("question");
  expect((await stack.browser().open(questions[0].links.keep)).text).toContain("--action keep --until");
  expect(buttons.map(({ title }) => title).slice(0, 2)).toEqual(["Keep it", "Delete it"]);
  expect((await stack.browser().open(buttons[1].url)).text).toContain("--action delete --override");
});

test("an address in the clear, or a key that is no key, is never posted to, and doctor says why", async () => {
  const stack = await withChannels((s) => s.bound("shop/a"));
  stack.aws.secrets.set("/teams", "http://teams.invalid/secret-path");
  stack.aws.secrets.set("/key", "password");
  const { checks } = await stack.sandbox.invoke("audit", { doctor: { send: true } });

  expect(JSON.stringify(checks.filter(({ ok }) => !ok))).toMatch(
    /ssm:\/teams does not hold an https.*ssm:\/key does not hold a valid signing key/,
  );
  expect(stack.receiver.calls).toEqual([]);
  expect(JSON.stringify(checks)).toEqual(expect.not.stringMatching(/secret-path|password/));
});
