import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { localPath, Scene } from "../../sandbox/scene.ts";
import { awsFailure, HOME_ACCOUNT } from "../../sandbox/stand-ins/aws.ts";
import { failure } from "../../sandbox/stand-ins/kubernetes.ts";
import { AwsError } from "../../sandbox/stand-ins/query.ts";
import { deliver } from "../../shared/jobs/deliver.ts";
import { DAY } from "../../shared/util/time.ts";
import { ACTIONS_ON, actionsOn, stackWith } from "../support/stack.ts";

const titles = (alerts) => alerts.map(({ title }) => title);
const forbid = (collection) => (call, proceed) =>
  call.collection === collection ? failure(403, "forbidden") : proceed();

test("the first audit sends one summary, and after that only news goes out", async () => {
  const stack = await stackWith(
    (s) => [s.bound("shop/a"), s.orphan("shop/b", { gib: 200 })],
    actionsOn({ gracePeriod: "2d" }),
  );
  const [summary, ...others] = await stack.audit();
  expect(summary.title).toBe("First storage audit: 2 storage leaks costing $24.00 a month");
  expect(others).toEqual([]);
  expect(summary.findings.map(({ monthlyCost, links }) => [monthlyCost, Object.keys(links)])).toEqual(
    [16, 8].map((cost) => [cost, ["review", "keep", "snooze"]]),
  );
  expect(await stack.audit()).toEqual([]);

  await stack.add((s) => s.mounted("shop/c", { policy: "Recycle" }));
  expect(await stack.audit()).toMatchObject([
    { title: "Data at risk: 1 new", urgent: true, findings: [{ claim: "shop/c" }] },
  ]);
  stack.skip(2 * DAY);
  expect(titles(await stack.audit())).toEqual(["Storage news: 2 can now be deleted"]);
  await stack.add((s) => s.pod("shop/back", ["a"]));
  expect(titles(await stack.audit())).toEqual(["Storage news: 1 resolved"]);
  stack.skip(5 * DAY);
  expect(await stack.audit()).toMatchObject([
    { title: "Weekly storage audit: 1 at risk, 1 storage leak costing $16.00 a month", findings: { length: 2 } },
  ]);
  expect(stack.slack.received).toHaveLength(5);
});

test("a failed read is told as a gap: nothing is resolved, and nothing is new when it recovers", async () => {
  const stack = await stackWith(
    (s) => [s.bound("shop/a"), s.mounted("shop/b", { policy: "Recycle" })],
    actionsOn({ gracePeriod: "1d" }),
  );
  await stack.audit();

  stack.cluster.intercept = () => failure(401, "Unauthorized");
  expect(titles(await stack.audit())).toEqual(["Storage news: part of a cluster or cloud could not be read"]);
  expect(await stack.audit()).toEqual([]);
  expect((await stack.records()).map(({ finding, resolvedAt }) => [finding.verdict, resolvedAt]).sort()).toEqual([
    ["at-risk", undefined],
    ["unknown", undefined],
  ]);

  stack.cluster.intercept = undefined;
  expect(titles(await stack.audit())).toEqual(["Storage news: an earlier read problem is over"]);
});

test("the grace period runs from when Kubernetes says it fell unused, and starts again after days of doubt", async () => {
  const stack = await stackWith(
    (s) => [s.released("shop/old", { gib: 200 }), s.bound("shop/undated")],
    actionsOn({ gracePeriod: "7d" }),
  );
  const [{ findings }] = await stack.audit();
  expect(
    findings.map(({ deleteOpensAt }) => deleteOpensAt && Math.round((Date.parse(deleteOpensAt) - Date.now()) / DAY)),
  ).toEqual([null, 7]);

  stack.cluster.intercept = forbid("/namespaces");
  await stack.audit();
  stack.skip(3 * DAY);
  await stack.audit();
  stack.cluster.intercept = undefined;
  await stack.audit();
  expect((await stack.browser().open(findings[0].links.review)).text).toContain("storage is in its grace period");
});

test("a channel that is down loses no news, holds up no other, and gets no duplicate", async () => {
  const stack = await stackWith((s) => s.bound("shop/a"));
  stack.slack.intercept = () => ({ status: 503, body: "" });
  expect(await stack.audit()).toHaveLength(1);
  await stack.add((s) => s.bound("shop/b"));
  expect(await stack.audit()).toHaveLength(1);

  let calls = 0;
  stack.slack.intercept = (_call, proceed) => (calls++ === 0 ? { status: 429, body: "" } : proceed());
  expect(await stack.act()).toEqual([]);
  expect(await stack.act()).toEqual([]);
  expect(stack.slack.received.map(({ text }) => text)).toEqual([
    "First storage audit: 1 storage leak costing $8.00 a month",
    "Storage news: 1 new",
  ]);
});

test("an audit that dies at any write to the table tells its news exactly once when retried", async () => {
  const stack = await stackWith(() => {});
  await stack.audit();
  for (let at = 0, died = true; died; at++) {
    await stack.add((s) => s.orphan(`shop/${at}`));
    let writes = 0;
    // Once something has been sent, a lost write may repeat it: that cannot be avoided.
    const isEarlyWrite = ({ action }) =>
      /^(Put|BatchWrite)Item$/.test(action) && stack.aws.published.length + stack.slack.received.length === 0;
    stack.slack.received = [];
    stack.aws.intercept = (call, proceed) =>
      isEarlyWrite(call) && writes++ >= at ? awsFailure("dynamodb", new AwsError("AccessDeniedException")) : proceed();
    stack.skip(1000);
    const failed = await stack.sandbox.audit();
    died = failed.length > 0;

    stack.aws.intercept = undefined;
    stack.aws.queue.push(...failed);
    stack.skip(3_600_000);
    await stack.sandbox.drainQueue();
    expect(titles([...stack.alerts(), ...(await stack.act())]), String(at)).toEqual(["Storage news: 1 new"]);
    expect(stack.slack.received.length, String(at)).toBe(1);
  }
});

test("findings go to the first route that matches, and the rest to the default", async () => {
  const matches = {
    data: { clusters: ["data"] },
    shop: { namespaces: ["shop"] },
    labelled: { labels: { team: "a" } },
    tagged: { tags: { team: "b" } },
  };
  const routes = Object.entries(matches).map(([name, match]) => ({
    name,
    match,
    sns: `arn:aws:sns:us-east-1:${HOME_ACCOUNT}:${name}`,
    slack: name === "shop" ? "ssm:/shop" : undefined,
  }));
  const stack = await stackWith(
    (s) => [
      s.bound("shop/a"),
      s.namespace("teamed", { labels: { team: "a" } }),
      s.bound("teamed/b"),
      s.bound("x/c", { tags: { team: "b" } }),
      s.bound("x/d"),
    ],
    { alerts: { routes } },
  );
  const data = new Scene("data");
  data.bound("shop/e");
  await stack.sandbox.show(data);
  stack.aws.secrets.set("/shop", `${stack.slack.url}/shop`);

  const heard = (await stack.audit()).map(
    ({ topic, findings }) => `${topic.split(":")[5]} ${findings.map(({ claim }) => claim)}`,
  );
  expect(heard.sort()).toEqual([
    "data shop/e",
    "labelled teamed/b",
    "pv-auditor-alerts x/d",
    "shop shop/a",
    "tagged x/c",
  ]);
  expect(stack.slack.received.map(({ channel }) => channel)).toEqual(["/shop"]);
});

test("hundreds of findings with the longest, nastiest names fit both channels, the most expensive first, and stay text", async () => {
  const nasty = `<!channel> <https://evil.example|click> *bold*\n${"漢&".repeat(100)}`;
  const stack = await stackWith((s) => {
    for (let gib = 1; gib <= 150; gib++)
      s.orphan("a/b", { gib, tags: { "kubernetes.io/created-for/pvc/namespace": nasty, KubernetesCluster: nasty } });
    for (let at = 0; at < 30; at++) s.mounted(`${"n".repeat(63)}/${"c".repeat(240)}${at}`, { policy: "Recycle" });
  }, ACTIONS_ON);
  await stack.sandbox.audit();
  const mail = stack.aws.published.find(({ attributes }) => attributes.format === "text");
  const [{ findings, omitted }] = stack.alerts();
  const [slack] = stack.slack.received;

  expect(findings.length + omitted).toBe(180);
  expect(
    findings
      .filter(({ verdict }) => verdict === "leak")
      .map(({ sizeGiB }) => sizeGiB)
      .slice(0, 3),
  ).toEqual([150, 149, 148]);
  expect(mail.attributes).toEqual({
    format: "text",
    type: "summary",
    route: "default",
    scope: `${HOME_ACCOUNT}:us-east-1`,
    urgent: "true",
  });
  expect(mail.message).toContain("*bold*\\u000a");
  expect(slack).toMatchObject({ unfurl_links: false, unfurl_media: false });
  const texts = slack.blocks.flatMap(({ text, elements = [] }) => (text ? [text] : elements));
  expect(new Set(texts.filter(({ text }) => text.includes("channel")).map(({ type }) => type))).toEqual(
    new Set(["plain_text"]),
  );
  expect(JSON.stringify(slack)).not.toMatch(/<!channel|<https:\/\/evil/);
});

test("a snooze quiets a finding until its date, and changes nothing else", async () => {
  const stack = await stackWith((s) => s.bound("shop/a"));
  const [{ findings }] = await stack.audit();
  expect(
    (await (await stack.browser().open(findings[0].links.snooze)).submit("Snooze", { days: "30" })).text,
  ).toContain("Snoozed shop/a in prod until");

  stack.skip(7 * DAY);
  expect(await stack.audit()).toMatchObject([{ type: "weekly", findings: [], totals: { leak: { count: 1 } } }]);
  stack.skip(24 * DAY);
  expect(await stack.audit()).toMatchObject([{ type: "weekly", findings: [{ claim: "shop/a" }] }]);
  expect(stack.changes()).toEqual([]);
});

test("an orphan's finding says whose it was, even with no tags, and keeps its history", async () => {
  const stack = await stackWith((s) => s.released("shop/ledger"));
  stack.ec2.volumes.get(stack.made.id).Tags = [];
  await stack.audit();
  const [before] = await stack.records();
  stack.cluster.state.remove(stack.made.volume);

  expect(await stack.audit()).toEqual([]);
  const [{ finding, firstSeenAt }] = await stack.records();
  expect(finding.rule).toBe("orphaned-disk");
  expect(firstSeenAt).toEqual(before.firstSeenAt);
  expect(finding.evidence).toContain("An earlier audit saw the disk in cluster prod, as PVC shop/ledger.");
});

test("a retained local PV that vanishes leaves a finding, with node and path, until it is dismissed", async () => {
  const stack = await stackWith((s) => [
    s.released("shop/kept", localPath("/data/kept")),
    s.mounted("shop/reclaimed", localPath("/data/reclaimed")),
  ]);
  await stack.audit();
  stack.cluster.intercept = forbid("/persistentvolumes");
  expect((await stack.audit()).flatMap(({ findings }) => findings)).toEqual([]);

  stack.cluster.intercept = undefined;
  for (const { name } of stack.made) stack.cluster.state.all("/persistentvolumes").delete(`/${name}`);
  const left = (await stack.audit())[0].findings.filter(({ news }) => news === "new");
  expect(left).toMatchObject([
    { rule: "backing-data-left", summary: expect.stringContaining("/data/kept on node node-1") },
  ]);

  const open = async () =>
    (await stack.records()).filter(({ resolvedAt }) => !resolvedAt).map(({ finding }) => finding.rule);
  await stack.audit();
  expect(await open()).toEqual(["backing-data-left"]);
  await (await stack.browser().open(left[0].links.review)).submit("Dismiss");
  expect(await stack.audit()).toEqual([]);
  expect(await open()).toEqual([]);
});

test("one cluster that cannot be read keeps no other's findings from resolving", async () => {
  const stack = await stackWith((s) => [s.mounted("shop/a", { policy: "Recycle" }), s.orphan("shop/b")]);
  const lab = await stack.sandbox.show(new Scene("lab"));
  await stack.audit();
  lab.intercept = () => failure(401, "Unauthorized");
  stack.cluster.state.volume(stack.made[0].name).spec.persistentVolumeReclaimPolicy = "Retain";
  stack.ec2.volumes.delete(stack.made[1].VolumeId);

  expect(titles(await stack.audit())).toEqual([
    "Storage news: 2 resolved, part of a cluster or cloud could not be read",
  ]);
});

test("a cluster that still exists but is no longer audited resolves nothing, and has lost no PV", async () => {
  const stack = await stackWith((s) => [
    s.mounted("shop/a", { policy: "Recycle" }),
    s.mounted("shop/b", { ...localPath("/b"), policy: "Retain" }),
  ]);
  await stack.audit();
  await stack.sandbox.configure({ accounts: [{ id: HOME_ACCOUNT, regions: ["us-east-1"], discover: false }] });

  expect((await stack.audit()).flatMap(({ findings }) => findings)).toEqual([]);
});

test("an orphan goes to the team whose namespace it was in", async () => {
  const routes = [
    { name: "pay", match: { labels: { team: "pay" } }, sns: `arn:aws:sns:us-east-1:${HOME_ACCOUNT}:pay` },
  ];
  const stack = await stackWith(
    (s) => [s.namespace("pay", { labels: { team: "pay" } }), s.bound("pay/a"), s.pod("pay/app", ["a"])][1],
    { alerts: { routes }, audit: { quietPeriod: 0 } },
  );
  await stack.audit();
  stack.cluster.state.all("/persistentvolumes").delete(`/${stack.made.name}`);

  expect(await stack.audit()).toMatchObject([{ route: "pay", findings: [{ rule: "orphaned-disk" }] }]);
});

test("a run whose delivery fails on one channel does not end while another is still sending", async () => {
  const stack = await stackWith((s) => s.bound("shop/a"));
  const slack = new EventEmitter();
  const isSending = once(slack, "sending");
  stack.slack.intercept = async (_call, proceed) => {
    slack.emit("sending");
    await sleep(200);
    return proceed();
  };
  stack.aws.intercept = async (call, proceed) => {
    if (!call.params.Item?.pk.S.startsWith("lease#channel#arn")) return proceed();
    await isSending;
    return awsFailure("dynamodb", new AwsError("AccessDeniedException"));
  };

  expect((await stack.sandbox.audit()).length).toBe(1);
  expect(stack.slack.received.length).toBe(1);
});

const manyLeaks = (s) =>
  Array.from({ length: 30 }, (_, at) => s.released(`payments-production/data-postgres-cluster-${at}`));
const reviewsIn = (message) => JSON.stringify(message).match(/http[^|]+(?=\|Review>)/g) ?? [];

test("a full digest stays within Slack's limit on a whole message, says how many it left out, and its links open", async () => {
  const stack = await stackWith(manyLeaks, ACTIONS_ON);
  await stack.audit();
  const [message] = stack.slack.received;
  const links = reviewsIn(message);

  expect(stack.slack.calls.length).toBe(1);
  expect(JSON.stringify(message).length).toBeLessThanOrEqual(10_100);
  expect(links.length).toBeGreaterThanOrEqual(7);
  expect(JSON.stringify(message)).toContain(`${30 - links.length} more findings did not fit in this message`);
  expect((await stack.browser().open(links[0])).forms[0].label).toMatch(/^Approve/);
});

test.each([5000, 1000])("if Slack takes only %i characters, it is sent a smaller message", async (most) => {
  const stack = await stackWith(manyLeaks, ACTIONS_ON);
  stack.slack.mostCharacters = most;
  await stack.audit();

  expect(stack.slack.received.map(({ text }) => text)).toEqual([expect.stringContaining("30 storage leaks")]);
  expect(await stack.store.outbox.waiting()).toEqual([]);
});

test("a message that Slack refuses in every size counts as undelivered for a day, and is then given up", async () => {
  const stack = await stackWith(manyLeaks);
  stack.slack.mostCharacters = 0;
  await stack.audit();
  expect(await deliver(await stack.sandbox.deployment())).toBe(1);

  stack.skip(DAY + 1000);
  expect(await deliver(await stack.sandbox.deployment())).toBe(0);
  expect(await stack.store.outbox.waiting()).toEqual([]);
});
