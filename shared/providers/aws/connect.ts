import type { ConnectOptions } from "../descriptor.ts";
import type { Provider } from "../provider.ts";
import { memberRoleArn } from "./partitions.ts";
import { awsProvider } from "./provider.ts";
import type { AwsSession } from "./session.ts";

/** In the stack, any account but its own is reached by assuming a role there. */
export async function sessionFor({
  settings: { externalId },
  stack,
  signal,
  timeoutMs,
}: ConnectOptions): Promise<AwsSession> {
  const own = { signal, timeoutMs };
  if (!stack || !externalId) return own;
  const { assumeRole } = await import("./sts.ts");
  // STS in an opt-in region refuses an account that has not opted in, while a token from any other region works there.
  return assumeRole(memberRoleArn(stack), stack.region, externalId, own);
}

export async function connectToAws(options: ConnectOptions): Promise<Provider> {
  const { signal, timeoutMs } = options;
  // The price list is read with the process's own credentials, since an audited account's role may not read it.
  const { prices } = awsProvider({ signal, timeoutMs });
  return { ...awsProvider(await sessionFor(options)), prices };
}
