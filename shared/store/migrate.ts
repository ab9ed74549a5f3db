import pMap from "p-map";
import { type Action, type Saved, storageKeysOf } from "../actions/action.ts";
import { describeSnapshot, restateOutcome } from "../actions/lifecycle.ts";
import type { Subject } from "../actions/plan.ts";
import type { Config } from "../config/schema.ts";
import { type Scope, scopesOf } from "../config/scopes.ts";
import type { LastSeen } from "../history/last-seen.ts";
import type { FindingRecord, FindingRow, Silence } from "../history/record.ts";
import { clusterUid } from "../kubernetes/objects/storage.ts";
import type { Inventory } from "../model/inventory.ts";
import { sumOf } from "../report/breakdown.ts";
import { Multimap } from "../util/multimap.ts";
import type { ActionRow, ActionStore } from "./actions.ts";
import type { ScopeState } from "./scopes.ts";
import type { Store } from "./store.ts";
import type { Key, Table } from "./table.ts";

// This file holds all the code that handles data stored by earlier releases. Items are converted when they are read,
// and the converted form is not written back.

/**
 * Converts a creator mark (a label, annotation or field manager that shows which software created an object) to its id.
 * Up to release 0.2, a delete stored those marks as English phrases.
 */
function creatorMarkIdOf(phrase: string): string {
  const [, source, value] = phrase.match(/^the (label|annotation|field manager) (.*)$/s) ?? [];
  return source ? `${source.replace(" ", "-")}:${value}` : `gitops:${phrase}`;
}

/**
 * Converts a stored action, or a command-line receipt file, to the current format. The argument is modified in place.
 */
export function migrateAction<Stored extends Action>(action: Stored): Stored {
  const saved: Saved & { signs?: string[] } = action.saved;
  if (saved.signs) saved.creatorMarks ??= saved.signs.map(creatorMarkIdOf);
  // Release 0.1.0 did not update a delete's outcome text when the delete's snapshot expired.
  if (action.afterwards?.snapshotGoneAt) restateOutcome(action);
  return action;
}

/**
 * Corrects an action's list row from release 0.1.0, whose outcome text says that a snapshot holds the data even after
 * the snapshot has expired.
 */
export const migrateActionRow = (row: ActionRow): ActionRow =>
  row.restorable || !row.outcome
    ? row
    : {
        ...row,
        outcome: row.outcome.replace(/Snapshot (\S+) holds the data\./, (_, id) => describeSnapshot(id, true)),
      };

/**
 * Fills in the fields that a scope's state from release 0.1.0 lacks. That release audited only AWS, did not record who
 * owns storage, and saved coverage gaps only as sentences.
 */
export function migrateScopeState(stored: ScopeState): ScopeState {
  const { leaks, pricing } = stored;
  return {
    ...stored,
    leaks: { ...leaks, owner: leaks.owner ?? (leaks.cause.length > 0 ? [{ name: "", ...sumOf(leaks.cause) }] : []) },
    pricing: { ...pricing, providers: pricing.providers ?? ["aws"] },
    // Release 0.1.0 saved coverage gaps only as sentences, which cannot be compared with current gaps. So a gap that is
    // still open is announced one more time.
    toldGaps: stored.toldGaps ?? [],
  };
}

/**
 * In releases whose config had no Google projects or Azure subscriptions, a GKE or AKS cluster was listed under an AWS
 * account. When a scope outside AWS first reads one of those clusters, this function returns the finding records and
 * snoozes that the cluster's PVs have under the AWS account.
 */
export async function findRecordsInFormerScopes(
  scope: Scope,
  { clusters }: Inventory,
  lastSeen: readonly LastSeen[],
  { config, store }: { config: Config; store: Store },
): Promise<{ records: FindingRecord[]; silences: Silence[] }> {
  const isInAws = ({ account }: Scope): boolean => account?.cloud.name === "aws";
  const known = new Set(lastSeen.map(({ audited }) => audited?.uid));
  const fresh = isInAws(scope) ? [] : clusters.filter(({ namespaces }) => !known.has(clusterUid(namespaces)));
  const volumes = new Set(fresh.flatMap((cluster) => cluster.volumes.map(({ uid }) => uid)));
  const records: FindingRecord[] = [];
  const silences: Silence[] = [];
  for (const { id } of volumes.size > 0 ? scopesOf(config).filter(isInAws) : []) {
    const [theirs, silenceByKey] = await Promise.all([store.findings.inScope(id), store.findings.silencesInScope(id)]);
    for (const record of theirs.filter(({ subject }) => volumes.has(subject.target.volume?.uid ?? ""))) {
      const subject = { ...record.subject, scope: scope.id };
      // The grace period (the wait before a leaked disk may be deleted) starts again, because no delete of this disk
      // could be approved while the config listed its GKE or AKS cluster under an AWS account.
      if (!record.resolvedAt)
        records.push({ ...record, subject, news: undefined, leakSince: undefined, pausedMs: undefined });
      const silence = silenceByKey.get(record.key);
      if (silence) silences.push(silence);
    }
  }
  return { records, silences };
}

export interface ApprovedAction {
  id: string;
  subject: Subject;
  isRestore: boolean;
}

/** The key of a marker item, which exists once every action has been added to the index of actions by disk and PV. */
const ALL_ARE_LISTED: Key = { pk: "history#", sk: "complete" };
const AT_ONCE = { concurrency: 16 };

/**
 * Finds the actions that releases up to 0.2 saved, which are missing from the index of actions by disk and PV. Until
 * `listAll` has indexed them, they are found by scanning the audit trail.
 */
export class UnlistedActions {
  readonly #table: Table;
  readonly #actions: ActionStore;
  readonly #allApproved: () => AsyncIterable<ApprovedAction>;
  #areAllListed = false;
  #scan?: Promise<Multimap<string>>;

  constructor(table: Table, actions: ActionStore, allApproved: () => AsyncIterable<ApprovedAction>) {
    this.#table = table;
    this.#actions = actions;
    this.#allApproved = allApproved;
  }

  /**
   * Returns the ids of all actions in the audit trail, grouped by disk, PV or snapshot. Returns undefined once every
   * action has been indexed, because the scan is then unnecessary.
   */
  async idsByKey(): Promise<Multimap<string> | undefined> {
    if (await this.#isFinished()) return undefined;
    this.#scan ??= this.#scanTrail().catch((error) => {
      this.#scan = undefined;
      throw error;
    });
    return this.#scan;
  }

  /**
   * Adds each action from an earlier release to the index of actions by disk and PV, after passing the action to
   * `onFound`. The method is safe to run again, and stops early once `shouldYield` returns true.
   */
  async listAll(onFound: (action: Action) => Promise<void>, shouldYield: () => boolean): Promise<void> {
    if (await this.#isFinished()) return;
    const list = async ({ id }: ApprovedAction): Promise<void> => {
      const action = shouldYield() ? undefined : await this.#actions.load(id);
      if (!action || action.listedUnder) return;
      await onFound(action);
      await this.#actions.edit(id, () => true);
    };
    await pMap(this.#allApproved(), list, AT_ONCE);
    if (!shouldYield()) await this.#table.put({ key: ALL_ARE_LISTED, data: true });
  }

  async #isFinished(): Promise<boolean> {
    this.#areAllListed ||= (await this.#table.get(ALL_ARE_LISTED)) !== undefined;
    return this.#areAllListed;
  }

  async #scanTrail(): Promise<Multimap<string>> {
    const byKey = new Multimap<string>();
    const add = async ({ id, subject, isRestore }: ApprovedAction): Promise<void> => {
      // A restore is loaded in full, because its row in the audit trail does not name the disk that the restore
      // created.
      const action = isRestore ? await this.#actions.load(id) : undefined;
      for (const key of storageKeysOf(action ?? { plan: subject })) byKey.add(key, id);
    };
    await pMap(this.#allApproved(), add, AT_ONCE);
    return byKey;
  }
}

/**
 * Default values for findings stored by releases up to 0.2, which had no `signals` or `outlook` and did not record the
 * source of their last-use date.
 */
const WITHOUT_EVIDENCE = {
  unusedSinceSource: null,
  unusedAtLeast: false,
  leakOn: null,
  quarantinedUntil: null,
  outlook: null,
};

/**
 * Default values for findings stored by releases up to 0.3, which had no `storageClass` or `labels`, and did not let a
 * person delete idle or kept storage (`canOverride`).
 */
const WITHOUT_OVERRIDE = { storageClass: null, labels: {}, canOverride: false };

export const migrateFindingRow = (row: FindingRow): FindingRow => ({
  ...WITHOUT_EVIDENCE,
  ...WITHOUT_OVERRIDE,
  ...row,
});

export function migrateFindingRecord(record: FindingRecord): FindingRecord {
  const { finding } = record;
  if (finding.labels) return record;
  const evidence = "signals" in finding ? {} : { ...WITHOUT_EVIDENCE, signals: [] };
  return { ...record, finding: { ...record.finding, ...evidence, ...WITHOUT_OVERRIDE } };
}
