import type { Saving, Savings } from "../history/savings.ts";
import type { Week } from "../history/week.ts";
import type { Gap } from "../model/gaps.ts";
import type { Report } from "../model/report.ts";
import type { PriceCache } from "../providers/provider.ts";
import type { Breakdown } from "../report/breakdown.ts";
import type { Series } from "../report/series.ts";
import { migrateScopeState } from "./migrate.ts";
import type { Table } from "./table.ts";

/** Where a scope stood after its last audit: all that the dashboard needs of it. */
export interface ScopeState
  extends Pick<Report, "totals" | "pricing">,
    Partial<Pick<Report, "likelyWaste" | "notJudged" | "unseen">> {
  scope: string;
  /** How many audits have finished. */
  audits: number;
  /** When the last audit began to read. */
  auditedAt: number;
  weeklyAt: number;
  clusters: string[];
  /** The locations whose disks were read. */
  areas?: string[];
  gaps: string[];
  /** The gaps that people have been told of, as data.*/
  toldGaps: Gap[];
  leaks: Breakdown;
  savings: Savings;
  /** Leaked dollars a month, by day. */
  trend: Record<string, number>;
  /** For each day on which something was not read: the dollars a month that may be leaks too. */
  unknownTrend?: Record<string, number>;
  unpricedLeaks?: number;
  /** How many findings would be leaks, but changed too recently to be judged. */
  tooYoung?: number;
  /** `series`, `gapCodes` and `week` may be absent until the scope's next audit. */
  series?: Series[];
  gapCodes?: string[];
  week?: Week;
  /** The TERMS_VERSION with which the scope's findings were saved. */
  termsVersion?: number;
}

/** Records when a scope is next due for an audit because of events. */
export interface DueMark {
  scope: string;
  /** When an audit is due for the earliest event not yet served (`first`), and for the latest (`last`). */
  first?: number;
  last?: number;
  servedAt?: number;
  /** An action has changed the scope since its last audit, so the next one does not wait for `events.interval`. */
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

  /** For a scope whose config names no account: the one that it was read in. */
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

  /** Marks the scope as due at `at`. A time within the marked range writes nothing, which keeps bursts cheap. */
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
