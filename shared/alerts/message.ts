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
 * An alert that lists a scope's findings. Its type is `summary` after the scope's first audit, `news` when findings
 * have changed, and `weekly` for the weekly list of findings that are still open.
 */
export interface Digest extends Common {
  type: "summary" | "news" | "weekly";
  totals: Record<Verdict, Total>;
  /** How many findings would be leaks, but changed too recently to be judged. */
  tooYoung?: number;
  news: Record<News, number>;
  /** The most urgent findings, which the alert shows. `omitted` is the number of findings that were left out. */
  items: DigestItem[];
  omitted: number;
  gaps: { opened: string[]; closed: string[]; standing: string[] };
  savings?: Savings;
  /** In a weekly digest: the questions that this route has not answered, and the titles of the costliest. */
  unanswered?: Total & { titles: string[] };
}

/** "Do you still need this?", about the unused storage of one app or series. */
export interface Question {
  id: string;
  title: string;
  reason: QuestionReason;
  /** Why the owner is asked, as a sentence. */
  why: string;
  /** How many findings the question covers. `rows` has only the costliest. */
  count: number;
  rows: FindingRow[];
  sizeGiB: number;
  /** The sum of the known costs. Null if none is known. */
  monthlyCost: number | null;
  /** The latest use of any of the storage. Null if the last use of some of it is not known. */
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

/** An alert that is waiting to be sent to one channel, such as Slack or SNS, of its alert route. */
export interface OutboxEntry {
  id: string;
  /**
   * The channel's name. It can be any string, since a later release may have stored a channel that this release lacks.
   */
  channel: string;
  message: Message;
  /** True if the alert was sent once and the channel did not respond, so the alert may already have arrived. */
  unanswered?: boolean;
  /** Why the channel did not accept the message at the most recent attempt. */
  failure?: string;
}

export const isOver = (news: News | null): boolean => news === "resolved" || news === "withdrawn";
