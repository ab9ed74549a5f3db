import { json } from "node:stream/consumers";
import { hostOf } from "../../shared/config/hosts.ts";
import { loadStackConfig, readConfig } from "../../shared/config/load.ts";
import { webUrlParameter } from "../../shared/config/stack.ts";
import { openStack } from "../../shared/hosts/lambda/deployment.ts";
import { ask } from "../../shared/hosts/server/control.ts";
import { callerIdentity } from "../../shared/providers/aws/sts.ts";
import { InputError, messageOf } from "../../shared/util/errors.ts";
import { formatTime } from "../../shared/util/time.ts";
import { type DashboardLink, dashboardLink, type LinkRequest } from "../../shared/web/auth/dashboard-link.ts";
import { print, say } from "../output.ts";
import { identifyUser } from "../user.ts";

interface LinkFlags {
  config: string;
  data?: string;
  viewer?: boolean;
  expires: number;
}

export async function linkCommand({ config, data, viewer, expires }: LinkFlags): Promise<void> {
  const wanted = { approver: !viewer, expiresAt: Date.now() + expires };
  const { url, grantsAccess } = data
    ? ((await json(await ask(data, "/link", { ...wanted, by: identifyUser() }))) as DashboardLink)
    : await makeStackLink(config, wanted);
  await print(`${url}\n`);
  if (grantsAccess)
    say(
      `Whoever has this link can ${viewer ? "see every finding" : "approve any action"} until ${formatTime(wanted.expiresAt)}.`,
    );
}

async function makeStackLink(file: string, wanted: Omit<LinkRequest, "by">): Promise<DashboardLink> {
  if (hostOf(await readConfig(file)) === "serve")
    throw new InputError(`${file} is a config for pv-auditor serve, so pass --data with the server's data folder.`);
  const config = await loadStackConfig(file);
  const { region, secrets, tokens } = openStack(config);
  const webUrl = await secrets.read(`ssm:${webUrlParameter(config)}`).catch((error) => {
    throw new InputError(
      `${messageOf(error)}. Check that pv-auditor's Lambda stack has been deployed with this config.`,
    );
  });
  return dashboardLink({ ...wanted, by: (await callerIdentity(region)).arn }, { config, tokens, webUrl });
}
