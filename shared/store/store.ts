import { ActionStore } from "./actions.ts";
import { BatchStore } from "./batches.ts";
import { Controls } from "./controls.ts";
import { FindingStore } from "./findings.ts";
import { HistoryStore } from "./history.ts";
import { MemoryStore } from "./memory.ts";
import { Outbox } from "./outbox.ts";
import { QuestionStore } from "./questions.ts";
import { ScopeStore } from "./scopes.ts";
import type { Table } from "./table.ts";
import { Trail } from "./trail.ts";

export interface Store {
  findings: FindingStore;
  memory: MemoryStore;
  scopes: ScopeStore;
  actions: ActionStore;
  batches: BatchStore;
  questions: QuestionStore;
  trail: Trail;
  history: HistoryStore;
  controls: Controls;
  outbox: Outbox;
}

/**
 * Builds all the stores (findings, actions and so on) on one database table. Leases (locks that expire) can be kept in
 * a separate table, `leases`. `pv-auditor serve` passes an in-memory table there, so that its leases are released when
 * the process exits.
 */
export function storeIn(table: Table, now: () => number, leases = table): Store {
  const controls = new Controls(table, now, leases);
  const actions = new ActionStore(table, now);
  const batches = new BatchStore(table);
  const trail = new Trail(table);
  return {
    findings: new FindingStore(table),
    memory: new MemoryStore(table),
    scopes: new ScopeStore(table),
    actions,
    batches,
    questions: new QuestionStore(table),
    trail,
    history: new HistoryStore(table, actions, batches, trail),
    controls,
    outbox: new Outbox(table, controls),
  };
}
