import type { ActionState } from "../actions/action.ts";
import type { Plan } from "../actions/plan.ts";
import type { QuestionReason } from "../history/questions.ts";
import type { FindingRow, News } from "../history/record.ts";
import type { Savings } from "../history/savings.ts";
import type { Total, Verdict } from "../model/report.ts";

// The types of alert messages, before they are formatted for a channel. A message holds no links, because links are
// signed only when the message is sent.

interface Common {
  /** The alert's id, which is the same on every channel and does not change when the alert is sent again. */
  id: string;
  at: number;
  route: string;
  scope: string | null;
}

export interface DigestItem {
  /**
   * How the finding has changed. Null if it has not changed, and is listed in the alert only because it is still open.
   */
  news: News | null;
  row: FindingRow;
}

/**
 * An alert that lists the findings for one scope (a group of clusters that are audited together). Its type is `summary`
 * after the scope's first audit, `news` when findings have changed, and `weekly` for the weekly list of findings that
 * are still open.
 */
export interface Digest extends Common {
  type: "summary" | "news" | "weekly";
  totals: Record<Verdict, Total>;
  /**
   * How many findings would be reported as leaks, except that their storage changed too recently for the audit to be
   * sure.
   */
  tooYoung?: number;
  news: Record<News, number>;
  /** The most urgent findings, which the alert shows. `omitted` is the number of findings that were left out. */
  items: DigestItem[];
  omitted: number;
  gaps: { opened: string[]; closed: string[]; standing: string[] };
  savings?: Savings;
  /**
   * Set only in a weekly alert. Holds the number of unanswered "Do you still need this?" questions, the monthly cost of
   * the storage that they ask about, and the titles of the questions about the costliest storage.
   */
  unanswered?: Total & { titles: string[] };
}

/**
 * A question in an alert, which asks an owner "Do you still need this?" about the unused storage of one app, or of one
 * series of similarly named PVCs.
 */
export interface Question {
  id: string;
  title: string;
  reason: QuestionReason;
  /** A sentence that explains why the owner is being asked whether the storage is still needed. */
  why: string;
  /** How many findings the owner is asked about in this question. `rows` lists only the costliest of them. */
  count: number;
  rows: FindingRow[];
  sizeGiB: number;
  /**
   * The total monthly cost of the storage that the owner is asked about, counting only known costs. Null if no cost is
   * known.
   */
  monthlyCost: number | null;
  /**
   * The most recent time at which any of the storage in this "Do you still need this?" question was used. Null if the
   * time of last use is unknown for any of that storage.
   */
  unusedSince: string | null;
  unusedAtLeast: boolean;
  firstAskedAt: number;
}

export interface Notice extends Common {
  type: "action" | "batch" | "expiry" | "test" | "question";
  title: string;
  lines: string[];
  urgent: boolean;
  questions?: Question[];
  action?: {
    id: string;
    kind: Plan["kind"];
    state: ActionState;
    approvedBy: string;
    snapshot: string | null;
    stop?: string | null;
  };
}

export type Message = Digest | Notice;

export const isDigest = (message: Message): message is Digest => "items" in message;

/** An alert that is waiting to be sent to one channel, such as Slack or SNS. */
export interface OutboxEntry {
  id: string;
  /**
   * The name of the alert channel, such as `slack`. The type is a plain string, because a newer version of pv-auditor
   * may have stored the name of a channel that this version does not know.
   */
  channel: string;
  message: Message;
  /** True if the alert was sent once and the channel did not respond, so the alert may already have arrived. */
  unanswered?: boolean;
  /** Why the channel did not accept the message at the most recent attempt. */
  failure?: string;
}

export const isOver = (news: News | null): boolean => news === "resolved" || news === "withdrawn";
