import type { Action } from "../actions/action.ts";
import { digestOf, subjectOf } from "../actions/plan.ts";
import type { Examination, Examined } from "../audit/audit.ts";
import { type Chain, chainsByObject, diskIdOf, isBeingDeleted } from "../audit/chain.ts";
import { isLive } from "../audit/cluster-index.ts";
import { mayUseDisks } from "../audit/coverage.ts";
import { originOfDisk } from "../audit/dialect.ts";
import { isResourcePath } from "../audit/identity.ts";
import type { CloudList, Inventory } from "../audit/inventory.ts";
import { keepMarksOn } from "../audit/keep-marks.ts";
import { isWaste } from "../audit/report.ts";
import { formerClaimOf } from "../audit/rules/orphans.ts";
import type { Config } from "../config/schema.ts";
import { minAgeOf } from "../config/scopes.ts";
import { clusterUid, IDENTITY_NAMESPACE } from "../kubernetes/storage.ts";
import { type Grace, graceInDoubt, graceOfLeak, unusedSinceOf, wasUnaudited } from "./grace.ts";
import { mayOutliveItsVolume } from "./left-behind.ts";
import { linksOf } from "./links.ts";
import { withNews } from "./news.ts";
import type { FindingRecord, Silence } from "./record.ts";
import { router } from "./routing.ts";
import { verdictsAfter } from "./verdicts.ts";

export interface AuditRun {
  scope: string;
  /** This audit's number. A retry has the same one. */
  audit: number;
  now: number;
  config: Config;
  inventory: Inventory;
  silence: ReadonlyMap<string, Silence>;
  /** By key, the actions on the storage of each record that `changedRecords` returned. */
  actions: ReadonlyMap<string, readonly Action[]>;
  /** When the audit before this one began. */
  lastAuditAt?: number;
  /** An area that the last audit read is no longer in the config. */
  readsLess?: boolean;
}

export const dataLeftKey = (volumeUid: string): string => `${volumeUid}.backing-data-left`;

/** Returns the function that gives each finding its record's key. */
function keysAfter(before: readonly FindingRecord[]): (examined: Examined) => string {
  const keyByUid = new Map<string | undefined, string>();
  for (const { key, subject, finding } of before.toSorted((a, b) => Number(!a.resolvedAt) - Number(!b.resolvedAt))) {
    const { disk, volume } = subject.target;
    if (disk?.uid && isWaste(finding.verdict))
      for (const uid of [disk.uid, volume?.uid ?? disk.uid]) keyByUid.set(uid, key);
  }
  return ({ finding, chain }) => {
    const { vanished, volume, claim, disk } = chain;
    if (vanished) return dataLeftKey(vanished.uid);
    const object = (volume ?? claim)?.uid ?? finding.id;
    if (!isWaste(finding.verdict)) return `${object}.${finding.rule}`;
    const id = diskIdOf(chain) ?? finding.snapshot;
    if (!isResourcePath(id)) return id ?? object;
    // A path can be a later disk's too, and was not known to earlier releases, whose keys were the volumes' uids. So a
    // record keeps the key that it began with, for as long as either its volume or its disk lasts.
    return keyByUid.get(volume?.uid) ?? keyByUid.get(disk?.uid) ?? volume?.uid ?? digestOf(id, disk?.uid);
  };
}

/** The leaks that this audit does not find as they were, and other waste with a new date. Our own action may be why. */
export function changedRecords(before: readonly FindingRecord[], { examined, tooYoung }: Examination): FindingRecord[] {
  const keyOf = keysAfter(before);
  const found = new Map([...tooYoung, ...examined].map((entry) => [keyOf(entry), entry.finding]));
  return before.filter(({ key, finding, resolvedAt, ownDate }) => {
    if (resolvedAt || !isWaste(finding.verdict)) return false;
    const now = found.get(key);
    const hasNewDate = now && now.unusedSince !== finding.unusedSince && now.unusedSince !== ownDate;
    return hasNewDate || (finding.verdict === "leak" && (now?.id !== finding.id || now.verdict !== "leak"));
  });
}

const isDeleteRunning = (key: string, { actions }: AuditRun): boolean =>
  actions.get(key)?.some(({ plan, state }) => plan.kind === "delete" && state === "running") ?? false;

/** Every record of the scope as it should now stand. Pure. */
export function reconcile(stored: readonly FindingRecord[], examination: Examination, run: AuditRun): FindingRecord[] {
  const { examined, tooYoung, chains } = examination;
  const { inventory, config, lastAuditAt = run.now } = run;
  const markBlind = (record: FindingRecord): FindingRecord =>
    record.resolvedAt || record.leakSince === undefined ? record : { ...record, blindSince: lastAuditAt };
  const before = wasUnaudited(config.schedule, lastAuditAt, run.now) ? stored.map(markBlind) : stored;
  const unseen = new Map(before.map((record) => [record.key, record]));
  const open = new Set(before.filter(({ resolvedAt }) => !resolvedAt).map(({ key }) => key));
  const seen = new Map<string, FindingRecord>();
  const keyOf = keysAfter(before);
  const routeOf = router(run.config.alerts.routes, inventory);
  const isOtherAccount = examination.report.coverage.codes.some(({ code }) => code === "foreign-disk-list");
  const isInDoubt = couldBeMissed(inventory, isOtherAccount);

  // A change makes a chain young again, which must not end the finding that it already has.
  const young = new Set(tooYoung.filter((entry) => open.has(keyOf(entry))));
  for (const entry of [...examined, ...young]) {
    const { finding, chain } = entry;
    const key = keyOf(entry);
    // With volumes unread, a hazard would get a different key and be announced as new, so it is skipped.
    if (!isWaste(finding.verdict) && chain.clusterIndex?.inventory.unread.some(({ list }) => list === "volumes"))
      continue;
    // A cluster restored from another's backup can share its uids.
    const unique = seen.has(key) ? `${key}.${finding.id}` : key;
    const earlier = unseen.get(unique);
    const replacesEarlier = earlier && open.has(unique) && finding.id !== earlier.finding.id;
    const isOurWork = isDeleteRunning(unique, run) && ["leak", "unknown"].includes(finding.verdict);
    // Keep the earlier record, because a half-done delete or an unread list gives a less accurate finding.
    if (replacesEarlier && (isOurWork || (finding.verdict === "unknown" && isInDoubt(earlier)))) continue;
    seen.set(unique, {
      ...sighted(unique, entry, earlier, run),
      route: routeOf(entry, earlier?.route),
      settlesAt: young.has(entry) ? run.now + minAgeOf(run.config) : undefined,
    });
    unseen.delete(unique);
  }

  const byObject = unseen.size > 0 ? chainsByObject(chains) : new Map<string, Chain>();
  const missed = [...unseen.values()].map((record) => {
    if (record.resolvedAt) return record;
    if (isInDoubt(record)) return unconfirmed(record, run.now);
    return whenNotFound(
      record,
      byObject.get(record.finding.disk ?? record.finding.snapshot ?? "") ?? byObject.get(record.key),
      seen.has(dataLeftKey(record.key)),
      run,
    );
  });
  return [...seen.values(), ...missed].map((record) => withNews(record, run, isInDoubt(record)));
}

function sighted(
  key: string,
  entry: Examined,
  earlier: FindingRecord | undefined,
  { scope, now, actions, inventory, config }: AuditRun,
): Omit<FindingRecord, "route"> {
  const { finding, chain } = entry;
  const open = earlier?.resolvedAt ? undefined : earlier;
  const { unusedSince, ownDate } = unusedSinceOf(finding, open, actions.get(key) ?? [], now);
  const graceOf = (): Grace => {
    if (finding.verdict === "unknown") return graceInDoubt(open ?? {}, now);
    if (finding.verdict !== "leak") return {};
    const usedAt = unusedSince && unusedSince !== open?.finding.unusedSince ? Date.parse(unusedSince) : 0;
    return earlier ? graceOfLeak(open, usedAt, config.actions.gracePeriod, now) : { leakSince: usedAt || now };
  };
  const orphan = finding.rule === "orphaned-disk" ? chain.disk : undefined;
  const origin = orphan && originOfDisk(orphan);
  const identityNamespace = chain.clusterIndex?.namespaces.get(IDENTITY_NAMESPACE);
  return {
    key,
    finding: { ...finding, unusedSince },
    subject: {
      ...subjectOf(scope, entry),
      formerClaim: orphan && formerClaimOf(orphan, inventory),
      recordKey: isResourcePath(finding.disk ?? finding.snapshot) ? key : undefined,
    },
    chain: linksOf(entry),
    firstSeenAt: open?.firstSeenAt ?? now,
    ...graceOf(),
    ownDate,
    verdicts: earlier && verdictsAfter(earlier, finding.verdict, now),
    clusterUid: identityNamespace && clusterUid([identityNamespace]),
    keptByHand: keepMarksOn(chain).some(({ byHand }) => byHand) || undefined,
    onlyInMemory: (origin && !origin.isForVolume && !origin.node) || undefined,
    told: earlier?.told,
    news: earlier?.news,
  };
}

/** Updates a record whose finding this audit did not see. Waste is resolved only when its storage is gone or in use. */
function whenNotFound(
  record: FindingRecord,
  chain: Chain | undefined,
  dataIsLeft: boolean,
  run: AuditRun,
): FindingRecord {
  const closed = { ...record, resolvedAt: run.now };
  const { finding, subject } = record;
  const { namespaces, rules } = run.config.audit.ignore;
  const isIgnored = rules.includes(finding.rule) || namespaces.includes(finding.namespace ?? "");
  const isOutOfSight = run.readsLess && (finding.disk ?? finding.snapshot) && !chain?.disk && !chain?.snapshot;
  if (isIgnored || isOutOfSight || dataIsLeft) return { ...closed, unreported: true };
  const wasRead = subject.target.disk ?? subject.target.snapshot;
  if (!chain && mayOutliveItsVolume({ ...finding, disk: subject.target.disk?.id ?? null }))
    return { ...closed, unreported: true };
  if (!isWaste(finding.verdict) || !chain || (wasRead && !chain.disk && !chain.snapshot)) return closed;
  if (chain.pods.some(isLive) || chain.disk?.status === "attached") return closed;
  if (isDeleteRunning(record.key, run)) return record;
  // Claims and volumes are listed a moment apart, so a Bound volume's claim may just have gone.
  if (isBeingDeleted(chain) || (chain.volume?.phase === "Bound" && !chain.claim)) return noted(record, BEING_DELETED);
  return { ...closed, unreported: true };
}

/** Returns a test of whether a record's finding could have been missed, because what would show it was not read. */
function couldBeMissed(
  { clusters, cloud, memory }: Inventory,
  isOtherAccount: boolean,
): (record: FindingRecord) => boolean {
  const isUnread = (...lists: CloudList[]): boolean =>
    cloud?.unread.some(({ list, why }) => lists.includes(list) && why !== "omitted") ?? false;
  const isAnyDiskUserUnread = clusters.some((cluster) => cluster.unread.length > 0 && mayUseDisks(cluster, memory));
  const disks = new Set(cloud?.disks.map(({ id }) => id));
  return ({ finding: { rule, verdict, cluster, disk, snapshot }, subject: { target } }) => {
    if ((disk ?? snapshot) && isUnread("disks", "snapshots")) return true;
    if (isOtherAccount && (target.snapshot || (target.disk && !disks.has(target.disk.id)))) return true;
    // A disk that is gone costs nothing, whatever else could not be read.
    if (target.disk && isWaste(verdict) && !disks.has(target.disk.id)) return false;
    if (cluster === null) return Boolean(target.disk) && isAnyDiskUserUnread;
    if (!clusters.some(({ name }) => name === cluster))
      return (
        isUnread("clusters") ||
        Boolean(memory?.droppedClusters?.includes(cluster) || cloud?.otherClusters.some(({ name }) => name === cluster))
      );
    return clusters.some(({ name, unread }) => unread.length > 0 && (name === cluster || rule === "shared-disk"));
  };
}

const UNCONFIRMED = "The last audit could not check this, because something was not read.";
const BEING_DELETED = "Its objects are being deleted, and its storage is still there.";

function noted(record: FindingRecord, note: string): FindingRecord {
  const { evidence, actions } = record.finding;
  const rest = evidence.filter((fact) => fact !== UNCONFIRMED && fact !== BEING_DELETED);
  const finding = { ...record.finding, evidence: [note, ...rest], actions: actions.filter((it) => it !== "delete") };
  return { ...record, finding };
}

function unconfirmed(record: FindingRecord, now: number): FindingRecord {
  const { finding } = noted(record, UNCONFIRMED);
  const verdict = finding.verdict === "leak" ? "unknown" : finding.verdict;
  return {
    ...record,
    ...graceInDoubt(record, now),
    finding: { ...finding, verdict },
    verdicts: verdictsAfter(record, verdict, now),
  };
}
