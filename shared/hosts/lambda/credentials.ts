import { readSettingsOf } from "../../config/options.ts";
import { relayFunctionName, stackRegion } from "../../config/stack.ts";
import { connect, type ScopeCredentials } from "../../inventory/connect.ts";
import { openNamedKubeconfig } from "../../inventory/credentials.ts";
import type { Deployment, ScopeAccess } from "../../jobs/deployment.ts";
import { throughRelay } from "../../kubernetes/client/relay.ts";
import { sessionFor } from "../../providers/aws/connect.ts";
import { invokerIn } from "../../providers/aws/lambda.ts";
import { callerIdentity } from "../../providers/aws/sts.ts";
import { memoize } from "../../util/memoize.ts";

/**
 * The time limit for a call to the relay (the Lambda function that forwards requests to a private cluster). It is
 * longer than the relay's own limit, so that the relay's time-out error reaches the caller.
 */
const RELAY_TIMEOUT_MS = 45_000;

/**
 * Connects to clusters and clouds with the Lambda stack's IAM roles. Only the `audit` and `act` functions import this
 * module, so the other functions do not load the SDK clients that it needs.
 */
export const stackAccess = ({ config, secrets }: Pick<Deployment, "config" | "secrets">): ScopeAccess => ({
  async connectTo(scope, role, timeouts) {
    const {
      account,
      settings,
      locations: [location],
    } = scope;
    if (!account || !location)
      throw new Error(
        "only pv-auditor serve audits top-level clusters; on Lambda, list each cluster under its cloud account in the config",
      );
    const stack = { name: config.stack.name, region: stackRegion(config), accountId: account.id, role };
    const options = { location, settings, stack, ...timeouts };
    const relayInvoker = memoize(async (region: string) =>
      invokerIn(region, { ...(await sessionFor(options)), timeoutMs: RELAY_TIMEOUT_MS }),
    );
    const credentials: ScopeCredentials = {
      providerFor: () => account.cloud.connect(options),
      openCluster: (cluster) => openNamedKubeconfig(cluster, role, secrets),
      transportFor: async ({ relay }) =>
        relay ? throughRelay(relayFunctionName(config, relay), await relayInvoker(location)) : undefined,
    };
    return connect(scope, credentials, { ...readSettingsOf(config.audit, secrets), ...timeouts });
  },
  identity: async () => (await callerIdentity(stackRegion(config))).arn,
});
