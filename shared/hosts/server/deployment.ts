import { Tokens } from "../../actions/tokens.ts";
import type { Config } from "../../config/schema.ts";
import { localSecrets } from "../../config/secrets.ts";
import type { AuditQueue, AuditRequest, Deployment, Log } from "../../jobs/deployment.ts";
import { storeIn } from "../../store/store.ts";
import type { Table } from "../../store/table.ts";

/**
 * The queue of audit requests for `pv-auditor serve`. It is kept only in memory, because `serve` audits everything
 * again each time that it starts.
 */
export class QueueInMemory implements AuditQueue {
  /**
   * The waiting audit request of each scope (a group of clusters and their disks). For a retry, `failures` counts the
   * failed tries so far, and `notBefore` is the earliest time to try again.
   */
  readonly waiting = new Map<string, AuditRequest & { notBefore?: number; failures?: number }>();

  async send(requests: readonly AuditRequest[]): Promise<void> {
    for (const request of requests) this.waiting.set(request.scope, request);
  }
}

/**
 * The settings shared by the two threads of `pv-auditor serve`: the web server and the worker that runs audits and
 * actions. Each thread builds its own `Deployment` object from them, so they must be plain data that can be copied
 * between threads.
 */
export interface LocalSettings {
  config: Config;
  webUrl: string;
  /** The signing key that is kept in the database, which is used unless the config names another. */
  ownKey: string;
  /** How long a request to a cluster or a cloud API may go without receiving any data. */
  timeoutMs?: number;
}

/**
 * Builds the services, such as the store and the log, that both threads of `pv-auditor serve` need: the web server, and
 * the worker that runs audits and actions.
 */
export function localDeployment(
  { config, webUrl, ownKey }: LocalSettings,
  { table, leases }: { table: Table; leases: Table },
  log: Log,
): Deployment & { queue: QueueInMemory } {
  const now = (): number => Date.now();
  const { signingKey } = config.serve;
  return {
    host: "serve",
    config,
    store: storeIn(table, now, leases),
    log,
    webUrl,
    now,
    secrets: localSecrets,
    queue: new QueueInMemory(),
    tokens: new Tokens(async () => (signingKey ? localSecrets.read(signingKey) : ownKey), now),
    // `serve` has no CloudWatch alarms, so metrics are dropped. Nothing is lost, because the jobs also log each failure
    // that they count in a metric.
    metrics: { record() {} },
  };
}
