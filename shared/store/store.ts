import { ActionStore } from "./actions.ts";
import { BatchStore } from "./batches.ts";
import { Controls } from "./controls.ts";
import { FindingStore } from "./findings.ts";
import { MemoryStore } from "./memory.ts";
import { Outbox } from "./outbox.ts";
import { ScopeStore } from "./scopes.ts";
import type { Table } from "./table.ts";
import { Trail } from "./trail.ts";

export interface Store {
  findings: FindingStore;
  memory: MemoryStore;
  scopes: ScopeStore;
  actions: ActionStore;
  batches: BatchStore;
  trail: Trail;
  controls: Controls;
  outbox: Outbox;
}

/** A host with one process may keep its `leases` apart, where they end with it. */
export function storeIn(table: Table, now: () => number, leases = table): Store {
  const controls = new Controls(table, now, leases);
  return {
    findings: new FindingStore(table),
    memory: new MemoryStore(table),
    scopes: new ScopeStore(table),
    actions: new ActionStore(table, now),
    batches: new BatchStore(table),
    trail: new Trail(table),
    controls,
    outbox: new Outbox(table, controls),
  };
}
