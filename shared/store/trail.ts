import { randomUUID } from "node:crypto";
import type { Batch } from "../actions/batch.ts";
import type { ActionRow } from "./actions.ts";
import { migrateActionRow } from "./migrate.ts";
import type { Reading } from "./paging.ts";
import type { Listed, Table } from "./table.ts";

/**
 * An audit trail entry for something that a person did other than approving an action, such as cancelling an action,
 * snoozing or dismissing a finding, or pausing all actions.
 */
export interface NoteRow {
  type: "note";
  by: string;
  at: number;
  text: string;
  /** The id of the action or batch that this audit trail entry is about. */
  about?: string;
  /** The names of the storage that the entry is about, so that a search of the audit trail can find the entry. */
  names?: string[];
}

export type TrailRow = ActionRow | NoteRow | { type: "batch"; batch: Batch };

export const trailOrder = (at: number, id: string): string => `${new Date(at).toISOString()}#${id}`;

/**
 * The audit trail of who did what, newest first. Actions and batches appear in it automatically when they are saved.
 */
export class Trail {
  readonly #table: Table;

  constructor(table: Table) {
    this.#table = table;
  }

  note(by: string, at: number, text: string, more?: Pick<NoteRow, "about" | "names">): Promise<void> {
    const row: NoteRow = { type: "note", by, at, text, ...more };
    const order = trailOrder(at, randomUUID());
    return this.#table.put({ key: { pk: "notes", sk: order }, data: row, listed: { list: "trail", order, row } });
  }

  async *rows({ from, backwards, expected }: Reading = {}): AsyncGenerator<Listed<TrailRow>> {
    const rows = this.#table.rows<TrailRow>({ list: "trail", descending: !backwards }, from, expected);
    for await (const { row, cursor } of rows)
      yield { row: row.type === "action" ? migrateActionRow(row) : row, cursor };
  }
}
