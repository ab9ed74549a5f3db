import { json } from "node:stream/consumers";
import { loadStackConfig } from "../../shared/config/load.ts";
import { openStack } from "../../shared/hosts/lambda/deployment.ts";
import { ask } from "../../shared/hosts/server/control.ts";
import { callerIdentity } from "../../shared/providers/aws/sts.ts";
import { type Unsnoozed, unsnoozeNamed } from "../../shared/store/snooze.ts";
import { printable } from "../../shared/util/text.ts";
import { complain, EXIT, say } from "../output.ts";
import { DEFAULT_CONFIG, type DeploymentFlags, findRunningServe, isForStack } from "../running-serve.ts";
import { identifyUser } from "../user.ts";

export async function unsnoozeCommand(names: string[], flags: DeploymentFlags): Promise<void> {
  const { titles, unmatched } = (await isForStack(flags))
    ? await unsnoozeInStack(names, flags.config ?? DEFAULT_CONFIG)
    : ((await json(await ask(await findRunningServe(flags), "/unsnooze", { names, by: identifyUser() }))) as Unsnoozed);
  for (const title of titles) say(printable(`${title} is no longer snoozed.`));
  for (const name of unmatched)
    complain(`no snoozed finding is called ${name}. Give a finding's id, or the name of a PVC, PV or disk.`);
  if (unmatched.length > 0) process.exitCode = EXIT.matchedOrStopped;
}

async function unsnoozeInStack(names: string[], file: string): Promise<Unsnoozed> {
  const stack = openStack(await loadStackConfig(file));
  return unsnoozeNamed(names, (await callerIdentity(stack.region)).arn, stack);
}
