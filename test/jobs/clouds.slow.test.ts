import { readFileSync } from "node:fs";
import { DynamoDB } from "@aws-sdk/client-dynamodb";
import { describe, expect, test } from "vitest";
import { CLIENTS } from "../../sandbox/stand-ins/azure.ts";
import { Refusal } from "../../sandbox/stand-ins/rest.ts";
import { DAY, MINUTE } from "../../shared/util/time.ts";
import { verdicts } from "../support/judge.ts";
import { ACTIONS_ON, actionsOn, stackIn } from "../support/stack.ts";

const findingsIn = async (stack) => (await stack.records()).map(({ finding }) => finding);
const titles = (alerts) => alerts.map(({ title }) => title);

const detach = (disk, at) =>
  disk.properties
    ? Object.assign(disk.properties, { LastOwnershipUpdateTime: new Date(at).toISOString() })
    : Object.assign(disk, { lastDetachTimestamp: new Date(at).toISOString() });

describe.each(["Google", "Azure"])("%s", (name) => {
  test("a discovered cluster's leak is alerted, approved, deleted, restored, and its snapshot expires", async () => {
    const stack = await stackIn(name, (s) => s.bound("shop/a"), ACTIONS_ON);
    const [{ findings, gaps }] = await stack.audit();
    expect(findings).toMatchObject([{ provider: name.toLowerCase(), disk: stack.made.id, verdict: "leak" }]);
    expect(gaps.opened).toMatchObject([]);

    const page = await stack.approve(findings[0].links.review);
    expect(titles(await stack.act())).toEqual(["Deleted shop/a in prod"]);
    expect(stack.cloud.disks.has(stack.made.id)).toBe(false);
    expect((await stack.records()).map(({ resolvedAt }) => resolvedAt > 0)).toEqual([true]);
    await (await page.reload()).submit("Approve: restore");
    expect(titles(await stack.act())).toEqual(["Restored shop/a in prod"]);
    expect(stack.cluster.state.claim("shop/a").status.phase).toBe("Bound");

    for (const days of [28, 4]) {
      expect(stack.cloud.snapshots.size).toBe(1);
      stack.skip(days * DAY);
      await stack.act();
    }
    expect(stack.cloud.snapshots.size).toBe(0);
  });

  test("the grace period runs from the last detach, and a disk detached just now is not reported", async () => {
    const stack = await stackIn(name, (s) => ["old", "recent", "now"].map((it) => s.orphan(`shop/${it}`)), {
      ...actionsOn({ gracePeriod: "7d" }),
      audit: { quietPeriod: "1d" },
    });
    const [old, recent] = stack.made.map(({ VolumeId }) => VolumeId);
    for (const [at, ago] of [30 * DAY, 2 * DAY, MINUTE].entries())
      detach(stack.cloud.disks.get(stack.made[at].VolumeId), Date.now() - ago);
    const [{ findings }] = await stack.audit();
    const daysLeft = ({ deleteOpensAt }) =>
      Math.max(0, Math.round((Date.parse(deleteOpensAt ?? 0) - Date.now()) / DAY));

    expect(Object.fromEntries(findings.map((it) => [it.disk, daysLeft(it)]))).toEqual({ [old]: 0, [recent]: 5 });
  });

  test("a cluster that is listed but does not answer makes every orphan unknown", async () => {
    const stack = await stackIn(name, (s) => s.orphan("shop/a"));
    stack.cloud.addCluster("private", new URL(stack.sandbox.tlsFronts.get("prod").url).host, "");
    await stack.audit();

    expect(verdicts(await findingsIn(stack))).toEqual(["unknown orphaned-disk"]);
  });

  test("a failed list resolves nothing, and reports no disk as missing", async () => {
    const stack = await stackIn(name, (s) => s.orphan("shop/a"));
    await stack.audit();
    stack.cloud.intercept = (call, proceed) =>
      call.path.endsWith("/disks") ? stack.cloud.failure(new Refusal(429, "TooManyRequests")) : proceed();
    const [{ gaps }] = await stack.audit();

    expect(JSON.stringify(gaps)).toContain("API is throttling requests");
    expect((await stack.records()).map(({ finding, resolvedAt }) => [finding.rule, resolvedAt])).toEqual([
      ["orphaned-disk", undefined],
    ]);
  });

  test("doctor passes through federation, and names each permission that is missing", async () => {
    const stack = await stackIn(name, () => {}, ACTIONS_ON);
    const doctor = () => stack.shell().cli(["doctor", "--deployed", "--config", stack.sandbox.configFile]);
    expect(await doctor()).toMatchObject({ status: 0, stdout: expect.stringContaining("Every check passed") });

    stack.cloud.denied = ["compute.disks.delete", "Microsoft.Compute/disks/delete"];
    expect(await doctor()).toMatchObject({ status: 1, stdout: expect.stringMatching(/allow\s+\S*disks.delete/) });
    expect(stack.changes()).toEqual([]);
  });

  test("a snooze and a history from 0.1.0 survive, before and after the cluster moves to its own scope", async () => {
    // That release could audit such a cluster only as one more of an AWS account's.
    const stored = JSON.parse(readFileSync("test/stored/other-clouds/0.1.0.json", "utf8"))[name];
    const stack = await stackIn(name, (s) =>
      Object.assign(s, {
        objects: stored.objects,
        disks: stored.disks.map((disk) => ({ ...disk, CreateTime: new Date(disk.CreateTime) })),
      }),
    );
    stack.skip(stored.savedAt + MINUTE - Date.now());
    for (const Item of stored.table) await new DynamoDB({}).putItem({ TableName: "pv-auditor", Item });
    stack.aws.secrets.set("/prod", stack.kubeconfig());
    const account = { id: "123456789012", regions: ["us-east-1"] };

    for (const [scope, config] of [
      ["123456789012:us-east-1", { accounts: [{ ...account, clusters: [{ name: "prod", kubeconfig: "ssm:/prod" }] }] }],
      [stack.scope, { ...stack.config, accounts: [account] }],
    ]) {
      await stack.sandbox.configure(config);
      const told = (await stack.audit()).flatMap(({ findings = [] }) =>
        findings.map(({ claim, news }) => `${news} ${claim}`),
      );
      const records = await stack.store.findings.inScope(scope);
      const snoozed = await stack.store.findings.silencesInScope(scope);

      expect(told.filter((line) => /snoozed|resolved/.test(line))).toEqual([]);
      expect(
        records
          .map(({ finding, key, firstSeenAt, resolvedAt }) => [
            finding.claim,
            snoozed.has(key),
            firstSeenAt <= stored.savedAt,
            resolvedAt,
          ])
          .sort(),
      ).toEqual([
        ["shop/loud", false, true, undefined],
        ["shop/snoozed", true, true, undefined],
      ]);
    }
  });
});

test.each([
  [
    "Google",
    "a zone that cannot be reached",
    (cloud) => cloud.unreachable.push("zones/us-central1-b"),
    "zones/us-central1-b could not be reached",
  ],
  [
    "Google",
    "a zone that GKE's list misses",
    (cloud) => cloud.missingZones.push("us-east1-b"),
    "us-east1-b could not be reached",
  ],
  [
    "Google",
    "a denied list of clusters",
    (cloud) => cloud.denied.push("container.clusters.list"),
    "allow container.clusters.list",
  ],
  [
    "Google",
    "an API that is not enabled",
    (cloud) => {
      const refusal = new Refusal(
        403,
        "accessNotConfigured",
        "Kubernetes Engine API has not been used in project 421337",
      );
      cloud.intercept = ({ path }, proceed) => (path.endsWith("clusters") ? cloud.failure(refusal) : proceed());
    },
    "has not been used in project",
  ],
  [
    "Azure",
    "a stopped cluster",
    (cloud) => {
      cloud.addCluster("asleep", "", "");
      cloud.clusters[1].properties.powerState.code = "Stopped";
    },
    "the AKS cluster is stopped",
  ],
  [
    "Azure",
    "a list that hides clusters",
    (cloud) => cloud.denied.push("Microsoft.ContainerService/managedClusters/read"),
    "managedClusters/read",
  ],
  [
    "Azure",
    "locks that cannot be read",
    (cloud) => cloud.denied.push("Microsoft.Authorization/locks/read"),
    "locks/read",
  ],
])("in %s, %s is unread and never empty", async (name, _, arrange, words) => {
  const stack = await stackIn(name, (s) => s.orphan("shop/a"));
  arrange(stack.cloud);
  const [{ gaps }] = await stack.audit();

  expect(JSON.stringify(gaps)).toContain(words);
  expect(verdicts(await findingsIn(stack)).filter((it) => it !== "unknown orphaned-disk")).toEqual([]);
});

test.each([
  [
    "Google",
    (config) => ({
      projects: [{ ...config.projects[0], identityProvider: `${config.projects[0].identityProvider}2` }],
    }),
    "check identityProvider",
  ],
  [
    "Azure",
    (config) => ({ subscriptions: [{ ...config.subscriptions[0], clientId: config.subscriptions[0].id }] }),
    "AADSTS700016",
  ],
])("a role that %s does not trust is a gap, told once", async (name, change, words) => {
  const stack = await stackIn(name, (s) => s.orphan("shop/a"));
  await stack.sandbox.configure({ ...stack.config, ...change(stack.config) });

  expect(JSON.stringify(await stack.audit())).toContain(words);
  expect(await stack.audit()).toEqual([]);
});

test("in Azure the reader's identity audits, the actor's writes, and a cluster gets a token of its own", async () => {
  const stack = await stackIn("Azure", (s) => s.orphan("shop/a"), ACTIONS_ON);
  const [{ findings }] = await stack.audit();
  const tokensIn = (calls) => [...new Set(calls.flatMap(({ headers }) => headers.authorization ?? []))];
  expect(tokensIn(stack.cloud.calls)).toEqual([expect.stringContaining(`${CLIENTS.reader}-http`)]);
  expect(tokensIn(stack.cluster.calls)).toEqual([expect.stringContaining(`${CLIENTS.reader}-6dae42f8`)]);

  await stack.approve(findings[0].links.review);
  await stack.act();
  expect(tokensIn(stack.changes())).toEqual([expect.stringContaining(CLIENTS.actor)]);
});
