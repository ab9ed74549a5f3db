import { GetCallerIdentityCommand, STSClient } from "@aws-sdk/client-sts";
import { fromTemporaryCredentials } from "@aws-sdk/credential-providers";
import { InputError } from "../../util/errors.ts";
import { type AwsSession, clientConfig, whyAwsFailed } from "./session.ts";

/** Assumes a role once for all the clients of a scope. The SDK renews the session, and tries again after a failure. */
export function assumeRole(RoleArn: string, region: string, ExternalId: string, base: AwsSession): AwsSession {
  const credentials = fromTemporaryCredentials({
    params: { RoleArn, ExternalId, RoleSessionName: "pv-auditor" },
    // An audit's deadline cannot abort this call, so it gets a short one of its own.
    clientConfig: { ...clientConfig(region, { timeoutMs: 5000 }), maxAttempts: 3 },
  });
  return { ...base, credentials };
}

export async function callerIdentity(
  region: string,
  session: AwsSession = {},
): Promise<{ arn: string; account: string }> {
  const sts = new STSClient(clientConfig(region, session));
  const { Arn = "", Account = "" } = await sts.send(new GetCallerIdentityCommand({})).catch((error) => {
    throw new InputError(whyAwsFailed(error, "sts:AssumeRole").replace(", or pass --no-cloud", ""), { cause: error });
  });
  return { arn: Arn, account: Account };
}
