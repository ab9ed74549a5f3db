import { json } from "node:stream/consumers";
import { loadStackConfig } from "../../shared/config/load.ts";
import { webUrlParameter } from "../../shared/config/stack.ts";
import { openStack } from "../../shared/hosts/lambda/deployment.ts";
import { ask } from "../../shared/hosts/server/control.ts";
import { callerIdentity } from "../../shared/providers/aws/sts.ts";
import { InputError, messageOf } from "../../shared/util/errors.ts";
import { formatTime } from "../../shared/util/time.ts";
import { type DashboardLink, dashboardLink, type LinkRequest } from "../../shared/web/auth/dashboard-link.ts";
import { print, say } from "../output.ts";
import { DEFAULT_CONFIG, type DeploymentFlags, findRunningServe, isForStack } from "../running-serve.ts";
import { identifyUser } from "../user.ts";

interface LinkFlags extends DeploymentFlags {
  viewer?: boolean;
  expires: number;
}

export async function linkCommand(flags: LinkFlags): Promise<void> {
  const { config = DEFAULT_CONFIG, viewer, expires } = flags;
  const wanted = { approver: !viewer, expiresAt: Date.now() + expires };
  const { url, grantsAccess } = (await isForStack(flags))
    ? await makeStackLink(config, wanted)
    : ((await json(
        await ask(await findRunningServe(flags), "/link", { ...wanted, by: identifyUser() }),
      )) as DashboardLink);
  await print(`${url}\n`);
  if (grantsAccess)
    say(
      `Whoever has this link can ${viewer ? "see every finding" : "approve any action"} until ${formatTime(wanted.expiresAt)}.`,
    );
}

async function makeStackLink(file: string, wanted: Omit<LinkRequest, "by">): Promise<DashboardLink> {
  const config = await loadStackConfig(file);
  const { region, secrets, tokens } = openStack(config);
  const webUrl = await secrets.read(`ssm:${webUrlParameter(config)}`).catch((error) => {
    throw new InputError(
      `${messageOf(error)}. Check that pv-auditor's Lambda stack has been deployed with this config.`,
    );
  });
  return dashboardLink({ ...wanted, by: (await callerIdentity(region)).arn }, { config, tokens, webUrl });
}
