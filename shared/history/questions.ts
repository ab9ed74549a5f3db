import { weightOf } from "../audit/totals.ts";
import { Multimap } from "../util/multimap.ts";
import { DAY, formatDay } from "../util/time.ts";
import { type FindingRecord, isSnoozed, type Silence } from "./record.ts";

// Decides when to ask an owner "Do you still need this?". A question only asks: nothing follows from silence.

export type QuestionReason = "keep-ended" | "left-behind" | "likely-waste";

/** Where the question about one finding stands. It is dropped when a person keeps the storage. */
export interface QuestionState {
  reason: QuestionReason;
  /** False once the reason no longer holds. The state is kept, so that a reason which returns is not asked as new. */
  isOpen: boolean;
  /** The number of the audit that raised the question. */
  raisedIn: number;
  /** When the question was first sent. Absent while it waits for a weekly digest. */
  askedAt?: number;
  /** The number of the audit that last sent the question. */
  lastAskedIn?: number;
}

/** The most questions in one message. Any more wait for the weekly digest, in which they take turns. */
const MOST_QUESTIONS = { atOnce: 5, weekly: 8 };
/** The most findings in one question, which keeps its page quick and its form small. */
const MOST_IN_A_QUESTION = 200;

/** The last day that an answer of keep suggests. */
export const defaultLastDay = (now: number): string => formatDay(now + 90 * DAY);

type Kept = Pick<FindingRecord, "subject" | "keptByHand">;

/** The last day of the keep marks that pv-auditor wrote on the storage. Undefined if there is none, or one has no end. */
export function lastDayOfKeep({ subject, keptByHand }: Kept): string | undefined {
  const days = (subject.keepNotes ?? []).map((note) => note.match(/^until[ -](\d{4}-\d\d-\d\d)/)?.[1]);
  return keptByHand || days.includes(undefined) ? undefined : days.sort().at(-1);
}

export function hasKeepEnded(record: Kept & Pick<FindingRecord, "keptByPerson">, now: number): boolean {
  const lastDay = lastDayOfKeep(record);
  return !record.keptByPerson && lastDay !== undefined && lastDay < formatDay(now);
}

function reasonToAsk(record: FindingRecord, now: number): QuestionReason | undefined {
  const { verdict, leakOn, outlook, snapshot, quarantinedUntil } = record.finding;
  // pv-auditor deletes no snapshot but its own, and storage in quarantine has been decided already.
  if (snapshot || quarantinedUntil || !["leak", "idle", "kept"].includes(verdict)) return undefined;
  if (hasKeepEnded(record, now)) return "keep-ended";
  if (leakOn) return "left-behind";
  return outlook === "likely-waste" ? "likely-waste" : undefined;
}

/** Brings a record's question up to date with its finding. */
export function withQuestion(record: FindingRecord, audit: number, now: number): FindingRecord {
  const { question, keptByPerson, resolvedAt, finding } = record;
  if (resolvedAt || finding.verdict === "unknown") return record;
  if (keptByPerson) return { ...record, question: undefined };
  const reason = reasonToAsk(record, now);
  if (!reason) return { ...record, question: question && { ...question, isOpen: false } };
  const isNew = !question || (reason === "keep-ended" && question.reason !== reason);
  return {
    ...record,
    question: isNew ? { reason, isOpen: true, raisedIn: audit } : { ...question, reason, isOpen: true },
  };
}

export interface QuestionContext {
  audit: number;
  now: number;
  isWeekly: boolean;
  silence: ReadonlyMap<string, Silence>;
}

/** The findings of one app or series that one question covers, the costliest first. */
export type QuestionGroup = [FindingRecord, ...FindingRecord[]];

const weightOfGroup = (group: readonly FindingRecord[]): number =>
  group.reduce((sum, { finding }) => sum + weightOf(finding), 0);

/** Groups the open questions of each alert route by app, the costliest first. Snoozed findings are left out. */
export function openQuestionsByRoute(
  records: readonly FindingRecord[],
  { silence, now }: Pick<QuestionContext, "silence" | "now">,
): Multimap<QuestionGroup> {
  const open = records
    .filter(({ question, resolvedAt, finding }) => question?.isOpen && !resolvedAt && finding.verdict !== "unknown")
    .filter(({ key }) => !isSnoozed(silence.get(key), now))
    .sort((a, b) => weightOf(b.finding) - weightOf(a.finding));
  const byApp = Multimap.of(open, ({ key, route, finding: { cluster, namespace, app } }) =>
    JSON.stringify([route, cluster, namespace, app ?? key]),
  );
  const groups = [...byApp.entries()]
    .map(([, group]) => ({ group: group.slice(0, MOST_IN_A_QUESTION) as QuestionGroup, weight: weightOfGroup(group) }))
    .sort((a, b) => b.weight - a.weight)
    .map(({ group }) => group);
  return Multimap.of(groups, ([{ route }]) => route);
}

export const isAskedIn = (audit: number, group: QuestionGroup): boolean =>
  group.some(({ question }) => question?.lastAskedIn === audit);

/**
 * Chooses the questions that this audit sends, and marks their records. The records are saved before the questions are
 * sent, so an audit that is run again after a crash chooses the same ones.
 */
export function markAsked(records: readonly FindingRecord[], context: QuestionContext): FindingRecord[] {
  const { audit, now, isWeekly } = context;
  const lastAskedIn = (group: QuestionGroup): number =>
    isAskedIn(audit, group) ? -1 : Math.min(...group.map(({ question }) => question?.lastAskedIn ?? 0));
  const choose = (groups: readonly QuestionGroup[]): QuestionGroup[] =>
    isWeekly
      ? groups.toSorted((a, b) => lastAskedIn(a) - lastAskedIn(b)).slice(0, MOST_QUESTIONS.weekly)
      : groups
          .filter((group) => group.some(({ question }) => question?.raisedIn === audit))
          .slice(0, MOST_QUESTIONS.atOnce);
  const chosen = new Set(
    [...openQuestionsByRoute(records, context).entries()].flatMap(([, groups]) => choose(groups).flat()),
  );
  return records.map((record) =>
    record.question && chosen.has(record)
      ? { ...record, question: { ...record.question, askedAt: record.question.askedAt ?? now, lastAskedIn: audit } }
      : record,
  );
}
