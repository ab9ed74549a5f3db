import { shortName } from "../../model/names.ts";
import { required } from "../../util/fields.ts";
import type { ConnectOptions } from "../descriptor.ts";
import type { Provider } from "../provider.ts";
import { federatedCredentials, usualCredentials } from "./credentials.ts";
import { googleProvider } from "./provider.ts";

export function connectToGoogle({ location, settings, stack, signal, timeoutMs }: ConnectOptions): Provider {
  const credentials = stack
    ? federatedCredentials(required(settings.identityProvider, "identityProvider"), stack.region)
    : usualCredentials(shortName(location));
  return googleProvider({ signal, timeoutMs, ...credentials });
}
