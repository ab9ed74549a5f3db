import { plural } from "../../shared/audit/words.ts";
import { hostOf } from "../../shared/config/hosts.ts";
import { loadStackConfig, readConfig } from "../../shared/config/load.ts";
import type { Config } from "../../shared/config/schema.ts";
import { alertTopicName, partitionOf, scopesOf, stackRegion } from "../../shared/config/scopes.ts";
import type { Deployment } from "../../shared/deployment.ts";
import { InputError, messageOf } from "../../shared/errors.ts";
import { deploymentOf } from "../../shared/hosts/lambda/deployment.ts";
import { databaseInMemory } from "../../shared/hosts/serve/database.ts";
import { localDeployment } from "../../shared/hosts/serve/deployment.ts";
import { type CheckUp, checkSignIn, checkUp, type DoctorEvent } from "../../shared/jobs/doctor.ts";
import { invokerIn } from "../../shared/providers/aws/lambda.ts";
import { callerIdentity } from "../../shared/providers/aws/sts.ts";
import { hanging } from "../../shared/report/terminal.ts";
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
    deployed ? fromInside(config, send) : fromHere(isForServe ? asServe(config) : await asStack(config), send);
  const results = await test().catch((error) => {
    throw new InputError(`${file} is valid, but nothing more could be tested: ${messageOf(error)}.`);
  });

  const screen = screenOf(process.stdout);
  const lines = hanging(
    screen,
    "",
    `${file} is valid: ${plural(scopesOf(config).length, "scope")}, actions ${config.actions.enabled ? "on" : "off"}.`,
  );
  for (const { identity, duty, checks } of results) {
    lines.push("", ...hanging(screen, "", `Tested as ${identity}, for the ${duty}'s work`, "bold"));
    lines.push(...checks.flatMap((check) => checkLines(screen, check)));
  }
  const failed = results.flatMap(({ checks }) => checks).filter(({ ok }) => !ok).length;
  lines.push("", failed > 0 ? `${plural(failed, "check")} failed.` : "Every check passed.");
  if (!deployed && !isForServe)
    lines.push("That was your identity and network. Add --deployed to test the stack's own.");
  await print(`${lines.join("\n")}\n`);
  if (failed > 0) process.exitCode = EXIT.matchedOrStopped;
}

const asServe = (config: Config): Deployment =>
  localDeployment({ config, log: console }, { database: databaseInMemory(), file: "" }, config.serve.url ?? "");

async function asStack(config: Config): Promise<Deployment> {
  const region = stackRegion(config);
  const { account } = await callerIdentity(region);
  const topicArn = `arn:${partitionOf(region)}:sns:${region}:${account}:${alertTopicName(config)}`;
  return deploymentOf(config, { topicArn, queueUrl: "", webUrl: "" }, console);
}

async function fromHere(deployment: Deployment, send: boolean): Promise<CheckUp[]> {
  const reader = await checkUp(deployment, "reader", send);
  reader.checks.push(...(await checkSignIn(deployment)));
  return deployment.config.actions.enabled ? [reader, await checkUp(deployment, "actor", false)] : [reader];
}

function fromInside(config: Config, send: boolean): Promise<CheckUp[]> {
  const invoke = invokerIn(stackRegion(config), { timeoutMs: 300_000 });
  const ask = (name: string): Promise<CheckUp> =>
    invoke(`${config.stack.name}-${name}`, { doctor: { send } } satisfies DoctorEvent);
  return Promise.all((config.actions.enabled ? ["audit", "act"] : ["audit"]).map(ask));
}
