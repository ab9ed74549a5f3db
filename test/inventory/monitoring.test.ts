import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { awsFailure } from "../../sandbox/stand-ins/aws.ts";
import { AwsError } from "../../sandbox/stand-ins/query.ts";
import { close, json, listen } from "../../sandbox/stand-ins/server.ts";
import { DAY, HOUR, MINUTE } from "../../shared/util/time.ts";
import { dumpOf, newScene } from "../support/judge.ts";
import { workspace } from "../support/run.ts";
import { stackWith } from "../support/stack.ts";

// test/e2e/last-use.test.ts runs the Prometheus queries themselves, on a real Prometheus.

const metricCalls = ({ aws }) => aws.calls.filter(({ action }) => action === "GetMetricData");

function detach({ aws }, id, agoMs) {
  const to = Date.now() - agoMs;
  aws.cloudWatch.attachments.set(id, [{ from: to - 5 * DAY, to }]);
  return to;
}

async function fakePrometheus(status, answer) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.headers);
    response.writeHead(status).end(typeof answer === "string" ? answer : JSON.stringify(answer));
  });
  onTestFinished(() => close(server));
  return { url: await listen(server), requests };
}

test("CloudWatch dates each unused disk in a first audit, over several batches and pages", async () => {
  const stack = await stackWith((s) => {
    s.at = new Date(Date.now() - 500 * DAY);
    s.disk();
    return Array.from({ length: 503 }, (_, n) => s.orphan(`shop/a-${n}`).VolumeId);
  });
  const [old, recent, today] = [stack.made[0], stack.made[1], stack.made[502]];
  const times = [detach(stack, old, 400 * DAY), detach(stack, recent, 3 * DAY), detach(stack, today, 20 * MINUTE)];
  stack.aws.cloudWatch.pointsPerPage = 4;
  const { findings } = await stack.shell().report();
  const [ofOld, ofRecent, ofToday] = [old, recent, today].map((id) => findings.find(({ disk }) => disk === id));

  expect([ofOld, ofRecent, ofToday].map(({ verdict }) => verdict)).toEqual(["leak", "idle", "idle"]);
  for (const [at, finding] of [ofOld, ofRecent, ofToday].entries()) {
    const lateByMs = Date.parse(finding.unusedSince) - times[at];
    expect(finding.unusedSinceSource).toBe("cloudwatch");
    expect(lateByMs).toBeGreaterThanOrEqual(0);
    expect(lateByMs).toBeLessThanOrEqual(finding === ofToday ? HOUR : DAY);
  }
  expect(findings.filter(({ unusedSince }) => unusedSince === null)).toHaveLength(500);
});

test("with no unused storage, nothing is asked", async () => {
  const prometheus = await fakePrometheus(500, "");
  const stack = await stackWith((s) => s.disk());
  const report = await stack.shell().report("--prometheus", prometheus.url);

  expect(report.unseen).toEqual([]);
  expect(metricCalls(stack)).toEqual([]);
  expect(prometheus.requests).toEqual([]);
});

test.each([
  ["allow cloudwatch:GetMetricData", () => awsFailure("monitoring", new AwsError("AccessDenied", "no", 403))],
  [
    "InternalError",
    () => json(200, { MetricDataResults: [{ Id: "disk0", StatusCode: "InternalError", Timestamps: [1] }] }),
  ],
])("a CloudWatch that fails is named with %s, and fails neither the audit nor doctor", async (words, reply) => {
  const stack = await stackWith((s) => s.bound("shop/a"));
  stack.aws.intercept = (call, proceed) => (call.action === "GetMetricData" ? reply() : proceed());
  const { status, stdout } = await stack.shell().cli(["audit", "-o", "json"]);
  const { checks } = await stack.sandbox.invoke("audit", { doctor: { send: false } });

  expect(status).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({
    coverage: { complete: true },
    unseen: [expect.stringContaining(words)],
    findings: [{ unusedSince: null }],
  });
  expect(checks.filter((check) => JSON.stringify(check).includes(words))).toMatchObject([{ ok: true }]);
});

test.each([
  ["check audit.prometheus.token", 401, ""],
  ["the Prometheus server answered 503", 503, ""],
  ["check the address", 200, "<html>Grafana</html>"],
  ["may be incomplete", 200, { data: { result: [] }, warnings: ["store is down"] }],
])("a Prometheus that fails is named with %s, and its token is in no output", async (words, code, answer) => {
  const prometheus = await fakePrometheus(code, answer);
  const { cli, write } = (await stackWith((s) => s.bound("shop/a"))).shell();
  const config = write("config.json", { audit: { prometheus: { url: prometheus.url, token: "env:TOKEN" } } });
  const { status, stdout, stderr } = await cli(["audit", "--config", config], { env: { TOKEN: "s3cret" } });

  expect(status).toBe(0);
  expect(stdout.replace(/\s+/g, " ")).toMatch(new RegExp(`not known.*NOT SEEN.*${words}`));
  expect(stdout + stderr).not.toContain("s3cret");
  expect(prometheus.requests[0].authorization).toBe("Bearer s3cret");
});

test("the config's token never goes to another address, and an address may hold no password", async () => {
  const prometheus = await fakePrometheus(200, { data: { result: [] } });
  const { cli, write } = (await stackWith((s) => s.bound("shop/a"))).shell();
  const config = write("config.json", { audit: { prometheus: { url: "http://127.0.0.1:1", token: "env:TOKEN" } } });
  await cli(["audit", "--config", config, "--prometheus", prometheus.url], { env: { TOKEN: "s3cret" } });

  expect(new Set(prometheus.requests.map(({ authorization }) => authorization))).toEqual(new Set([undefined]));
  expect((await cli(["audit", "--prometheus", "http://me:pw@127.0.0.1:1"])).status).toBe(2);
});

test("a delete's own audit asks CloudWatch again, and stops at a use since the approval", async () => {
  const stack = await stackWith((s) => s.bound("shop/a"), {
    access: { mode: "links" },
    actions: { enabled: true, gracePeriod: 0 },
  });
  const [alert] = await stack.audit();
  await stack.approve(alert.findings[0].links.review);
  stack.skip(HOUR);
  detach(stack, stack.made.id, 10 * MINUTE);

  expect(await stack.act()).toMatchObject([{ action: { stop: "approval-void" } }]);
  expect(stack.changes()).toEqual([]);
});

test("fix asks the same sources as audit, with the token, both for its plan and for the delete's own audit", async () => {
  const prometheus = await fakePrometheus(200, { data: { result: [] } });
  const stack = await stackWith((s) => [s.bound("shop/a"), s.bound("shop/recent")]);
  detach(stack, stack.made[1].id, 3 * DAY);
  const { cli, write, receipts } = stack.shell();
  const config = write("config.json", { audit: { prometheus: { url: prometheus.url, token: "env:TOKEN" } } });
  const flags = ["--where", "namespace=shop", "--action", "delete", "--yes", "--config", config];

  expect(await cli(["fix", ...flags], { env: { TOKEN: "s3cret" } })).toMatchObject({ status: 0 });
  expect(receipts().map(({ plan }) => plan.title)).toEqual(["shop/a in prod"]);
  expect(JSON.stringify(receipts())).not.toContain("s3cret");
  expect(new Set(prometheus.requests.map(({ authorization }) => authorization))).toEqual(new Set(["Bearer s3cret"]));
});

test("a dump says which evidence it lacks, and does not call its coverage complete beside Longhorn", async () => {
  const scene = newScene();
  scene.bound("shop/a");
  scene.add("storage.k8s.io/v1", "StorageClass", "longhorn", { provisioner: "driver.longhorn.io" });
  const { cli, write } = workspace();
  const { stdout } = await cli(["audit", "--cluster-file", write("prod.json", dumpOf(scene))]);

  expect(stdout.replace(/\s+/g, " ")).toMatch(/add --show-managed-fields.*add crd.*add volumes\.longhorn\.io/);
  expect(stdout).not.toContain("Coverage is complete");
});

test("a storage system's volumes that RBAC forbids are a gap, though not a failed read", async () => {
  const stack = await stackWith((s) => s.add("longhorn.io/v1", "Volume", "longhorn-system/a"));
  stack.cluster.intercept = (call, proceed) =>
    call.url.pathname.endsWith("longhorn.io/v1/volumes") ? json(403, {}) : proceed();
  const { status, stdout } = await stack.shell().cli(["audit", "-o", "json"]);

  expect(status).toBe(0);
  expect(JSON.parse(stdout).coverage.gaps).toEqual([expect.stringContaining("volumes.longhorn.io was forbidden")]);
});
