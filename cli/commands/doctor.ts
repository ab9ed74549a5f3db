import { hostOf } from "../../shared/config/hosts.ts";
import { loadStackConfig, readConfig } from "../../shared/config/load.ts";
import type { Config } from "../../shared/config/schema.ts";
import { scopesOf } from "../../shared/config/scopes.ts";
import { localSecrets } from "../../shared/config/secrets.ts";
import { alertTopicName, stackRegion } from "../../shared/config/stack.ts";
import { stackAccess } from "../../shared/hosts/lambda/credentials.ts";
import { openStack, topicsOf } from "../../shared/hosts/lambda/deployment.ts";
import { serverAccess } from "../../shared/hosts/server/credentials.ts";
import { databaseInMemory } from "../../shared/hosts/server/database.ts";
import { SqliteTable } from "../../shared/hosts/server/table.ts";
import type { ChannelAccess, ScopeAccess } from "../../shared/jobs/deployment.ts";
import { type CheckUp, checkUp, type DoctorEvent } from "../../shared/jobs/doctor.ts";
import { invokerIn } from "../../shared/providers/aws/lambda.ts";
import { partitionOf } from "../../shared/providers/aws/partitions.ts";
import { callerIdentity } from "../../shared/providers/aws/sts.ts";
import { wrapIndented } from "../../shared/report/terminal.ts";
import { storeIn } from "../../shared/store/store.ts";
import { InputError, messageOf } from "../../shared/util/errors.ts";
import { plural } from "../../shared/util/text.ts";
import { checkSignIn } from "../../shared/web/auth/oidc.ts";
import { checkLines } from "../checks.ts";
import { EXIT, print, screenOf } from "../output.ts";
import { serveConfigOf } from "../serve-config.ts";

interface DoctorFlags {
  config: string;
  deployed?: boolean;
  send?: boolean;
}

export async function doctorCommand({ config: file, deployed, send = false }: DoctorFlags): Promise<void> {
  const isForServe = !deployed && hostOf(await readConfig(file)) === "serve";
  const config = await (isForServe ? serveConfigOf({ config: file, cloud: true }) : loadStackConfig(file));
  const test = async (): Promise<CheckUp[]> =>
    deployed
      ? checkFromInside(config, send)
      : checkFromHere(isForServe ? asServe(config) : await asStack(config), send);
  const results = await test().catch((error) => {
    throw new InputError(`${file} is valid, but nothing more could be tested: ${messageOf(error)}.`);
  });

  const screen = screenOf(process.stdout);
  const lines = wrapIndented(
    screen,
    "",
    `${file} is valid: ${plural(scopesOf(config).length, "scope")}, actions ${config.actions.enabled ? "on" : "off"}.`,
  );
  for (const { identity, role, checks } of results) {
    lines.push(
      "",
      ...wrapIndented(
        screen,
        "",
        `Tested as ${identity}, with the permissions that ${role === "reader" ? "audits" : "actions"} need`,
        "bold",
      ),
    );
    lines.push(...checks.flatMap((check) => checkLines(screen, check)));
  }
  const failed = results.flatMap(({ checks }) => checks).filter(({ ok }) => !ok).length;
  lines.push("", failed > 0 ? `${plural(failed, "check")} failed.` : "Every check passed.");
  if (!deployed && !isForServe)
    lines.push(
      "These checks used your own credentials and network. Add --deployed to run them from pv-auditor's Lambda functions.",
    );
  await print(`${lines.join("\n")}\n`);
  if (failed > 0) process.exitCode = EXIT.matchedOrStopped;
}

type Access = ChannelAccess & ScopeAccess;

function asServe(config: Config): Access {
  const store = storeIn(new SqliteTable(databaseInMemory(), ":memory:"), Date.now);
  return { config, secrets: localSecrets, ...serverAccess({ config, store }) };
}

async function asStack(config: Config): Promise<Access> {
  const region = stackRegion(config);
  const { account } = await callerIdentity(region);
  const topicArn = `arn:${partitionOf(region)}:sns:${region}:${account}:${alertTopicName(config)}`;
  const stack = openStack(config);
  return { ...stack, ...topicsOf(config, topicArn), ...stackAccess(stack) };
}

async function checkFromHere(deployment: Access, send: boolean): Promise<CheckUp[]> {
  const reader = await checkUp(deployment, "reader", send);
  reader.checks.push(...(await checkSignIn(deployment)));
  return deployment.config.actions.enabled ? [reader, await checkUp(deployment, "actor", false)] : [reader];
}

function checkFromInside(config: Config, send: boolean): Promise<CheckUp[]> {
  const invoke = invokerIn(stackRegion(config), { timeoutMs: 300_000 });
  const ask = (name: string): Promise<CheckUp> =>
    invoke(`${config.stack.name}-${name}`, { doctor: { send } } satisfies DoctorEvent);
  return Promise.all((config.actions.enabled ? ["audit", "act"] : ["audit"]).map(ask));
}
