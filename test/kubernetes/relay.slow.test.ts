import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test, vi } from "vitest";
import { handler } from "../../functions/relay.ts";
import { HOME_ACCOUNT } from "../../sandbox/stand-ins/aws.ts";
import { failure } from "../../sandbox/stand-ins/kubernetes.ts";
import { ACTIONS_ON, stackWith } from "../support/stack.ts";
import { behindTls } from "../support/tls.ts";

const configWith = (relay) => ({
  ...ACTIONS_ON,
  accounts: [{ id: HOME_ACCOUNT, regions: ["us-east-1"], clusters: [{ name: "prod", relay }] }],
});

/** A stack whose one cluster is reached through the relay "private". */
async function relayed(arrange = (s) => s.bound("shop/a"), certifiedAs = undefined) {
  const stack = await stackWith(arrange, configWith("private"));
  const front = await behindTls(stack.cluster, certifiedAs);
  Object.assign(stack.aws.eks[0], { endpoint: front.url, ca: front.ca });
  vi.stubEnv("ENDPOINTS", `https://other.invalid,${front.url}/`);
  onTestFinished(() => void vi.unstubAllEnvs());
  const others = stack.aws.onInvoke;
  const answers = [];
  stack.aws.onInvoke = (name, event) =>
    name === "pv-auditor-relay-private"
      ? handler(event).then((answer) => answers.push(answer) && answer)
      : others(name, event);
  const gaps = async () => (await stack.audit()) && (await stack.store.scopes.all())[0].gaps;
  const request = {
    url: `${front.url}/apis`,
    method: "GET",
    headers: { authorization: "a" },
    tls: { ca: front.pem },
    timeoutMs: 5000,
  };
  return { ...stack, front, answers, gaps, request };
}

test("an audit, a delete and doctor make every request through the relay", async () => {
  const stack = await relayed();
  const [{ findings }] = await stack.audit();
  await stack.approve(findings[0].links.review);

  expect((await stack.act()).map(({ title }) => title)).toEqual(["Deleted shop/a in prod"]);
  expect(await stack.shell().cli(["doctor", "--deployed", "--config", stack.sandbox.configFile])).toMatchObject({
    status: 0,
  });
  expect(stack.answers).toHaveLength(stack.cluster.calls.length);
});

test("a list that is too large for Lambda's answer comes in smaller pages, and whole", async () => {
  const bulk = () => ({ annotations: { note: randomBytes(600_000).toString("base64") } });
  const stack = await relayed((s) => {
    for (let at = 0; at < 12; at++) s.pod(`shop/pod-${at}`, at === 11 ? ["a"] : [], "Running", bulk());
    s.bound("shop/a");
  });

  expect(await stack.gaps()).toEqual([]);
  expect(await stack.records()).toEqual([]);
  expect(stack.answers).toContainEqual({ failure: "too-large" });
});

test("one object that is too large is a gap, and never a leak", async () => {
  const annotations = { note: randomBytes(4_500_000).toString("base64") };
  const stack = await relayed((s) => [s.bound("shop/a"), s.pod("shop/app", ["a"], "Running", { annotations })]);

  expect(await stack.gaps()).toEqual([expect.stringContaining("too large for the relay")]);
  expect((await stack.records()).map(({ finding }) => finding.verdict)).not.toContain("leak");
});

test("the server's own refusals come through, and are retried as they would be directly", async () => {
  const stack = await relayed();
  let throttled = 0;
  stack.cluster.denied = ["list nodes"];
  stack.cluster.intercept = (call, proceed) =>
    call.collection === "/pods" && throttled++ === 0 ? failure(429, "slow down", { "retry-after": "0" }) : proceed();

  expect(await stack.gaps()).toEqual([expect.stringContaining("listing nodes was forbidden")]);
});

test("it refuses any host but its own clusters, without connecting", async () => {
  const stack = await relayed();
  const stranger = await behindTls(stack.cluster);
  const { host } = new URL(stack.front.url);

  for (const url of [
    stranger.url,
    stack.cluster.url,
    `http://${host}/apis`,
    `https://${host}@127.0.0.1:${stranger.port}`,
    "",
    undefined,
  ])
    expect(await handler({ ...stack.request, url, tls: { ca: stranger.pem } })).toEqual({ failure: "not-its-cluster" });
  expect(stack.cluster.calls).toEqual([]);

  const tls = { ...stack.request.tls, port: stranger.port, host: "other.invalid" };
  expect(
    await handler({ ...stack.request, tls, headers: { authorization: "a", Host: "other.invalid" } }),
  ).toMatchObject({ status: 200 });
  expect(stack.cluster.calls.map(({ headers }) => headers.host)).toEqual([host]);
});

test("it follows no redirect", async () => {
  const stack = await relayed();
  stack.cluster.intercept = () => ({ status: 302, body: "", headers: { location: stack.cluster.url } });

  expect((await handler(stack.request)).status).toBe(302);
  expect(stack.cluster.calls.length).toBe(1);
});

test("it sends nothing to a server whose certificate is wrong, whatever the caller asks", async () => {
  const stack = await relayed(undefined, "someone-else.invalid");
  expect(await stack.gaps()).toEqual([expect.stringContaining("ERR_TLS_CERT_ALTNAME_INVALID")]);
  expect(await handler({ ...stack.request, tls: { rejectUnauthorized: false } })).toMatchObject({
    code: "DEPTH_ZERO_SELF_SIGNED_CERT",
  });
  expect(stack.cluster.calls).toEqual([]);
});

test.each([
  ["a server that hangs", () => "hang", {}],
  ["a body that is cut", async (_call, proceed) => ({ cut: await proceed() }), {}],
  ["a header that cannot be sent", undefined, { headers: { authorization: "Bearer hunter2\n" } }],
])("%s gives a failure that holds no token", async (_, intercept, change) => {
  const stack = await relayed();
  stack.cluster.intercept = intercept;

  expect(await handler({ ...stack.request, timeoutMs: 500, ...change })).toEqual({
    failure: "no-answer",
    code: expect.stringMatching(/^[A-Z_]+$/),
  });
});

test("a relay that is missing, or is not this cluster's, is named with the fix", async () => {
  const stack = await relayed();
  vi.stubEnv("ENDPOINTS", "https://other.invalid");
  expect(await stack.gaps()).toEqual([
    expect.stringContaining("pv-auditor-relay-private does not serve this cluster; add"),
  ]);

  await stack.sandbox.configure(configWith("typo"));
  expect(await stack.gaps()).toEqual([expect.stringContaining("no function pv-auditor-relay-typo in us-east-1")]);
});
