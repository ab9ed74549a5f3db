import type { Database } from "node-sqlite3-wasm";
import { Tokens } from "../../actions/tokens.ts";
import type { Config } from "../../config/schema.ts";
import { localSecrets } from "../../config/secrets.ts";
import type { AuditQueue, AuditRequest, ConnectedDeployment, Log } from "../../jobs/deployment.ts";
import { storeIn } from "../../store/store.ts";
import { serverAccess } from "./credentials.ts";
import { databaseInMemory, signingKeyIn } from "./database.ts";
import { SqliteTable } from "./table.ts";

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

export interface LocalDeployment extends ConnectedDeployment {
  queue: QueueInMemory;
  table: SqliteTable;
  failures: Map<string, string>;
}

export interface LocalSettings {
  config: Config;
  log: Log;
  /** How long a request to a cluster or a cloud API may go without receiving any data. */
  timeoutMs?: number;
}

/** Builds the Deployment for `pv-auditor serve`, which runs as one process with one SQLite database. */
export function localDeployment(
  { config, log, timeoutMs }: LocalSettings,
  { database, file }: { database: Database; file: string },
  webUrl: string,
): LocalDeployment {
  const now = (): number => Date.now();
  const table = new SqliteTable(database, file);
  const store = storeIn(table, now, new SqliteTable(databaseInMemory(), file));
  const { signingKey } = config.serve;
  const ownKey = signingKeyIn(database);
  return {
    host: "serve",
    config,
    table,
    store,
    log,
    webUrl,
    now,
    secrets: localSecrets,
    queue: new QueueInMemory(),
    failures: new Map(),
    deletedClaims: new Map(),
    storeFault: () => table.fault,
    unsavedCancels: new Map(),
    tokens: new Tokens(async () => (signingKey ? localSecrets.read(signingKey) : ownKey), now),
    // `serve` has no CloudWatch alarms, so metrics are dropped. Nothing is lost, because the jobs also log each failure
    // that they count in a metric.
    metrics: { record() {} },
    ...serverAccess({ config, store }, timeoutMs),
  };
}
