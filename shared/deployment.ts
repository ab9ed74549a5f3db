import { Tokens } from "./access/tokens.ts";
import { Secrets } from "./aws/secrets.ts";
import type { Config } from "./config/schema.ts";
import { signingKeyName, stackRegion } from "./config/scopes.ts";
import { type Store, storeIn } from "./store/store.ts";
import { Table } from "./store/table.ts";

/** What the stack makes, and so can only tell its functions at run time. None of it is secret. */
export interface Addresses {
  queueUrl: string;
  topicArn: string;
  webUrl: string;
}

/** Everything that the functions' jobs share. */
export interface Deployment extends Addresses {
  config: Config;
  region: string;
  store: Store;
  secrets: Secrets;
  tokens: Tokens;
  now(): number;
  log: Log;
}

export interface Log {
  info(message: string, details: Record<string, unknown>): void;
  warn(message: string, details: Record<string, unknown>): void;
  error(message: string, details: Record<string, unknown>): void;
}

export function deploymentOf(
  config: Config,
  addresses: Addresses,
  log: Log,
  now: () => number = () => Date.now(),
): Deployment {
  const region = stackRegion(config);
  const secrets = new Secrets(region);
  return {
    ...addresses,
    config,
    region,
    secrets,
    store: storeIn(new Table(config.stack.name, region), now),
    tokens: new Tokens(() => secrets.read(`secretsmanager:${signingKeyName(config)}`), now),
    now,
    log,
  };
}
