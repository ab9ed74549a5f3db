import { GetCallerIdentityCommand, STSClient } from "@aws-sdk/client-sts";
import { fromTemporaryCredentials } from "@aws-sdk/credential-providers";
import { InputError } from "../../util/errors.ts";
import { type AwsSession, clientConfig, whyAwsFailed } from "./session.ts";

/**
 * Returns a session that assumes an IAM role, so that all SDK clients for an account share the same temporary
 * credentials. The SDK renews the credentials when they expire, and tries again after a failure.
 */
export function assumeRole(RoleArn: string, region: string, ExternalId: string, base: AwsSession): AwsSession {
  const credentials = fromTemporaryCredentials({
    params: { RoleArn, ExternalId, RoleSessionName: "pv-auditor" },
    // The audit's abort signal cannot cancel the AssumeRole call, so the call has its own short timeout.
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
