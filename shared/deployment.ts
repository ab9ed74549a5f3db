import type { Tokens } from "./access/tokens.ts";
import type { Prices } from "./audit/cost.ts";
import type { Host } from "./config/hosts.ts";
import type { Config } from "./config/schema.ts";
import type { Duty, Scope } from "./config/scopes.ts";
import type { Secrets } from "./config/secrets.ts";
import type { Timeouts } from "./kubernetes/transport.ts";
import type { ScopeConnections } from "./scope/connections.ts";
import type { Store } from "./store/store.ts";

/** All that jobs and pages are given. A host, such as the Lambda stack, makes one. */
export interface Deployment {
  host: Host;
  config: Config;
  store: Store;
  secrets: Secrets;
  tokens: Tokens;
  queue: AuditQueue;
  metrics: Metrics;
  log: Log;
  /** Where the pages are served. */
  webUrl: string;
  /** The SNS topic of the default route, unless the config names another. */
  topicArn?: string;
  /** The SNS topic of the host's own alarms. */
  alarmTopicArn?: string;
  /** Live prices, fetched with the host's own credentials. Undefined if some region has none. */
  prices(regions: readonly string[]): Promise<Prices | undefined>;
  /** In a host with no alarms: by scope, why its last audit could not be finished. */
  failures?: ReadonlyMap<string, string>;
  /** In a host with its own database: why nothing can be saved at present. */
  storeFault?(): Error | undefined;
  /** In a host with one process: by action or batch, the cancels that could not be saved, which hold all the same. */
  unsavedCancels?: Map<string, CancelRequest>;
  /** How the host reaches a scope, if not through the stack's roles. */
  connect?(scope: Scope, duty: Duty, timeouts: Timeouts): Promise<ScopeConnections>;
  /** Who the host runs as. */
  identity(): Promise<string>;
  now(): number;
}

export interface CancelRequest {
  /** The id of an action or a batch. */
  id: string;
  by: string;
  /** How the action's record names the person, if it says more than `by`. */
  recordedAs?: string;
}

export interface AuditRequest {
  scope: string;
  requestedAt: number;
}

export interface AuditQueue {
  /** Queues the requests, each to be served at least once. Throws unless the queue accepted them all. */
  send(requests: readonly AuditRequest[]): Promise<void>;
}

export interface Metrics {
  record(values: Readonly<Record<string, number>>): void;
}

export interface Log {
  info(message: string, details: Record<string, unknown>): void;
  warn(message: string, details: Record<string, unknown>): void;
  error(message: string, details: Record<string, unknown>): void;
}
