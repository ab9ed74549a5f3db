import type { Table } from "./table.ts";

/** A question that has been sent. Its links act only on the findings that it lists. */
export interface StoredQuestion {
  id: string;
  scope: string;
  title: string;
  /** Why the owner was asked, as a sentence. */
  why: string;
  /** Each finding's key, and a digest of the PVC, PV and disk that it had when the question was sent. */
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
