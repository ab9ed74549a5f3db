import { expect, test } from "vitest";
import { settingsOf } from "../../infra/template.ts";
import { loadStackConfig } from "../../shared/config/load.ts";
import { minAgeOf } from "../../shared/config/options.ts";
import { scopesOf } from "../../shared/config/scopes.ts";
import { workspace } from "../support/run.ts";

const account = { id: "111122223333", regions: ["us-east-1"] };
const load = (config) => loadStackConfig(workspace().write("config", { accounts: [account], ...config }));

test("the minimal example only reports, with the documented defaults", async () => {
  const { actions, audit } = await loadStackConfig("examples/minimal.yaml");
  expect({ ...actions, minAge: minAgeOf({ audit }) }).toMatchObject({
    enabled: false,
    gracePeriod: 7 * 86_400_000,
    hold: 600_000,
    dailyDeletes: 500,
    minAge: 3_600_000,
  });
});

test("the multi-account example has a scope for each account and region, project and subscription", async () => {
  expect(scopesOf(await loadStackConfig("examples/multi-account.yaml")).map(({ id }) => id)).toEqual([
    "111122223333:eu-west-1",
    "111122223333:us-east-1",
    "444455556666:eu-west-1",
    "777788889999:eu-west-1",
    "google:shop-prod",
    "azure:00000000-0000-0000-0000-000000000001",
  ]);
});

test.each([
  [
    "accounts[0].clusters[0].endpiont: there is no such key",
    { accounts: [{ ...account, clusters: [{ name: "a", endpiont: "x" }] }] },
  ],
  ["accounts[0].id: expected 12 digits in quotes", { accounts: [{ ...account, id: 111_122_223_333 }] }],
  ["accounts: expected at least one", { accounts: [] }],
  ["needs an externalId", { accounts: [account, { ...account, id: "444455556666" }] }],
  [
    "accounts[0].clusters[0].region: expected one of",
    { accounts: [{ ...account, regions: ["us-east-1", "eu-west-1"], clusters: [{ name: "a" }] }] },
  ],
  ["actions.hold: expected a duration", { actions: { hold: 10 } }],
  ["access: actions are enabled, so choose who may approve", { actions: { enabled: true } }],
  ["schedule: expected rate", { schedule: "0 6 * * *" }],
  ["schedule: expected ? as either", { schedule: "cron(0 6 * * * *)" }],
  ["schedule: expected ? as either", { schedule: "cron(0 6 ? * ? *)" }],
  ["schedule: expected the hour to be from 0 to 23", { schedule: "cron(0 24 * * ? *)" }],
  ["schedule: expected the day of the week to be from 1 to 7", { schedule: "cron(0 6 ? * 0 *)" }],
  ["schedule: expected rate(1 hour)", { schedule: "rate(1 hours)" }],
  ["schedule: expected rate(1 day)", { schedule: "rate(0 days)" }],
  ["cn-north-1 is not in aws", { accounts: [{ ...account, regions: ["us-east-1", "cn-north-1"] }] }],
  ["us-east-1 is not in aws-us-gov", { stack: { region: "us-gov-west-1" } }],
  ["is not in aws", { alerts: { sns: "arn:aws-cn:sns:cn-north-1:111122223333:a" } }],
  ["stack.kmsKey: expected an ARN in us-east-1", { stack: { kmsKey: "arn:aws:kms:eu-west-1:111122223333:key/a" } }],
  ["stack.kmsKey: expected the ARN of a KMS key", { stack: { kmsKey: "alias/mine" } }],
  ["stack.tags.aws:team: expected letters", { stack: { tags: { "aws:team": "a" } } }],
  ["allowedNetworks[0]: expected a network", { stack: { api: { allowedNetworks: ["10.0.0.1"] } } }],
  ["a relay or a proxy", { accounts: [{ ...account, clusters: [{ name: "a", relay: "a", proxy: "http://p" }] }] }],
  [
    "outsideAws: this setting needs a kubeconfig",
    { accounts: [{ ...account, clusters: [{ name: "a", outsideAws: true }] }] },
  ],
  [
    "routes[0].approvers: a list of approvers needs access.mode oidc",
    { alerts: { routes: [{ name: "a", match: { clusters: ["a"] }, slack: "ssm:/a", approvers: { groups: ["a"] } }] } },
  ],
  [
    "access.issuer: expected an https:// URL",
    { access: { mode: "oidc", issuer: "http://login.example.com", clientId: "a", clientSecret: "ssm:/a" } },
  ],
])("says %s", async (message, config) => {
  await expect(load(config)).rejects.toThrow(message);
});

test.each([
  "rate(1 minute)",
  "rate(12 hours)",
  "cron(0/15 8-17 ? * MON-FRI *)",
  "cron(*/5 20-2 1,15 jan,JUL ? 2027-2030)",
  "cron(0 6 L * ? *)",
  "cron(0 6 3W * ? *)",
  "cron(0 6 ? * 6L *)",
  "cron(0 6 ? * TUE#2 *)",
])("takes the schedule %s", async (schedule) => {
  expect((await load({ schedule })).schedule).toBe(schedule);
});

test("a config whose role would be too long for IAM is refused before it is packaged", async () => {
  const withRoutes = async (length) => {
    const routes = Array.from({ length }, (_, at) => ({
      name: `r${at}`,
      match: { clusters: ["a"] },
      slack: `ssm:/slack/team-${at}`,
    }));
    return settingsOf(await load({ alerts: { routes } }));
  };

  await expect(withRoutes(100)).resolves.toHaveProperty("resources");
  await expect(withRoutes(150)).rejects.toThrow(/role of audit would need a policy of 1\d,\d+ characters/);
});

test("refuses a secret in the file, without repeating it", async () => {
  const { message } = await load({ alerts: { slack: "https://hooks.example.com/T0/hunter2" } }).catch((error) => error);

  expect(message).toContain("alerts.slack: expected ssm:/path");
  expect(message).not.toContain("hunter2");
});
