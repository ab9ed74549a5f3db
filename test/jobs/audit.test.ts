import { expect, test, vi } from "vitest";
import { kubeconfigFor } from "../../sandbox/environment.ts";
import { SCOPE } from "../../sandbox/sandbox.ts";
import { Scene } from "../../sandbox/scene.ts";
import { inAws } from "../../sandbox/sites.ts";
import { awsFailure, HOME_ACCOUNT } from "../../sandbox/stand-ins/aws.ts";
import { failure } from "../../sandbox/stand-ins/kubernetes.ts";
import { AwsError } from "../../sandbox/stand-ins/query.ts";
import { json } from "../../sandbox/stand-ins/server.ts";
import { KINDS } from "../../shared/kubernetes/objects/kinds.ts";
import { MINUTE } from "../../shared/util/time.ts";
import { stackWith } from "../support/stack.ts";

const home = { id: HOME_ACCOUNT, regions: ["us-east-1"] };
const request = () => JSON.stringify({ scope: SCOPE, requestedAt: Date.now() });
const manyLeaks = (count) => (s) => Array.from({ length: count }, (_, at) => s.bound(`shop/c${at}`));
const reads = ({ aws }) => aws.calls.filter(({ action }) => action === "DescribeVolumes").length;

test("calls grow with pages, not objects, and an unchanged estate rewrites no finding", async () => {
  const stack = await stackWith(manyLeaks(2));
  const callsOfAnAudit = async () => {
    stack.cluster.calls = [];
    stack.aws.calls = [];
    await stack.audit();
    return (
      stack.cluster.calls.length +
      stack.aws.calls.filter(({ service }) => service === "ec2" || service === "eks").length
    );
  };
  const few = await callsOfAnAudit();
  await stack.add((s) => Array.from({ length: 300 }, (_, at) => s.orphan(`more/${at}`)));
  expect(await callsOfAnAudit()).toBe(few);

  stack.skip(60 * MINUTE);
  await callsOfAnAudit();
  expect(stack.tableWrites().map(({ params }) => params.Item?.pk.S)).toEqual([
    `lease#audit#${SCOPE}`,
    "scopes",
    `lease#audit#${SCOPE}`,
  ]);
});

test("only pods and workloads are read before the last disk has been", async () => {
  const stack = await stackWith((s) => s.released("shop/a"));
  let early;
  stack.aws.intercept = async (call, proceed) => {
    if (call.action !== "DescribeVolumes") return proceed();
    const lists = () => stack.cluster.calls.map(({ collection }) => collection);
    await vi.waitFor(() => expect(lists()).toContain("/replicationcontrollers"), { timeout: 30_000 });
    early = lists().filter(Boolean);
    return proceed();
  };
  await stack.audit();

  const users = KINDS.filter(({ list }) => list === "pods" || list === "workloads");
  expect(early).toContain("/pods");
  expect(users.map(({ group, plural }) => `${group}/${plural}`)).toEqual(expect.arrayContaining(early));
  expect(await stack.records()).toHaveLength(1);
});

test("a duplicate message audits once, and a poisoned one fails alone", async () => {
  const stack = await stackWith(manyLeaks(1));
  const bodies = [request(), "{poison", '{"scope":1}', JSON.stringify({ scope: "removed:us-east-1", requestedAt: 1 })];
  const Records = [...bodies, bodies[0]].map((body, at) => ({ messageId: `m${at}`, body }));

  expect(await stack.sandbox.invoke("audit", { Records })).toEqual({
    batchItemFailures: [{ itemIdentifier: "m1" }, { itemIdentifier: "m2" }],
  });
  expect(reads(stack)).toBe(1);
  expect(stack.alerts().length).toBe(1);
});

test("of two audits of one scope at once, one runs and the other comes again", async () => {
  const stack = await stackWith(manyLeaks(1));
  const invoke = () => stack.sandbox.invoke("audit", { Records: [{ messageId: "m", body: request() }] });
  let second;
  stack.cluster.intercept = async (_call, proceed) => {
    second ??= invoke();
    await second;
    return proceed();
  };

  expect(await invoke()).toEqual({ batchItemFailures: [] });
  expect(await second).toEqual({ batchItemFailures: [{ itemIdentifier: "m" }] });
  expect(reads(stack)).toBe(1);
  expect(stack.alerts().length).toBe(1);
});

test("items that DynamoDB leaves unprocessed are written in the end", async () => {
  const stack = await stackWith(manyLeaks(30));
  let refusals = 6;
  stack.aws.intercept = (call, proceed) =>
    call.action === "BatchWriteItem" && refusals-- > 0
      ? json(200, { UnprocessedItems: call.params.RequestItems })
      : proceed();
  await stack.audit();
  expect(await stack.records()).toHaveLength(30);
});

test("nearly out of time, a read that hangs becomes a gap and resolves nothing; with none left, the message comes again", async () => {
  const stack = await stackWith(manyLeaks(1));
  await stack.audit();
  stack.cluster.intercept = (call, proceed) => (call.collection === "/persistentvolumeclaims" ? "hang" : proceed());
  stack.skip(1000);

  stack.aws.queue.push(request());
  expect(await stack.sandbox.drainQueue(1000)).toHaveLength(1);
  stack.aws.queue.push(request());
  expect(await stack.sandbox.drainQueue(4000)).toEqual([]);
  expect(stack.alerts()).toMatchObject([
    {
      news: { new: 0, resolved: 0 },
      gaps: { opened: expect.arrayContaining([expect.stringContaining("time ran out")]) },
    },
  ]);
});

test("an EKS token that is refused is signed afresh", async () => {
  const stack = await stackWith(manyLeaks(1));
  let expired;
  stack.cluster.intercept = (call, proceed) => {
    if (!expired && call.collection) {
      expired = call.headers.authorization;
      stack.skip(MINUTE);
    }
    return call.headers.authorization === expired ? failure(401, "Unauthorized") : proceed();
  };
  expect(await stack.audit()).toMatchObject([{ totals: { leak: { count: 1 } }, gaps: { standing: [] } }]);
  expect(expired).toMatch(/^Bearer k8s-aws-v1\./);
});

test("one account's failure stops no other, and roles are assumed with their external id", async () => {
  const members = ["444455556666", "777788889999"].map((id) => ({
    id,
    regions: ["eu-west-1"],
    externalId: `for-${id}`,
  }));
  const stack = await stackWith(manyLeaks(1), { accounts: [home, ...members] });
  const far = new Scene("far", undefined, inAws("eu-west-1a"));
  far.orphan("shop/a");
  await stack.sandbox.show(far, "444455556666:eu-west-1");
  const denied = new AwsError("AccessDenied", "not authorized to perform: sts:AssumeRole", 403);
  stack.aws.intercept = (call, proceed) =>
    call.action === "AssumeRole" && call.params.ExternalId !== "for-444455556666"
      ? awsFailure("sts", denied)
      : proceed();

  expect((await stack.audit()).map(({ totals, gaps }) => [totals.leak.monthlyCost, gaps.standing[0]])).toEqual([
    [8, undefined],
    [8.8, undefined],
    [0, expect.stringContaining("check its trust policy and external id")],
  ]);
});

test("a cluster is reached by a kubeconfig in a secret, or at another endpoint", async () => {
  const stack = await stackWith(manyLeaks(1));
  const kops = new Scene("kops");
  kops.bound("shop/b");
  const { url } = await stack.sandbox.show(kops);
  stack.aws.eks = [{ scope: SCOPE, name: "prod", endpoint: "http://127.0.0.1:0" }];
  stack.aws.secrets.set("kops", kubeconfigFor({ any: { url } }));
  await stack.sandbox.configure({
    accounts: [
      {
        ...home,
        clusters: [
          { name: "prod", endpoint: stack.cluster.url },
          { name: "kops", kubeconfig: "secretsmanager:kops" },
        ],
      },
    ],
  });

  expect(await stack.audit()).toMatchObject([{ totals: { leak: { count: 2 } }, gaps: { standing: [] } }]);
});

test("a kubeconfig that cannot be parsed is a gap that does not quote it", async () => {
  const stack = await stackWith((s) => s.orphan("shop/a"), {
    accounts: [{ ...home, clusters: [{ name: "kops", kubeconfig: "ssm:/kops" }] }],
  });
  stack.aws.secrets.set("/kops", "token: hunter2\n  broken: [");
  const alerts = await stack.audit();

  expect(alerts).toMatchObject([
    {
      totals: { leak: { count: 0 } },
      gaps: { standing: [expect.stringContaining("ssm:/kops is not a valid kubeconfig")] },
    },
  ]);
  expect(JSON.stringify(alerts)).not.toContain("hunter2");
});

test.each([
  ["an EKS cluster is left out", { discover: false, clusters: [{ name: "prod" }] }, false],
  ["discovery fails, even with allClusters", { allClusters: true }, true],
  ["a listed cluster does not exist", { clusters: [{ name: "typo" }] }, false],
])("nothing is an orphan while %s", async (_, account, eksFails) => {
  const stack = await stackWith((s) => s.orphan("shop/a"), { accounts: [{ ...home, ...account }] });
  await stack.sandbox.show(new Scene("staging"));
  stack.aws.intercept = (call, proceed) =>
    eksFails && call.service === "eks"
      ? awsFailure("eks", new AwsError("AccessDeniedException", "no", 403))
      : proceed();

  expect(await stack.audit()).toMatchObject([{ totals: { leak: { count: 0 }, unknown: { count: 1 } } }]);
});

test("a member account is audited in an opt-in region that the stack's own account has not opted in to", async () => {
  const member = { id: "444455556666", regions: ["af-south-1"], externalId: "an-external-id-for-this-test" };
  const stack = await stackWith(() => {}, { accounts: [home, member] });
  const far = new Scene("far", undefined, inAws("af-south-1a"));
  far.orphan("shop/a");
  await stack.sandbox.show(far, "444455556666:af-south-1");

  expect((await stack.audit()).at(-1)).toMatchObject({ totals: { leak: { count: 1 } }, gaps: { standing: [] } });
});
