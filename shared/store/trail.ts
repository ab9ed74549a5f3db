import { randomUUID } from "node:crypto";
import type { Batch } from "../actions/batch.ts";
import type { ActionRow } from "./actions.ts";
import { migrateActionRow } from "./migrate.ts";
import type { Reading } from "./paging.ts";
import type { Listed, Table } from "./table.ts";

/** Something that a person did which is not an approval: a cancel, a snooze, a dismissal, the pause switch. */
export interface NoteRow {
  type: "note";
  by: string;
  at: number;
  text: string;
  /** The id of the action or batch that it is about. */
  about?: string;
  /** The storage's names, for a search. */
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
