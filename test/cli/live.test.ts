import { createServer } from "node:http";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { kubeconfigFor } from "../../sandbox/environment.ts";
import { SCOPE } from "../../sandbox/sandbox.ts";
import { Scene } from "../../sandbox/scene.ts";
import { awsFailure } from "../../sandbox/stand-ins/aws.ts";
import { failure } from "../../sandbox/stand-ins/kubernetes.ts";
import { AwsError, xmlReply } from "../../sandbox/stand-ins/query.ts";
import { close, json, listen } from "../../sandbox/stand-ins/server.ts";
import { KubernetesApi } from "../../shared/kubernetes/client/api.ts";
import { openContext, parseKubeconfig } from "../../shared/kubernetes/client/kubeconfig.ts";
import { readCluster } from "../../shared/kubernetes/read.ts";
import { readRegion } from "../../shared/providers/aws/read.ts";
import { KEEP_LABEL, verdicts } from "../support/judge.ts";
import { stackWith } from "../support/stack.ts";

const threeLeaks = (s) => [s.orphan("shop/a", { gib: 300 }), s.bound("shop/b", { gib: 200 }), s.released("shop/c")];
const LEAKS = ["leak orphaned-disk", "leak abandoned-claim", "leak released-volume"];

/** Goes wrong on the second page of a list, `times` times. */
const onLaterPage = (isLater, times, fault) => {
  let left = times;
  return (call, proceed) => (isLater(call) && left-- > 0 ? fault(call, proceed) : proceed());
};
const cut = async (_call, proceed) => ({ cut: await proceed() });

const CLUSTER_FAULTS = {
  "429 with Retry-After": () => failure(429, "slow down", { "retry-after": "0" }),
  "410 in the middle of a list": () => failure(410, "expired"),
  "a connection cut in the middle of a body": cut,
  "a server that never answers": () => "hang",
  "an empty page that has a next token": ({ url }) =>
    json(200, { items: [], metadata: { continue: `${url.searchParams.get("continue")}:` } }),
};

const EC2_FAULTS = {
  throttling: () => awsFailure("ec2", new AwsError("RequestLimitExceeded", "slow down", 503)),
  "a connection cut in the middle of a body": cut,
  "a server that never answers": () => "hang",
  "an empty page that has a next token": ({ params }) =>
    xmlReply({ Response: { volumeSet: [], nextToken: `0${params.NextToken}` } }),
};

const alwaysToo = (faults, ...not) =>
  Object.entries(faults).map(([name, fault]) => [name, fault, !name.includes("empty page") && !not.includes(name)]);

test.each(alwaysToo(CLUSTER_FAULTS))(
  "from a cluster, %s is ridden out once, and leaves the list unread if it lasts",
  async (_, fault, canLast) => {
    const { cluster } = await stackWith(threeLeaks);
    cluster.pageSize = 1;
    const { access } = openContext(parseKubeconfig(kubeconfigFor({ cluster }), "test"));
    const read = (times) => {
      cluster.intercept = onLaterPage(
        ({ collection, url }) => collection === "/persistentvolumes" && url.searchParams.has("continue"),
        times,
        fault,
      );
      return readCluster("prod", new KubernetesApi(access, { timeoutMs: 300 }));
    };

    expect(await read(1)).toMatchObject({ volumes: { length: 3 }, unread: [] });
    if (canLast) expect(await read(99)).toMatchObject({ volumes: [], unread: [{ list: "volumes", why: "failed" }] });
  },
);

test.each(alwaysToo(EC2_FAULTS))(
  "from EC2, %s is ridden out once, and leaves the list unread if it lasts",
  async (_, fault, canLast) => {
    const { aws, ec2 } = await stackWith(threeLeaks);
    ec2.pageSize = 2;
    const read = (times, signal) => {
      aws.intercept = onLaterPage(({ params }) => params.NextToken, times, fault);
      return readRegion("us-east-1", { timeoutMs: 300, signal });
    };

    expect(await read(1)).toMatchObject({ disks: { length: 4 }, unread: [] });
    if (canLast)
      expect(await read(99, AbortSignal.timeout(600))).toMatchObject({
        disks: [],
        unread: [{ list: "disks", why: "failed" }],
      });
  },
);

test("a cluster is read through a proxy", async () => {
  const { cluster } = await stackWith(threeLeaks);
  const tunnels = [];
  const proxy = createServer().on("connect", ({ url }, socket) => {
    tunnels.push(socket);
    const upstream = connect(new URL(cluster.url).port, "127.0.0.1", () => socket.write(`HTTP/1.1 200 ${url}\r\n\r\n`));
    socket
      .pipe(upstream)
      .pipe(socket)
      .on("close", () => upstream.destroy());
  });
  const { access } = openContext(parseKubeconfig(kubeconfigFor({ cluster }), "test"), undefined, {
    proxy: await listen(proxy),
  });
  onTestFinished(() => Promise.all([close(proxy), ...tunnels.map((socket) => socket.destroy())]));

  expect(await readCluster("prod", new KubernetesApi(access))).toMatchObject({ volumes: { length: 3 }, unread: [] });
  expect(tunnels.length).toBeGreaterThan(0);
});

test("a live audit finds its region, reads custom workloads, uses live prices from a cache, and writes nothing", async () => {
  const stack = await stackWith((s) => [
    threeLeaks(s),
    s.bound("shop/d", { gib: 1 }),
    s.add("spark.io/v1", "SparkApp", "shop/job", { spec: { claimName: "d" } }),
  ]);
  const rate = (usagetype, USD) => ({
    product: { attributes: { usagetype, locationType: "AWS Region" } },
    terms: { OnDemand: { a: { priceDimensions: { b: { pricePerUnit: { USD } } } } } },
  });
  stack.aws.priceList = [
    rate("EBS:VolumeUsage.gp3", "0.10"),
    rate("EBS:VolumeP-Throughput.gp3", "51.2"),
    rate("EBS:SnapshotUsage.outposts", "9"),
  ];
  stack.ec2.volumes.get(stack.made[0][0].VolumeId).Throughput = 225;
  const shell = stack.shell();
  const config = shell.write("config.json", {
    audit: { workloadKinds: [{ group: "spark.io", kind: "SparkApp", plural: "sparkapps" }] },
  });
  await shell.report();
  stack.aws.priceList = [];
  const { status, stderr, findings, pricing, totals } = await shell.report(
    "--config",
    config,
    "--context",
    "prod",
    "--context",
    "prod",
  );

  expect(status).toBe(0);
  expect(stderr).toBe("");
  expect(verdicts(findings)).toEqual([...LEAKS, "idle idle-claim"]);
  expect(pricing.source).toBe("live");
  expect(totals.leak.monthlyCost).toBe(65);
  expect(stack.changes()).toEqual([]);
  expect(stack.cluster.calls.filter(({ method }) => method !== "GET")).toEqual([]);
});

test("two contexts at one address are one cluster only if they show the same one", async () => {
  const stack = await stackWith(threeLeaks);
  const shell = stack.shell();
  const config = JSON.parse(kubeconfigFor({ a: stack.cluster, b: stack.cluster }));
  config.users.push({ name: "other", user: { token: "other" } });
  config.contexts[1].context.user = "other";
  const audit = async () =>
    JSON.parse(
      (
        await shell.cli(["audit", "--format=json", "--context=a", "--context=b"], {
          env: { KUBECONFIG: shell.write("both", config) },
        })
      ).stdout,
    );
  expect(verdicts((await audit()).findings)).toEqual(LEAKS);

  const behind = new Scene("b");
  const other = stack.cluster.state.constructor;
  behind.bound("shop/a", { source: { csi: { driver: "ebs.csi.aws.com", volumeHandle: stack.made[0].VolumeId } } });
  behind.workload("Deployment", "shop/parked", ["a"]);
  const states = { "Bearer other": new other(), "Bearer sandbox-token": stack.cluster.state };
  states["Bearer other"].load(behind.objects);
  stack.cluster.intercept = (call, proceed) =>
    Object.assign(stack.cluster, { state: states[call.headers.authorization] }) && proceed();
  expect(verdicts((await audit()).findings)).toEqual([...LEAKS.slice(1), "idle idle-claim"]);
});

test("a forbidden kind is a stated gap, never a leak, and exit status 3 wins over --fail-on", async () => {
  const stack = await stackWith((s) => [threeLeaks(s), s.add("argoproj.io/v1", "Rollout", "shop/app")]);
  stack.cluster.intercept = (call, proceed) =>
    call.collection === "argoproj.io/rollouts" ? failure(403, "forbidden") : proceed();
  const { status, stderr, totals, pricing } = await stack.shell().report("--fail-on", "unknown");

  expect(status).toBe(3);
  expect(totals.leak.count).toBe(0);
  expect(totals.unknown.count).toBe(3);
  expect(pricing.source).toBe("bundled");
  expect(stderr).toMatch(/^pv-auditor: cluster prod: listing rollouts.argoproj.io was forbidden.*\n$/);
});

test("another EKS cluster is not ruled out by its name alone", async () => {
  const stack = await stackWith(threeLeaks);
  stack.aws.eks = [{ scope: SCOPE, name: "prod", endpoint: "http://127.0.0.1:0" }];
  expect(await stack.shell().report()).toMatchObject({
    status: 0,
    totals: { unknown: { count: 1 } },
    coverage: { gaps: [expect.stringContaining("EKS also lists prod")] },
  });
});

test("with --no-cloud, AWS is never called", async () => {
  const stack = await stackWith(threeLeaks);
  expect(verdicts((await stack.shell().report("--no-cloud")).findings).sort()).toEqual(LEAKS.slice(1));
  expect(stack.aws.calls).toEqual([]);
});

test("each way of failing to connect gets one line with the cause and the fix", async () => {
  const shell = (await stackWith(threeLeaks)).shell();
  const closed = createServer();
  const url = await listen(closed);
  await close(closed);
  const cases = [
    [2, /there is no kubeconfig at .*Set KUBECONFIG/, [], { KUBECONFIG: `${shell.folder}/absent` }],
    [2, /is not a valid kubeconfig/, [], { KUBECONFIG: shell.write("broken", "token: hunter2\n  a: [") }],
    [2, /no usable context named typo. Its contexts are: prod/, ["--context", "typo"], {}],
    [
      2,
      /nothing could be read. cluster down: .* could not be reached \(connect ECONNREFUSED/,
      [],
      { KUBECONFIG: shell.write("down", kubeconfigFor({ down: { url } })) },
    ],
    [
      3,
      /no AWS credentials were found; set AWS_PROFILE/,
      [],
      { AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined },
    ],
  ];
  for (const [status, message, flags, env] of cases) {
    const result = await shell.cli(["audit", ...flags], { env });
    expect(result.status).toEqual(status);
    expect(result.stderr).toMatch(message);
    expect(result.stderr.trim().split("\n"), result.stderr).toHaveLength(1);
    expect(result.stderr).not.toContain("hunter2");
  }
});

const withCustomKinds = (count) => (s) => {
  for (let at = 0; at < count; at++) s.add(`group${at % 20}.example/v1`, `Kind${at}`, "web/thing");
};

test("with 200 custom kinds and no suspect PVC, none of them is listed", async () => {
  const stack = await stackWith((s) => [
    withCustomKinds(200)(s),
    s.released("shop/a"),
    s.bound("shop/b", { claim: KEEP_LABEL }),
  ]);
  const { findings } = await stack.shell().report("--no-cloud");

  expect(findings.length).toBe(2);
  expect(stack.cluster.calls.filter(({ url }) => url.pathname.includes(".example"))).toEqual([]);
});

test.each([
  ["names it", 200, "idle", "Herd shop/a names it", true],
  ["is forbidden", 403, "leak", "no permission to list them: herds.zoo.com", true],
  ["cannot be listed", 500, "unknown", "listing herds.zoo.com failed", false],
])("a suspect PVC, beside a custom kind that %s", async (_, status, verdict, words, complete) => {
  const stack = await stackWith((s) => [
    s.bound("shop/b"),
    s.add("zoo.com/v1", "Herd", "shop/a", { spec: { claimName: "b" } }),
  ]);
  stack.cluster.intercept = (call, proceed) =>
    call.collection === "zoo.com/herds" && status !== 200 ? failure(status, "no") : proceed();
  const { findings, coverage } = await stack.shell().report("--no-cloud");

  expect(findings[0].verdict).toEqual(verdict);
  expect(coverage.complete).toEqual(complete);
  expect(findings[0].evidence.join()).toContain(words);
});

test("a role from before a kind was read is no gap", async () => {
  const stack = await stackWith(threeLeaks);
  stack.cluster.denied = ["list replicationcontrollers"];

  expect(await stack.shell().report()).toMatchObject({
    status: 0,
    coverage: { complete: true },
    totals: { leak: { count: 3 } },
  });
});

test("a suspect PVC is unknown while the kinds of some API group cannot be discovered", async () => {
  const stack = await stackWith((s) => [s.bound("shop/b"), s.add("zoo.com/v1", "Herd", "shop/a")]);
  stack.cluster.intercept = (call, proceed) =>
    call.url.pathname === "/apis/zoo.com/v1" ? { status: 403, body: "{}" } : proceed();
  const { findings, coverage } = await stack.shell().report();

  expect(findings).toMatchObject([{ verdict: "unknown" }]);
  expect(coverage.gaps).toMatchObject([expect.stringContaining("zoo.com")]);
});
