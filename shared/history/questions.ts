import { weightOf } from "../audit/totals.ts";
import { Multimap } from "../util/multimap.ts";
import { DAY, formatDay, HOUR } from "../util/time.ts";
import { type FindingRecord, isSnoozed, type Silence } from "./record.ts";

// Decides when to ask the owner of unused storage "Do you still need this?". If the owner does not answer, no action is
// taken because of that.

export type QuestionReason = "keep-ended" | "left-behind" | "likely-waste";

/**
 * Tracks the question "Do you still need this?" that is sent to the owner of one finding's storage. This state is
 * dropped when a person marks the storage to be kept.
 */
export interface QuestionState {
  reason: QuestionReason;
  /**
   * False once there is no longer a reason to ask the owner whether the storage is needed. The state is kept, so that
   * if the reason returns, the question is not treated as a new one.
   */
  isOpen: boolean;
  /** The sequence number of the audit that found a reason to ask the owner whether the storage is needed. */
  raisedIn: number;
  /** When the owner was first asked whether the storage is needed. Absent while that waits for a weekly digest. */
  askedAt?: number;
  /** The sequence number of the audit that last asked the owner whether the storage is needed. */
  lastAskedIn?: number;
}

/**
 * The most "Do you still need this?" questions in one message to storage owners. Any more wait for the weekly digest,
 * which includes the least recently asked ones first.
 */
const MOST_QUESTIONS = { atOnce: 5, weekly: 8 };
/**
 * The most findings that one "Do you still need this?" question to an owner covers. The limit keeps the web page for
 * the answer quick, and its form small.
 */
const MOST_IN_A_QUESTION = 200;
/** A daily audit may run a little early. */
const ALMOST_A_DAY = DAY - HOUR;

/** The default date until which storage is kept when its owner answers that it is still needed. */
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
  // Owners are not asked whether they need a snapshot, because pv-auditor deletes only its own snapshots. Nor are they
  // asked about a PV in quarantine, because its deletion has already been decided.
  if (snapshot || quarantinedUntil || !["leak", "idle", "kept"].includes(verdict)) return undefined;
  if (hasKeepEnded(record, now)) return "keep-ended";
  if (leakOn) return "left-behind";
  return outlook === "likely-waste" ? "likely-waste" : undefined;
}

/**
 * Opens, closes or drops the "Do you still need this?" question to the storage's owner in a finding's record, to match
 * the latest finding.
 */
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

/**
 * The findings that one "Do you still need this?" question to an owner covers, the costliest first. They belong to one
 * app, or to PVCs whose names differ only in their numbers.
 */
export type QuestionGroup = [FindingRecord, ...FindingRecord[]];

const weightOfGroup = (group: readonly FindingRecord[]): number =>
  group.reduce((sum, { finding }) => sum + weightOf(finding), 0);

/**
 * For each alert route, groups the findings that have an open "Do you still need this?" question by app, the costliest
 * group first. Snoozed findings are left out.
 */
export function openQuestionsByRoute(
  records: readonly FindingRecord[],
  { silence, now }: Pick<QuestionContext, "silence" | "now">,
): Multimap<QuestionGroup> {
  const open = records
    .filter(({ question, resolvedAt, finding }) => question?.isOpen && !resolvedAt && finding.verdict !== "unknown")
    .filter(({ key, isDeleteApproved }) => !isDeleteApproved && !isSnoozed(silence.get(key), now))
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
 * Chooses which "Do you still need this?" questions this audit sends to storage owners, and marks their findings'
 * records as asked. The records are saved before the questions are sent, so an audit that is run again after a crash
 * chooses the same ones.
 */
export function markAsked(records: readonly FindingRecord[], context: QuestionContext): FindingRecord[] {
  const { audit, now, isWeekly } = context;
  const lastAskedIn = (group: QuestionGroup): number =>
    isAskedIn(audit, group) ? -1 : Math.min(...group.map(({ question }) => question?.lastAskedIn ?? 0));
  const wasAskedWithin = (ms: number, group: QuestionGroup): boolean =>
    group.some(({ question }) => question?.askedAt && question.lastAskedIn !== audit && now - question.askedAt < ms);
  const choose = (groups: readonly QuestionGroup[]): QuestionGroup[] => {
    if (isWeekly) return groups.toSorted((a, b) => lastAskedIn(a) - lastAskedIn(b)).slice(0, MOST_QUESTIONS.weekly);
    // Storage that was left behind since the first audit may become a leak before its turn in a weekly digest comes. So
    // any that did not fit in an earlier message is sent on the following days.
    const isQuietDay = !groups.some((group) => wasAskedWithin(ALMOST_A_DAY, group));
    const isDue = ({ question }: FindingRecord): boolean =>
      question?.raisedIn === audit ||
      (isQuietDay && question?.reason === "left-behind" && question.raisedIn > 1 && !question.askedAt);
    return groups
      .filter((group) => isAskedIn(audit, group) || (group.some(isDue) && !wasAskedWithin(7 * DAY, group)))
      .slice(0, MOST_QUESTIONS.atOnce);
  };
  const chosen = new Set(
    [...openQuestionsByRoute(records, context).entries()].flatMap(([, groups]) => choose(groups).flat()),
  );
  return records.map((record) =>
    record.question && chosen.has(record)
      ? { ...record, question: { ...record.question, askedAt: record.question.askedAt ?? now, lastAskedIn: audit } }
      : record,
  );
}
