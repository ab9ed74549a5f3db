import type { Table } from "./table.ts";

/**
 * A "Do you still need this?" message that was sent to an owner of storage. The links in the message act only on the
 * findings listed here.
 */
export interface StoredQuestion {
  id: string;
  scope: string;
  title: string;
  /** A sentence that says why the owner was asked whether they still need the storage. */
  why: string;
  /**
   * The findings that the owner was asked about. `key` identifies the finding. `target` is a hash that identifies the
   * finding's PVC, PV and disk as they were when the owner was asked.
   */
  members: { key: string; target: string }[];
}

export class QuestionStore {
  readonly #table: Table;

  constructor(table: Table) {
    this.#table = table;
  }

  get(id: string): Promise<StoredQuestion | undefined> {
    return this.#table.get({ pk: `question#${id}`, sk: "question" });
  }

  save(question: StoredQuestion, expiresAt: number): Promise<void> {
    return this.#table.put({ key: { pk: `question#${question.id}`, sk: "question" }, data: question, expiresAt });
  }
}
