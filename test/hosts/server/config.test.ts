import { join } from "node:path";
import { expect, test } from "vitest";
import { serveConfigOf } from "../../../cli/serve-config.ts";
import { loadStackConfig } from "../../../shared/config/load.ts";
import { localSecrets } from "../../../shared/config/secrets.ts";
import { timesOf } from "../../../shared/config/times.ts";
import { workspace } from "../../support/run.ts";

const clusters = [{ name: "prod" }];
const account = { id: "111122223333", regions: ["us-east-1"] };
const prepareForServe = (config, flags = {}) =>
  serveConfigOf({ cloud: true, config: workspace().write("c.json", config), ...flags });

test.each([
  [{ clusters, stack: { memoryMiB: 2048 } }, "stack.memoryMiB: only the Lambda stack"],
  [{ clusters, alerts: { emails: ["a@example.com"] } }, "alerts.emails: only the Lambda stack"],
  [
    { clusters, alerts: { routes: [{ name: "a", match: { clusters: ["a"] }, slack: "ssm:/a" }] } },
    "alerts.routes[0].slack: only the Lambda stack can read",
  ],
  [
    { accounts: [{ ...account, externalId: "an-id", clusters: [{ name: "a", relay: "r" }] }] },
    /externalId: only.*clusters\[0\]\.relay: only/,
  ],
  [{ clusters, schedule: "cron(0 6 L-2 * ? *)" }, "schedule: pv-auditor serve does not support"],
  [
    { clusters, accounts: [account] },
    "list each cluster under the AWS account, Google project or Azure subscription that its disks are in",
  ],
  [
    { accounts: [account], disks: { read: false } },
    "disks: the disks section applies only to a top-level clusters list, not to cloud accounts",
  ],
  [{ clusters: [{ name: "a", inCluster: true, context: "b" }] }, "with inCluster, expected no context"],
  [{ clusters, serve: { url: "https://example.com/storage" } }, "serve.url: expected an https:// address with no path"],
])("serve refuses %j", (config, why) => expect(prepareForServe(config)).rejects.toThrow(why));

test.each([
  [{ clusters }, "clusters: only pv-auditor serve"],
  [{ accounts: [account], serve: { url: "https://example.com" } }, "serve: only pv-auditor serve"],
  [{ accounts: [account], alerts: { slack: "env:SLACK" } }, "alerts.slack: only pv-auditor serve can read"],
  [{ stack: { region: "us-east-1" }, projects: [{ id: "shop-prod" }] }, "projects[0].identityProvider: expected"],
])("the stack refuses %j", (config, why) =>
  expect(loadStackConfig(workspace().write("c.json", config))).rejects.toThrow(why),
);

test("a flag wins over the file, unless the file says what to audit", async () => {
  const config = { clusters, disks: { regions: ["eu-west-1"], projects: ["shop-prod"] }, audit: { minAge: "2h" } };

  expect(await prepareForServe(config, { region: ["us-east-1"], minAge: 0 })).toMatchObject({
    disks: { regions: ["us-east-1"], projects: ["shop-prod"] },
    audit: { minAge: 0 },
  });
  await expect(prepareForServe(config, { context: ["other"] })).rejects.toThrow("leave out --context");
  await expect(prepareForServe({ accounts: [account] }, { cloud: false })).rejects.toThrow("leave out --no-cloud");
});

test("a secret's file is found beside the config, however it was saved, and a label is never taken for a secret", async () => {
  const { write, folder } = workspace();
  const routes = [{ name: "a", match: { labels: { slack: "ssm:/x", relay: "file:y" } }, slack: "file:slack" }];
  const { alerts } = await serveConfigOf({ cloud: true, config: write("c.json", { clusters, alerts: { routes } }) });
  expect(alerts.routes).toMatchObject([{ ...routes[0], slack: `file:${join(folder, "slack")}` }]);

  for (const saved of ["hook\n", "\ufeffhook\r\n", Buffer.from("\ufeffhook\r\n", "utf16le")]) {
    write("slack", saved);
    expect(await localSecrets.read(alerts.routes[0].slack)).toBe("hook");
  }
  await expect(localSecrets.read(`file:${write("slack", "\n")}`)).rejects.toThrow("it holds no text");
});

test.each([
  ["rate(6 hours)", "2026-12-26T16:00"],
  ["cron(0 6 * * ? *)", "2026-12-27T06:00"],
  ["cron(5/15 * * * ? *)", "2026-12-26T10:05"],
  ["cron(0 8 ? * 2 *)", "2026-12-28T08:00"],
  ["cron(0 8 ? * 6L *)", "2027-01-29T08:00"],
])("after ten on Saturday 26 December, %s next fires at %s", (schedule, time) =>
  expect(timesOf(schedule)(Date.parse("2026-12-26T10:00Z"))).toBe(Date.parse(`${time}Z`)),
);
