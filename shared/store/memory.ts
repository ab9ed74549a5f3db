import { createHash } from "node:crypto";
import type { LastSeen } from "../history/last-seen.ts";
import { Multimap } from "../util/multimap.ts";
import { compare } from "../util/text.ts";
import type { Table } from "./table.ts";

/**
 * Audits record the last known state of each disk and PV. The records for one group of clusters are spread over this
 * many database items. That gives room for about 400,000 records, and changing a record rewrites only one item.
 */
const BUCKETS = 128;

interface Bucket {
  name: string;
  sightings: LastSeen[];
}

function bucketsOf(sightings: readonly LastSeen[]): Multimap<LastSeen> {
  const sorted = [...sightings].sort((a, b) => compare(a.key, b.key));
  return Multimap.of(sorted, ({ key }) => String(createHash("sha256").update(key).digest().readUInt8(0) % BUCKETS));
}

/** Stores what earlier audits saw of each disk and PV. Many entries are packed into each database item. */
export class MemoryStore {
  readonly #table: Table;

  constructor(table: Table) {
    this.#table = table;
  }

  async load(scope: string): Promise<LastSeen[]> {
    return (await this.#table.all<Bucket>(`memory#${scope}`)).flatMap(({ sightings }) => sightings);
  }

  save(scope: string, before: readonly LastSeen[], after: readonly LastSeen[]): Promise<void> {
    const old = bucketsOf(before);
    const fresh = bucketsOf(after);
    const changed = Array.from({ length: BUCKETS }, (_, index) => String(index)).filter(
      (name) => JSON.stringify(old.get(name)) !== JSON.stringify(fresh.get(name)),
    );
    return this.#table.putAll(
      changed.map((name) => ({ key: { pk: `memory#${scope}`, sk: name }, data: { name, sightings: fresh.get(name) } })),
    );
  }
}
