import type { ActionState } from "../actions/action.ts";
import type { Plan } from "../actions/plan.ts";
import type { FindingRow, News } from "../history/record.ts";
import type { Savings } from "../history/savings.ts";
import type { Total, Verdict } from "../model/report.ts";

// The types of alert messages, before they are formatted for a channel. A message holds no links, because links are
// signed only when the message is sent.

interface Common {
  /** The id is the same on every channel, and when a message is sent again. */
  id: string;
  at: number;
  route: string;
  scope: string | null;
}

export interface DigestItem {
  /** Null for a finding that has not changed, and is listed only because it is still open. */
  news: News | null;
  row: FindingRow;
}

/** A scope's findings: `summary` after its first audit, `news` for what changed, `weekly` for what is still open. */
export interface Digest extends Common {
  type: "summary" | "news" | "weekly";
  totals: Record<Verdict, Total>;
  /** How many findings would be leaks, but changed too recently to be judged. */
  tooYoung?: number;
  news: Record<News, number>;
  /** The most pressing findings. `omitted` counts the rest. */
  items: DigestItem[];
  omitted: number;
  gaps: { opened: string[]; closed: string[]; standing: string[] };
  savings?: Savings;
}

export interface Notice extends Common {
  type: "action" | "batch" | "expiry" | "test";
  title: string;
  lines: string[];
  urgent: boolean;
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

/** One message for one channel of its route. */
export interface OutboxEntry {
  id: string;
  /**
   * The channel's name. It can be any string, since a later release may have stored a channel that this release lacks.
   */
  channel: string;
  message: Message;
  /** The message was sent once and no response came, so it may have arrived. */
  unanswered?: boolean;
  /** Why the channel did not accept the message at the most recent attempt. */
  failure?: string;
}

export const isOver = (news: News | null): boolean => news === "resolved" || news === "withdrawn";
