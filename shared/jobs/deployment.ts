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

/**
 * Access to clusters and clouds. The web pages are not given this, so they never load a Kubernetes or cloud disk
 * client.
 */
export interface ScopeAccess {
  connectTo(scope: Scope, role: Role, timeouts: Timeouts): Promise<ScopeConnections>;
  /** Who the host runs as. */
  identity(): Promise<string>;
}

/**
 * Everything that a host (the Lambda stack or `serve`) provides to the web pages, and to the jobs that need no cluster
 * or cloud disk.
 */
export interface Deployment extends Services, ChannelAccess {
  host: Host;
  tokens: Tokens;
  queue: AuditQueue;
  metrics: Metrics;
  /** Where the pages are served. */
  webUrl: string;
  /** Only in `serve`, which has no alarms: for each scope whose last audit failed, the reason. */
  failures?: ReadonlyMap<string, string>;
  /** Only in `serve`: the error that is preventing writes to its database, if there is one. */
  storeFault?(): Error | undefined;
  /** In a host that watches clusters: by scope, each PVC whose delete can be undone, as `cluster namespace/name`. */
  deletedClaims?: Map<string, Set<string>>;
  /**
   * Only in `serve`: cancels that could not be saved, by action or batch id. They are obeyed from memory until they can
   * be saved.
   */
  unsavedCancels?: Map<string, CancelRequest>;
}

export type ConnectedDeployment = Deployment & ScopeAccess;

export interface CancelRequest {
  /** The id of an action or a batch. */
  id: string;
  by: string;
  /** A longer form of `by` for the action's record, such as "Ann, who snoozed it". */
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
