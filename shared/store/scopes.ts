import type { DecisionTotals } from "../history/decisions.ts";
import type { Saving, Savings } from "../history/savings.ts";
import type { Week } from "../history/week.ts";
import type { Gap } from "../model/gaps.ts";
import type { Report } from "../model/report.ts";
import type { PriceCache } from "../providers/provider.ts";
import type { Breakdown } from "../report/breakdown.ts";
import type { Series } from "../report/series.ts";
import { migrateScopeState } from "./migrate.ts";
import type { Table } from "./table.ts";

/** The summary of a scope's last audit, which holds everything that the dashboard needs to know about the scope. */
export interface ScopeState
  extends Pick<Report, "totals" | "pricing">,
    Partial<Pick<Report, "likelyWaste" | "notJudged" | "unseen">> {
  scope: string;
  /** How many audits of the scope have finished. */
  audits: number;
  /** When the scope's last audit started reading. */
  auditedAt: number;
  weeklyAt: number;
  clusters: string[];
  /** The AWS regions, Google projects or Azure subscriptions whose disks the audit read. */
  areas?: string[];
  gaps: string[];
  /**
   * The coverage gaps (things an audit could not read) that alerts have already announced, stored as codes with fields.
   */
  toldGaps: Gap[];
  leaks: Breakdown;
  savings: Savings;
  /** The monthly cost of leaked storage in dollars, as it stood on each day. */
  trend: Record<string, number>;
  /**
   * The monthly cost in dollars of storage that could not be judged and may also be leaked. There is an entry for each
   * day on which the audit failed to read something.
   */
  unknownTrend?: Record<string, number>;
  unpricedLeaks?: number;
  /** How many findings would be leaks, but changed too recently to be judged. */
  tooYoung?: number;
  /**
   * A summary that an earlier release stored may lack `series`, `gapCodes`, `week` and `decisions` until the next
   * audit.
   */
  series?: Series[];
  gapCodes?: string[];
  week?: Week;
  decisions?: DecisionTotals;
  /** The version of the findings list's format (`TERMS_VERSION`) with which the scope's findings were saved. */
  termsVersion?: number;
}

/** Records when a scope next needs an audit because of events in its clusters or cloud account. */
export interface DueMark {
  scope: string;
  /**
   * The due times of the audits that events have requested and that have not been started. `first` is for the earliest
   * event, and `last` is for the latest.
   */
  first?: number;
  last?: number;
  servedAt?: number;
  /**
   * True if an action has changed the scope's storage since the last audit. The next audit then starts without waiting
   * for `events.interval`.
   */
  isUrgent?: boolean;
}

export class ScopeStore {
  readonly #table: Table;

  constructor(table: Table) {
    this.#table = table;
  }

  async get(scope: string): Promise<ScopeState | undefined> {
    const stored = await this.#table.get<ScopeState>({ pk: "scopes", sk: scope });
    return stored && migrateScopeState(stored);
  }

  async all(): Promise<ScopeState[]> {
    return (await this.#table.all<ScopeState>("scopes")).map(migrateScopeState);
  }

  save(state: ScopeState): Promise<void> {
    return this.#table.put({ key: { pk: "scopes", sk: state.scope }, data: state });
  }

  /** Returns the cloud account that was recorded for a scope whose config does not name an account. */
  account(scope: string): Promise<string | undefined> {
    return this.#table.get({ pk: "accounts", sk: scope });
  }

  setAccount(scope: string, account: string): Promise<void> {
    return this.#table.put({ key: { pk: "accounts", sk: scope }, data: account });
  }

  dueMarks(): Promise<DueMark[]> {
    return this.#table.all("due");
  }

  async changeDueMark(scope: string, decide: (mark: DueMark) => DueMark | undefined): Promise<void> {
    await this.#table.change<DueMark>({ pk: "due", sk: scope }, (mark) => {
      const data = decide(mark ?? { scope });
      return data && { data };
    });
  }

  /**
   * Requests an audit of the scope at the time `at`. Nothing is written if `at` is within the range of times already
   * requested, so a burst of events causes few database writes.
   */
  markDue(scope: string, at: number): Promise<void> {
    return this.changeDueMark(scope, ({ first = Number.POSITIVE_INFINITY, last = 0, ...mark }) =>
      first <= at && at <= last ? undefined : { ...mark, first: Math.min(first, at), last: Math.max(last, at) },
    );
  }

  /** Asks for an audit within a minute, however recent the last one was. */
  markUrgent(scope: string): Promise<void> {
    return this.changeDueMark(scope, (mark) => (mark.isUrgent ? undefined : { ...mark, isUrgent: true }));
  }

  savings(scope: string): Promise<Saving[]> {
    return this.#table.all(`savings#${scope}`);
  }

  async changeSaving(scope: string, actionId: string, decide: (saving?: Saving) => Saving | undefined): Promise<void> {
    await this.#table.change<Saving>({ pk: `savings#${scope}`, sk: actionId }, (saving) => {
      const data = decide(saving);
      return data && { data };
    });
  }

  get prices(): PriceCache {
    return {
      get: (region) => this.#table.get({ pk: "prices", sk: region }),
      set: (region, data) => this.#table.put({ key: { pk: "prices", sk: region }, data }),
    };
  }
}
