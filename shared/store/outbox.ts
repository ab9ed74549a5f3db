import type { OutboxEntry } from "../alerts/message.ts";
import { DAY } from "../util/time.ts";
import type { Controls } from "./controls.ts";
import type { Key, Table } from "./table.ts";

const SENT_REMEMBERED_FOR_MS = 14 * DAY;

const keyOf = ({ id }: OutboxEntry): Key => ({ pk: "outbox", sk: id });

/**
 * Stores each alert until its channel (such as Slack or SNS) has accepted it, so that no alert is lost while a channel
 * is down.
 */
export class Outbox {
  readonly #table: Table;
  readonly #controls: Controls;

  constructor(table: Table, controls: Controls) {
    this.#table = table;
    this.#controls = controls;
  }

  /** Adds an alert to the outbox. Adding the same alert again does nothing, whether it is waiting or has been sent. */
  async post(entry: OutboxEntry): Promise<void> {
    if (!(await this.wasSent(entry))) await this.#table.create({ key: keyOf(entry), data: entry });
  }

  update(entry: OutboxEntry): Promise<void> {
    return this.#table.put({ key: keyOf(entry), data: entry });
  }

  async waiting(): Promise<OutboxEntry[]> {
    return (await this.#table.all<OutboxEntry>("outbox")).sort((a, b) => a.message.at - b.message.at);
  }

  wasSent({ id }: OutboxEntry): Promise<boolean> {
    return this.#controls.isSpent(`letter-${id}`);
  }

  async markSent(entry: OutboxEntry, now: number): Promise<void> {
    await this.#controls.spend(`letter-${entry.id}`, now + SENT_REMEMBERED_FOR_MS);
    await this.#table.delete(keyOf(entry));
  }
}
