import type { Config } from "../config/schema.ts";
import { describeGaps, type Gap, isUnreadList, keyOfGap } from "../model/gaps.ts";
import { needsAPerson } from "../model/report.ts";
import { type FindingRecord, type News, offersOf, rowOf, type Silence } from "./record.ts";

// Decides which findings to alert on: those whose storage changed, and not those that only became (un)readable.

interface NewsContext {
  audit: number;
  now: number;
  config: Config;
  silence: ReadonlyMap<string, Silence>;
}

export function withNews(
  record: FindingRecord,
  { audit, now, config, silence }: NewsContext,
  inDoubt: boolean,
): FindingRecord {
  const { finding, told, resolvedAt, unreported, key } = record;
  const hush = silence.get(key);
  const hushed = hush !== undefined && (hush.until ?? Number.POSITIVE_INFINITY) > now;
  const tell = (kind: News, next: FindingRecord["told"]): FindingRecord => ({
    ...record,
    told: next,
    news: hushed ? undefined : { audit, kind },
  });

  if (resolvedAt) return !told ? record : unreported ? { ...record, told: undefined } : tell("resolved", undefined);
  // An unknown verdict is reported only as a coverage gap, so that a flaky cluster does not repeat all its findings.
  if (finding.verdict === "unknown") return record;
  if (!needsAPerson(finding.verdict)) return told && !inDoubt ? tell("withdrawn", undefined) : record;
  if (hushed) return record;

  const state = {
    verdict: finding.verdict,
    deletable: offersOf(rowOf(record), config.actions, now).includes("delete"),
  };
  if (told?.verdict !== state.verdict) return tell("new", state);
  // "Deletable" is announced once: a delete that was withheld for a while and is offered again is not news.
  if (state.deletable && !told.deletable)
    return tell(record.news?.audit === audit ? record.news.kind : "deletable", state);
  return record;
}

export interface GapNews {
  opened: string[];
  closed: string[];
  standing: string[];
  /** The gaps that people will know of after this audit's digest, which the next audit compares with. */
  told: Gap[];
}

/** Finds the gaps that opened and closed. */
export function gapNews(known: readonly Gap[], gaps: readonly Gap[]): GapNews {
  const standing = describeGaps(gaps);
  // While a list is unread, the gaps that are derived from that list can be neither seen nor ruled out, so the known
  // ones are kept.
  const told = gaps.some(isUnreadList)
    ? [
        ...gaps.filter((gap) => isUnreadList(gap) || isDirect(gap)),
        ...known.filter((gap) => !isUnreadList(gap) && !isDirect(gap)),
      ]
    : [...gaps];
  const onlyIn = (some: readonly Gap[], others: readonly Gap[]): Gap[] => {
    const keys = new Set(others.map(keyOfGap));
    return some.filter((gap) => !keys.has(keyOfGap(gap)));
  };
  // One sentence may describe the gaps of several lists, so it is reported as closed only when they all are.
  const stillOpen = describeGaps(known.filter((gap) => onlyIn([gap], told).length === 0));
  return {
    opened: describeGaps(onlyIn(told, known)),
    closed: describeGaps(onlyIn(known, told)).filter((gap) => !stillOpen.includes(gap)),
    standing,
    told,
  };
}

const isDirect = ({ code }: Gap): boolean => code === "dropped-cluster";
