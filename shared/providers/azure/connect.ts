import { required } from "../../util/fields.ts";
import type { ConnectOptions } from "../descriptor.ts";
import type { Provider } from "../provider.ts";
import type { RestSession } from "../rest.ts";
import { federatedCredentials } from "./federation.ts";
import { azureProvider } from "./provider.ts";
import { DEFAULT_SNAPSHOT_GROUP } from "./rules.ts";

async function signIn({ settings, stack }: ConnectOptions): Promise<RestSession> {
  if (!stack) return (await import("./credentials.ts")).usualCredentials();
  const clientKey = stack.role === "actor" ? "actorClientId" : "clientId";
  return federatedCredentials(
    required(settings.tenantId, "tenantId"),
    required(settings[clientKey], clientKey),
    stack.region,
  );
}

export async function connectToAzure(options: ConnectOptions): Promise<Provider> {
  const { settings, signal, timeoutMs } = options;
  const session = { signal, timeoutMs, ...(await signIn(options)) };
  return azureProvider(session, settings.snapshotGroup ?? DEFAULT_SNAPSHOT_GROUP);
}
