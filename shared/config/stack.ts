import { InputError } from "../util/errors.ts";
import type { Config } from "./schema.ts";

export function stackRegion({ stack, accounts }: Config): string {
  const home = accounts.find(({ externalId }) => !externalId) ?? accounts[0];
  return stack.region ?? home?.regions[0] ?? "";
}

// The stack names what it makes after itself, so that the command line can find it from the config alone.
export const signingKeyName = ({ stack }: Config): string => `${stack.name}/signing-key`;

export const webUrlParameter = ({ stack }: Config): string => `/${stack.name}/web-url`;

export const alertTopicName = ({ stack }: Config): string => `${stack.name}-alerts`;

export const alarmTopicName = ({ stack }: Config): string => `${stack.name}-alarms`;

export const relayFunctionName = ({ stack }: Config, relay: string): string => `${stack.name}-relay-${relay}`;

/**
 * Refuses any account but the stack's own, because elsewhere the stack would audit one account under another's name.
 */
export function requireHomeAccount({ accounts }: Config, actual: string | undefined): void {
  const home = accounts.find(({ externalId }) => !externalId);
  if (home && home.id !== actual)
    throw new InputError(
      `account ${home.id} has no externalId in the config, so the stack belongs there, not in ${actual}.`,
    );
}
