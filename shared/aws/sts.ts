import { AssumeRoleCommand, GetCallerIdentityCommand, STSClient } from "@aws-sdk/client-sts";
import { InputError } from "../errors.ts";
import { type AwsSession, clientConfig, whyAwsFailed } from "./session.ts";

interface Credentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

/** Sessions last an hour. An EKS token signed near the end must still outlive its use. */
const RENEW_AFTER_MS = 30 * 60_000;

/** One assumed session, shared by all the clients of a scope. */
export function assumeRole(
  roleArn: string,
  region: string,
  externalId: string | undefined,
  base: AwsSession,
): AwsSession {
  const sts = new STSClient(clientConfig(region, base));
  const assume = async (): Promise<Credentials> => {
    const command = new AssumeRoleCommand({ RoleArn: roleArn, RoleSessionName: "pv-auditor", ExternalId: externalId });
    const { Credentials } = await sts.send(command, { abortSignal: base.signal });
    return {
      accessKeyId: Credentials?.AccessKeyId ?? "",
      secretAccessKey: Credentials?.SecretAccessKey ?? "",
      sessionToken: Credentials?.SessionToken,
    };
  };
  let current: { since: number; credentials: Promise<Credentials> } | undefined;
  return {
    ...base,
    credentials: () => {
      if (!current || Date.now() - current.since > RENEW_AFTER_MS)
        current = { since: Date.now(), credentials: assume() };
      return current.credentials;
    },
  };
}

export async function identityOf(region: string, session: AwsSession = {}): Promise<{ arn: string; account: string }> {
  const sts = new STSClient(clientConfig(region, session));
  const { Arn = "", Account = "" } = await sts.send(new GetCallerIdentityCommand({})).catch((error) => {
    throw new InputError(whyAwsFailed(error, "sts:AssumeRole").replace(", or pass --no-cloud", ""));
  });
  return { arn: Arn, account: Account };
}
