import type { ConnectOptions } from "../descriptor.ts";
import type { Provider } from "../provider.ts";
import { memberRoleArn } from "./partitions.ts";
import { awsProvider } from "./provider.ts";
import type { AwsSession } from "./session.ts";

/**
 * Returns the AWS session for an audited account. The Lambda stack assumes an IAM role in every account except the one
 * that it is deployed in.
 */
export async function sessionFor({
  settings: { externalId },
  stack,
  signal,
  timeoutMs,
}: ConnectOptions): Promise<AwsSession> {
  const own = { signal, timeoutMs };
  if (!stack || !externalId) return own;
  const { assumeRole } = await import("./sts.ts");
  // Call STS in the region where pv-auditor is deployed. The audited region may be an opt-in region, where STS rejects
  // accounts that have not opted in. The credentials that STS returns still work in the audited region.
  return assumeRole(memberRoleArn(stack), stack.region, externalId, own);
}

export async function connectToAws(options: ConnectOptions): Promise<Provider> {
  const { signal, timeoutMs } = options;
  // The AWS price list is read with the process's own credentials, because the role in an audited account has no
  // permission to read it.
  const { prices } = awsProvider({ signal, timeoutMs });
  return { ...awsProvider(await sessionFor(options)), prices };
}
