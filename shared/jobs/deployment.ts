import type { Tokens } from "../actions/tokens.ts";
import type { Host } from "../config/hosts.ts";
import type { Config } from "../config/schema.ts";
import type { Scope } from "../config/scopes.ts";
import type { Secrets } from "../config/secrets.ts";
import type { ScopeConnections } from "../inventory/connect.ts";
import type { Role } from "../providers/descriptor.ts";
import type { Store } from "../store/store.ts";
import type { Timeouts } from "../util/http.ts";

/** What almost every job and page uses. */
export interface Services {
  config: Config;
  store: Store;
  log: Log;
  now(): number;
}

/** What it takes to find a route's channels, and to send to them. */
export interface ChannelAccess {
  config: Config;
  secrets: Secrets;
  /** The SNS topic of the default route, unless the config names another. */
  topicArn?: string;
  /** The SNS topic of the host's own alarms. */
  alarmTopicArn?: string;
}

/** What it takes to reach clusters and clouds. Pages have none of it, so they load no client for either. */
export interface ScopeAccess {
  connectTo(scope: Scope, role: Role, timeouts: Timeouts): Promise<ScopeConnections>;
  /** Who the host runs as. */
  identity(): Promise<string>;
}

/** All that a host, such as the Lambda stack, gives to its pages and to the jobs that read no scope. */
export interface Deployment extends Services, ChannelAccess {
  host: Host;
  tokens: Tokens;
  queue: AuditQueue;
  metrics: Metrics;
  /** Where the pages are served. */
  webUrl: string;
  /** In a host with no alarms: by scope, why its last audit could not be finished. */
  failures?: ReadonlyMap<string, string>;
  /** In a host with its own database: why nothing can be saved at present. */
  storeFault?(): Error | undefined;
  /** In a host with one process: by action or batch, the cancels that could not be saved, which hold all the same. */
  unsavedCancels?: Map<string, CancelRequest>;
}

export type ConnectedDeployment = Deployment & ScopeAccess;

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
