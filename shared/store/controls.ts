import { randomUUID } from "node:crypto";
import { DAY, formatDay, formatTime } from "../util/time.ts";
import type { Table } from "./table.ts";

export interface Pause {
  paused: boolean;
  by: string;
  at: number;
  /**
   * Set if `pv-auditor serve` paused actions automatically because its database may be out of date. An out-of-date
   * database could be missing the cancellation of a delete.
   */
  staleData?: { cause: "copy" | "downtime"; asOf?: number };
}

/** Returns a message that says who paused all actions, or why `pv-auditor serve` paused them automatically. */
export function describePause({ by, at, staleData }: Pause): string {
  if (!staleData) return `All actions are paused, by ${by}, since ${formatTime(at)}.`;
  const { cause, asOf } = staleData;
  const why =
    cause === "copy"
      ? `pv-auditor was started on a backup or a copy of its data${asOf ? `, from ${formatTime(asOf)}` : ""}`
      : `deletes are waiting, and pv-auditor's data stops at ${formatTime(asOf ?? at)}: it was down, or its own disk was restored`;
  return (
    `All actions are paused, because ${why}. ` +
    "That data may be missing recent decisions to cancel an action, keep storage or snooze a finding. " +
    "A cancelled delete could therefore still run. " +
    "On the Trail page, cancel any unfinished action that should not run. Then resume actions on the Overview page."
  );
}

/** How many deletes, and how many GiB, have been counted against one day's limits. */
export interface Usage {
  deletes: number;
  gib: number;
}

interface LostAlert {
  at: number;
  reason: string;
}

const LOST_ALERT_SHOWN_MS = 7 * DAY;

interface Lease {
  holder: string;
  until: number;
}

/**
 * Stores the small database items that decide whether work may proceed: the switch that pauses all actions, the daily
 * delete limits, leases, and single-use ids.
 */
export class Controls {
  readonly #table: Table;
  readonly #leases: Table;
  readonly #now: () => number;

  constructor(table: Table, now: () => number, leases: Table) {
    this.#table = table;
    this.#leases = leases;
    this.#now = now;
  }

  async pause(): Promise<Pause | undefined> {
    const pause = await this.#table.get<Pause>({ pk: "switches", sk: "pause" });
    return pause?.paused ? pause : undefined;
  }

  setPaused(paused: boolean, by: string, staleData?: Pause["staleData"]): Promise<void> {
    const data: Pause = { paused, by, at: this.#now(), staleData };
    return this.#table.put({ key: { pk: "switches", sk: "pause" }, data });
  }

  /**
   * Counts one delete towards the daily limits on the number of deletes and on GiB deleted. Returns whether the delete
   * may proceed. The day's first delete always may, whatever its size. Later deletes must fit within both limits.
   *
   * A retried delete may be counted twice. The only effect is that the limits are reached sooner.
   */
  takeAllowance(gib: number, caps: { dailyDeletes: number; dailyGiB: number }): Promise<boolean> {
    const counters = { deletes: { add: 1, limit: caps.dailyDeletes }, gib: { add: gib, limit: caps.dailyGiB } };
    return this.#table.addWithin({ pk: "allowance", sk: formatDay(this.#now()) }, counters, this.#now() + 7 * DAY);
  }

  async usedToday(): Promise<Usage> {
    const { deletes = 0, gib = 0 } = await this.#table.counters({ pk: "allowance", sk: formatDay(this.#now()) });
    return { deletes, gib };
  }

  /** Runs `work` unless someone else holds the lease. A holder that crashes loses the lease at `until`. */
  async withLease<Result>(name: string, until: number, work: () => Promise<Result>): Promise<Result | "busy"> {
    const key = { pk: `lease#${name}`, sk: "lease" };
    const holder = randomUUID();
    const set = (time: number): { data: Lease; expiresAt: number } => ({
      data: { holder, until: time },
      expiresAt: until + DAY,
    });
    const taken = await this.#leases.change<Lease>(key, (lease) =>
      lease && lease.holder !== holder && lease.until > this.#now() ? undefined : set(until),
    );
    if (!taken) return "busy";
    try {
      return await work();
    } finally {
      await this.#leases.change<Lease>(key, (lease) => (lease?.holder === holder ? set(0) : undefined));
    }
  }

  /**
   * Records that an action stopped and needs attention, so that stopped actions can be counted without reading every
   * action.
   */
  noteStop(action: string): Promise<void> {
    return this.#table.put({
      key: { pk: "spent#stops", sk: action },
      data: { at: this.#now() },
      expiresAt: this.#now() + DAY,
    });
  }

  async stopsSince(time: number): Promise<number> {
    return (await this.#table.all<{ at: number }>("spent#stops")).filter(({ at }) => at > time).length;
  }

  /** Records that an undeliverable alert was dropped, so that the dashboard can warn of it for a week. */
  noteLostAlert(id: string, reason: string): Promise<void> {
    const data: LostAlert = { at: this.#now(), reason };
    return this.#table.put({
      key: { pk: "spent#lost-alerts", sk: id },
      data,
      expiresAt: data.at + LOST_ALERT_SHOWN_MS,
    });
  }

  async lostAlerts(): Promise<LostAlert[]> {
    const all = await this.#table.all<LostAlert>("spent#lost-alerts");
    return all.filter(({ at }) => at + LOST_ALERT_SHOWN_MS > this.#now());
  }

  /**
   * Records that a single-use id, such as the id of a link in an alert, has been used. Returns true only on the first
   * call for that id.
   */
  spend(id: string, rememberUntil: number): Promise<boolean> {
    return this.#table.create({
      key: { pk: `spent#${id}`, sk: "spent" },
      data: { at: this.#now() },
      expiresAt: rememberUntil,
    });
  }

  async isSpent(id: string): Promise<boolean> {
    return (await this.#table.get({ pk: `spent#${id}`, sk: "spent" })) !== undefined;
  }
}
