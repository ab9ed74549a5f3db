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

// Everything that knows how earlier releases stored things. Items are migrated as they are read, and not rewritten.

/** Up to release 0.2, a delete saved the creator marks that it had seen as English phrases. */
function creatorMarkIdOf(phrase: string): string {
  const [, source, value] = phrase.match(/^the (label|annotation|field manager) (.*)$/s) ?? [];
  return source ? `${source.replace(" ", "-")}:${value}` : `gitops:${phrase}`;
}

/** Migrates an action or a receipt in place. */
export function migrateAction<Stored extends Action>(action: Stored): Stored {
  const saved: Saved & { signs?: string[] } = action.saved;
  if (saved.signs) saved.creatorMarks ??= saved.signs.map(creatorMarkIdOf);
  // Release 0.1.0 left a delete's outcome as it was when its snapshot expired.
  if (action.afterwards?.snapshotGoneAt) restateOutcome(action);
  return action;
}

/** In a row from release 0.1.0, the outcome still says that an expired snapshot holds the data. */
export const migrateActionRow = (row: ActionRow): ActionRow =>
  row.restorable || !row.outcome
    ? row
    : {
        ...row,
        outcome: row.outcome.replace(/Snapshot (\S+) holds the data\./, (_, id) => describeSnapshot(id, true)),
      };

/** Release 0.1.0 audited only AWS, knew no owners, and saved its gaps only as sentences. */
export function migrateScopeState(stored: ScopeState): ScopeState {
  const { leaks, pricing } = stored;
  return {
    ...stored,
    leaks: { ...leaks, owner: leaks.owner ?? (leaks.cause.length > 0 ? [{ name: "", ...sumOf(leaks.cause) }] : []) },
    pricing: { ...pricing, providers: pricing.providers ?? ["aws"] },
    // A gap that still stands is announced once more, since a sentence cannot be matched to it.
    toldGaps: stored.toldGaps ?? [],
  };
}

/**
 * Before a config could have projects and subscriptions, a GKE or AKS cluster was listed under an AWS account. When a
 * scope first reads such a cluster, this returns the records and snoozes that its PVs have under that account.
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
      // The grace period starts again, since no delete of this disk could be approved until now.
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

/** This item exists once every action has been listed under its storage. */
const ALL_ARE_LISTED: Key = { pk: "history#", sk: "complete" };
const AT_ONCE = { concurrency: 16 };

/**
 * Up to release 0.2, an action was not listed under its storage. Until `listAll` has finished, it is found by the
 * trail.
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

  /** The ids of all actions, by the keys of their storage. Undefined once every action is listed. */
  async idsByKey(): Promise<Multimap<string> | undefined> {
    if (await this.#isFinished()) return undefined;
    this.#scan ??= this.#scanTrail().catch((error) => {
      this.#scan = undefined;
      throw error;
    });
    return this.#scan;
  }

  /**
   * Lists each unlisted action, after giving it to `onFound`. It is safe to repeat, and stops once `shouldYield` is
   * true.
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
      // Only a restore's own record names the disk that it made.
      const action = isRestore ? await this.#actions.load(id) : undefined;
      for (const key of storageKeysOf(action ?? { plan: subject })) byKey.add(key, id);
    };
    await pMap(this.#allApproved(), add, AT_ONCE);
    return byKey;
  }
}

/** Up to release 0.2, a finding had no signals or outlook, and did not say where its last use came from. */
const WITHOUT_EVIDENCE = {
  unusedSinceSource: null,
  unusedAtLeast: false,
  leakOn: null,
  quarantinedUntil: null,
  outlook: null,
};

export const migrateFindingRow = (row: FindingRow): FindingRow => ({ ...WITHOUT_EVIDENCE, ...row });

export const migrateFindingRecord = (record: FindingRecord): FindingRecord =>
  record.finding.signals ? record : { ...record, finding: { ...record.finding, ...WITHOUT_EVIDENCE, signals: [] } };
