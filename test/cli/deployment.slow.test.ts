import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { kubeconfigFor } from "../../sandbox/environment.ts";
import { awsFailure, HOME_ACCOUNT } from "../../sandbox/stand-ins/aws.ts";
import { AwsError } from "../../sandbox/stand-ins/query.ts";
import { CLI, run } from "../support/run.ts";
import { ACTIONS_ON, stackWith } from "../support/stack.ts";

test("doctor names the identity and, for each failure, the fix; it changes and posts nothing unless asked", async () => {
  const stack = await stackWith((s) => s.orphan("shop/a"), ACTIONS_ON);
  const doctor = (...flags) => stack.shell().cli(["doctor", "--config", stack.sandbox.configFile, ...flags]);
  expect(await doctor()).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/Tested as arn:aws:iam::\d+:user\/sandbox.*Every check passed/s),
  });
  expect(stack.changes()).toEqual([]);
  expect(stack.slack.received).toEqual([]);
  expect(stack.aws.published).toEqual([]);
  await doctor("--send");
  expect(stack.slack.received.length).toBe(1);
  expect(stack.aws.published.length).toBe(1);

  stack.cluster.denied = ["delete persistentvolumes"];
  stack.slack.intercept = () => ({ status: 404, body: "no_service" });
  stack.aws.intercept = (call, proceed) =>
    call.action === "DescribeSnapshots"
      ? awsFailure("ec2", new AwsError("UnauthorizedOperation", "no", 403))
      : proceed();
  const { status, stdout } = await doctor();
  expect(status).toBe(1);
  for (const fix of [
    "allow ec2:DescribeSnapshots",
    "may not delete persistentvolumes; apply infra/kubernetes/actor.yaml",
    "Slack answered 404; put a working webhook",
  ])
    expect(stdout.replace(/\s+/g, " ")).toContain(fix);
  expect(stdout).not.toContain(stack.slack.url);
});

test("link prints a dashboard link that expires", async () => {
  const stack = await stackWith(() => {});
  const { stdout } = await stack
    .shell()
    .cli(["link", "--config", stack.sandbox.configFile, "--viewer", "--expires", "1h"]);
  const browser = stack.browser();
  expect((await browser.open(stdout.trim())).text).toContain("Viewer: the holder of a link made by arn:aws:iam");

  stack.skip(3_700_000);
  expect((await browser.open("/")).status).toBe(401);
  expect((await browser.open(stdout.trim())).status).toBe(410);
});

test("the uninstall gate fails on a new leak, and not on one that was there before", async () => {
  const stack = await stackWith((s) => [
    s.orphan("old/leak"),
    s.bound("shop/data"),
    s.workload("Deployment", "shop/app", ["data"]),
  ]);
  const { folder, write } = stack.shell();
  await run("chmod", ["+x", write("pv-auditor", `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n`)]);
  const env = {
    PATH: `${folder}:${process.env.PATH}`,
    HOME: folder,
    KUBECONFIG: `${stack.sandbox.folder}/kubeconfig`,
    SETTLE_SECONDS: "0",
  };
  const gate = (script) => run("examples/uninstall-gate.sh", [process.execPath, "-e", script], { env });
  const uninstall = `fetch("${stack.cluster.url}/apis/apps/v1/namespaces/shop/deployments/app", { method: "DELETE", body: "{}", headers: { authorization: "test" } })`;

  expect(await gate("")).toMatchObject({ status: 0 });
  expect(await gate(uninstall)).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/behind:\n\w+ abandoned-claim shop\/data \S+ \S+\n$/),
  });
});

test("a kubeconfig from a secret never runs a program, in doctor or in an audit", async () => {
  const clusters = [{ name: "kops", kubeconfig: "ssm:/kops" }];
  const stack = await stackWith(() => {}, { accounts: [{ id: HOME_ACCOUNT, regions: ["us-east-1"], clusters }] });
  const { cli, folder } = stack.shell();
  const trace = join(folder, "it-ran");
  const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "touch", args: [trace] };

  for (const user of [
    { exec },
    { "auth-provider": { name: "any", config: { exec } } },
    { "auth-provider": { name: "gcp", config: { "cmd-path": "touch", "cmd-args": trace } } },
  ]) {
    const kubeconfig = JSON.parse(kubeconfigFor({ kops: stack.cluster }));
    kubeconfig.users[0].user = user;
    stack.aws.secrets.set("/kops", JSON.stringify(kubeconfig));
    const { stdout } = await cli(["doctor", "--config", stack.sandbox.configFile]);
    expect(stdout.replace(/\s+/g, " ")).toMatch(/FAIL .*kops: the kubeconfig in ssm:\/kops would run a program/);
  }
  expect((await stack.audit())[0].gaps.standing).toEqual([expect.stringContaining("would run a program")]);
  expect(existsSync(trace)).toBe(false);
});

const KEY = `arn:aws:kms:us-east-1:${HOME_ACCOUNT}:key/mine`;
const MAIL = { slack: "ssm:/pv-auditor/slack", emails: ["team@example.com"] };

test.each([
  [
    "nobody has confirmed",
    MAIL,
    { SubscriptionsPending: "1" },
    /FAIL .*SNS: .* no confirmed subscriber.*follow the link/,
  ],
  ["it is the only channel and has no subscriber", {}, {}, /FAIL .*SNS: .* no confirmed subscriber.*subscribe/],
  [
    "its key refuses us",
    MAIL,
    { SubscriptionsConfirmed: "1", KmsMasterKeyId: "mine" },
    /FAIL .*SNS: the topic's encryption key arn:\S+key\/mine could not be used/,
  ],
  [
    "its key admits us",
    MAIL,
    { SubscriptionsConfirmed: "1", KmsMasterKeyId: "alias/other" },
    /ok .*SNS: .*1 confirmed subscriber/,
  ],
  ["it is spare, beside Slack", { slack: MAIL.slack }, {}, /ok .*SNS: .*no subscriber, so it is unused/],
])("doctor tells of a topic where %s", async (_, alerts, attributes, line) => {
  const stack = await stackWith(() => {}, { alerts });
  stack.aws.topics.set(stack.sandbox.addresses.topicArn, attributes);
  stack.ec2.refusingKeys.add(KEY);
  const { status, stdout } = await stack.shell().cli(["doctor", "--config", stack.sandbox.configFile]);

  expect(stdout.replace(/\n {8}/g, " ")).toMatch(line);
  expect(status).toEqual(line.source.startsWith("ok") ? 0 : 1);
});
