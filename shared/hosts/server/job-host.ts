import { type ProxyMarked, proxy } from "comlink";
import { saveUnsavedCancels } from "../../jobs/cancel.ts";
import type { CancelRequest, Deployment, Log } from "../../jobs/deployment.ts";
import { TableCalls } from "./remote-table.ts";
import { recordHeartbeat } from "./stale-data.ts";
import type { SqliteTable } from "./table.ts";

/**
 * The methods that the worker thread, which runs audits and actions, can call on the main thread. The main thread owns
 * the database and the log, and serves the web pages.
 */
export class JobHost {
  readonly table: TableCalls & ProxyMarked;
  readonly leases: TableCalls & ProxyMarked;
  /** The error for each scope whose last audit failed, which the dashboard shows. */
  readonly #failures: Map<string, string>;
  readonly #table: SqliteTable;
  readonly #deployment: Deployment;

  constructor(deployment: Deployment, tables: Record<"table" | "leases", SqliteTable>, failures: Map<string, string>) {
    this.table = proxy(new TableCalls(tables.table));
    this.leases = proxy(new TableCalls(tables.leases));
    this.#table = tables.table;
    this.#deployment = deployment;
    this.#failures = failures;
  }

  log(level: keyof Log, message: string, details: Record<string, unknown>): void {
    this.#deployment.log[level](message, details);
  }

  noteAudit(scope: string, failure: string | undefined): void {
    if (failure) this.#failures.set(scope, failure);
    else this.#failures.delete(scope);
  }

  findUnsavedCancel(id: string): CancelRequest | undefined {
    return this.#deployment.unsavedCancels?.get(id);
  }

  saveUnsavedCancels(): Promise<void> {
    return saveUnsavedCancels(this.#deployment);
  }

  recordHeartbeat(): Promise<void> {
    return recordHeartbeat(this.#table, this.#deployment.now());
  }

  hasComeDue(after: number, by: number): boolean {
    return this.#table.hasComeDue(after, by);
  }

  async prepareToAct(): Promise<void> {
    // If the last database write failed, for example on a full disk, write a heartbeat as a test. Only a successful
    // write shows that the database works again.
    if (this.#table.fault) await this.recordHeartbeat();
    this.#table.removeExpired(this.#deployment.now());
  }

  settle(): void {
    this.#table.settle();
  }
}
