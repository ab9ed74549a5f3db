import { isIrreversible, type Subject } from "../actions/plan.ts";
import { toCents } from "../audit/cost.ts";
import type { Config } from "../config/schema.ts";
import type { Finding, Offer, Verdict } from "../model/report.ts";
import { DAY } from "../util/time.ts";
import type { Link } from "./links.ts";
import type { VerdictChange } from "./verdicts.ts";

/** `withdrawn` is a leak that has turned out idle or kept: its storage is still there, and still costs. */
export type News = "new" | "deletable" | "resolved" | "withdrawn";

/** The stored record of one finding, which is updated by each audit. */
export interface FindingRecord {
  /** The key is built on the disk id or PV uid, so that a leak's history outlasts a change of rule. */
  key: string;
  finding: Finding;
  subject: Subject;
  chain: Link[];
  route: string;
  firstSeenAt: number;
  /** When the grace period began. */
  leakSince?: number;
  /** Since when audits have been unable to confirm the leak. */
  blindSince?: number;
  /** How long outages have paused the grace period. */
  pausedMs?: number;
  /** The storage has just changed, so a delete's own audit would not find the leak before this time. */
  settlesAt?: number;
  /** The date of last use that the cluster gives, if that is only the date of pv-auditor's own change. */
  ownDate?: string | null;
  /** The finding's verdicts over time. Absent while the finding has had only one. */
  verdicts?: VerdictChange[];
  /** When the finding closed. */
  resolvedAt?: number;
  /** When the storage that a delete removed was restored, after which the finding no longer counts as resolved. */
  restoredAt?: number;
  /**
   * The finding closed with its storage still there, as when the config now ignores it. Nobody is told that it is
   * resolved.
   */
  unreported?: boolean;
  /** The uid of the finding's cluster. An action on the finding works only on that cluster. */
  clusterUid?: string;
  /** A person wrote one of its keep marks, so Lambda and `serve` may not remove that mark. */
  keptByHand?: boolean;
  /** Only an earlier audit shows that Kubernetes made the disk, so the command line does not find it. */
  onlyInMemory?: boolean;
  /** What the last alert said about the finding. */
  told?: { verdict: Verdict; deletable: boolean };
  /** The news to announce. It is saved before it is sent, so that an audit which dies in between loses nothing. */
  news?: { audit: number; kind: News };
}

/** The keys under which a finding about this storage may be stored: as data at risk, or as unused storage. */
export const keysOf = ({ target: { volume, claim, disk, snapshot }, rule, recordKey }: Subject): string[] =>
  [recordKey, volume && `${volume.uid}.${rule}`, disk?.id, snapshot?.id, (volume ?? claim)?.uid].filter(
    (key) => key !== undefined,
  );

/** A snooze or, with no `until`, a dismissal. Ending a snooze sets `until` to that moment. */
export interface Silence {
  key: string;
  by: string;
  at: number;
  until?: number;
  /** The snoozes before this one, oldest first. */
  earlier?: Pick<Silence, "by" | "at" | "until">[];
}

export const isSnoozed = (silence: Silence | undefined, now: number): boolean => (silence?.until ?? 0) > now;

/** As much of a record as a list or an alert shows. */
export type FindingRow = Omit<Finding, "evidence" | "signals" | "remedy" | "prevention" | "withheld"> &
  Pick<FindingRecord, "key" | "subject" | "firstSeenAt" | "leakSince" | "pausedMs" | "settlesAt" | "keptByHand"> & {
    /** The finding's alert route. It may be absent from a stored row until the next audit. */
    route?: string;
  };

export function rowOf(record: FindingRecord): FindingRow {
  const { finding, key, subject, firstSeenAt, leakSince, pausedMs, settlesAt, keptByHand, route } = record;
  const {
    evidence: _evidence,
    signals: _signals,
    remedy: _remedy,
    prevention: _prevention,
    withheld: _withheld,
    ...brief
  } = finding;
  return { ...brief, key, subject, firstSeenAt, leakSince, pausedMs, settlesAt, keptByHand, route };
}

type Policy = Config["actions"];

/** When the grace period ends. Undefined if the dashboard offers no delete, as for storage with no snapshot. */
export function deleteOpensAt(row: FindingRow, policy: Policy): number | undefined {
  const { actions, subject, leakSince, pausedMs = 0, settlesAt = 0 } = row;
  const offered = policy.enabled && actions.includes("delete") && !isIrreversible({ ...subject, kind: "delete" });
  return offered && leakSince !== undefined
    ? Math.max(leakSince + policy.gracePeriod + pausedMs, settlesAt)
    : undefined;
}

/** The actions that a person may approve on a finding now. */
export function offersOf(row: FindingRow, policy: Policy, now: number): Offer[] {
  if (!policy.enabled) return [];
  const isOpen = now >= (deleteOpensAt(row, policy) ?? Number.POSITIVE_INFINITY);
  return row.actions.filter((offer) => (offer === "delete" ? isOpen : offer !== "unkeep" || !row.keptByHand));
}

/** AWS bills by a month of 730 hours. */
export const MONTH = (365 * DAY) / 12;

export function costSoFar({ monthlyCost, unusedSince, firstSeenAt }: FindingRow, now: number): number | null {
  const since = unusedSince ? Date.parse(unusedSince) : firstSeenAt;
  return monthlyCost === null ? null : toCents((monthlyCost * Math.max(0, now - since)) / MONTH);
}

/** A finding's main fields, as programs are sent them. Fields may be added, but never renamed or removed. */
export function findingJson(row: FindingRow): object {
  const { id, rule, verdict, cluster, namespace, claim, volume, disk, snapshot, sizeGiB, monthlyCost, cause, summary } =
    row;
  return {
    id,
    rule,
    verdict,
    provider: row.provider ?? null,
    cluster,
    namespace,
    claim,
    volume,
    disk,
    snapshot,
    sizeGiB,
    monthlyCost,
    cause,
    summary,
    owner: row.owner ?? null,
    unusedSince: row.unusedSince,
    unusedSinceSource: row.unusedSinceSource,
    unusedAtLeast: row.unusedAtLeast,
    leakOn: row.leakOn,
    quarantinedUntil: row.quarantinedUntil,
    outlook: row.outlook,
    firstSeen: new Date(row.firstSeenAt).toISOString(),
  };
}
