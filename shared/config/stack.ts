import { InputError } from "../util/errors.ts";
import type { Config } from "./schema.ts";

export function stackRegion({ stack, accounts }: Config): string {
  const home = accounts.find(({ externalId }) => !externalId) ?? accounts[0];
  return stack.region ?? home?.regions[0] ?? "";
}

// Resource names are derived from the stack's name, so the command line can find the resources from the config alone.
export const signingKeyName = ({ stack }: Config): string => `${stack.name}/signing-key`;

export const webUrlParameter = ({ stack }: Config): string => `/${stack.name}/web-url`;

export const alertTopicName = ({ stack }: Config): string => `${stack.name}-alerts`;

export const alarmTopicName = ({ stack }: Config): string => `${stack.name}-alarms`;

export const relayFunctionName = ({ stack }: Config, relay: string): string => `${stack.name}-relay-${relay}`;

/**
 * Throws unless `actual` is the account that the config expects the stack to run in, which is the one with no
 * `externalId`. In another account, the stack would report that account's disks under the configured account's id.
 */
export function requireHomeAccount({ accounts }: Config, actual: string | undefined): void {
  const home = accounts.find(({ externalId }) => !externalId);
  if (home && home.id !== actual)
    throw new InputError(
      `account ${home.id} has no externalId in the config, so pv-auditor must be deployed in that account, ` +
        `not in ${actual}.`,
    );
}
