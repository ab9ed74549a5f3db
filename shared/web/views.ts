import { type Action, hasEnded, snapshotExpiryOf } from "../actions/action.ts";
import type { PricingOptions } from "../actions/consequences.ts";
import { objectsOf, type Subject } from "../actions/plan.ts";
import { commandOf } from "../audit/words.ts";
import { DEFAULT_SNAPSHOT_GROUP } from "../config/names.ts";
import type { Config } from "../config/schema.ts";
import { type Scope, scopesOf } from "../config/scopes.ts";
import type { Deployment } from "../deployment.ts";
import { type FindingRecord, keysOf, type Silence } from "../history/record.ts";
import { dialectOf } from "../providers/dialects.ts";
import type { Pause } from "../store/controls.ts";
import type { ScopeState } from "../store/scopes.ts";
import { isUndoableKeep, unkeepIdFor } from "./approve.ts";

// What pages are drawn from, gathered in one place so that links and sessions show the same thing.

/** Gives the whole command that does an action from the command line, in backticks. */
export type FixCommand = (action: string) => string;

function diskFlagsOf({ account, ...scope }: Scope): string[] {
  if ("read" in account && !account.read) return ["--no-cloud"];
  const group = "snapshotGroup" in account ? account.snapshotGroup : DEFAULT_SNAPSHOT_GROUP;
  return [
    ...(scope.cloud === "any" ? scope.areas : [scope.area]).flatMap((area) => dialectOf(area).flagsFor(area)),
    ...(scope.cloud === "azure" || group !== DEFAULT_SNAPSHOT_GROUP ? ["--snapshot-group", group] : []),
    ...(account.allClusters ? ["--all-clusters"] : []),
  ];
}

/** The command names the storage and not the finding, whose id depends on what the context is called. */
async function fixCommandFor(subject: Subject, { config, store }: Deployment): Promise<FixCommand> {
  const { volume, disk, snapshot, cluster } = subject.target;
  const scope = scopesOf(config).find(({ id }) => id === subject.scope);
  const clusters = (await store.scopes.get(subject.scope))?.clusters ?? (cluster ? [cluster] : []);
  const flags = [
    ...clusters.flatMap((name) => ["--context", config.clusters.find((it) => it.name === name)?.context ?? name]),
    ...(scope ? diskFlagsOf(scope) : []),
  ];
  const name = volume?.name ?? disk?.id ?? snapshot?.id ?? subject.findingId;
  return (action) => commandOf(["pv-auditor", "fix", name, "--action", action, ...flags]);
}

export interface FindingView {
  record: FindingRecord;
  /** The action that has its volume, or last had it. */
  latest?: Action;
  silence?: Silence;
  fixCommand: FixCommand;
  policy: Config["actions"];
  pricingOptions: PricingOptions;
  now: number;
}

export async function findingView(record: FindingRecord, deployment: Deployment): Promise<FindingView> {
  const { store, config, now } = deployment;
  const [latest, silence, fixCommand] = await Promise.all([
    store.actions.latestOn(objectsOf(record.subject)),
    store.findings.silence(record.subject.scope, record.key),
    fixCommandFor(record.subject, deployment),
  ]);
  return { record, latest, silence, fixCommand, policy: config.actions, pricingOptions: config.audit, now: now() };
}

export interface ActionView {
  action: Action;
  /** The latest restore of it or, for a keep, its unkeep. */
  undo?: Action;
  /** Another action that is at work on the same storage. */
  rival?: Action;
  /** For an action that did not finish: its finding, if that is still open. */
  standing?: { record: FindingRecord; fixCommand: FixCommand };
  snapshotKeptUntil?: number;
  pause?: Pause;
  actionsOn: boolean;
}

export async function actionView(id: string, deployment: Deployment): Promise<ActionView | undefined> {
  const { store, config } = deployment;
  const action = await store.actions.load(id);
  if (!action) return undefined;
  const [latest, pause, unkeep, standing] = await Promise.all([
    store.actions.latestOn(objectsOf(action.plan)),
    store.controls.pause(),
    isUndoableKeep(action) ? store.actions.load(unkeepIdFor(action)) : undefined,
    hasEnded(action) && action.state !== "done" ? standingFinding(action.plan, deployment) : undefined,
  ]);
  const undo = unkeep ?? (latest?.plan.undoes === id ? latest : undefined);
  const rival = latest && latest.id !== id && !hasEnded(latest) ? latest : undefined;
  const snapshotKeptUntil = snapshotExpiryOf(action, config.actions.snapshotRetention);
  return { action, undo, rival, standing, snapshotKeptUntil, pause, actionsOn: config.actions.enabled };
}

async function standingFinding(subject: Subject, deployment: Deployment): Promise<ActionView["standing"]> {
  const records = await Promise.all(keysOf(subject).map((key) => deployment.store.findings.get(subject.scope, key)));
  const record = records.find((found) => found && !found.resolvedAt);
  return record && { record, fixCommand: await fixCommandFor(record.subject, deployment) };
}

export interface ScopeView {
  id: string;
  state?: ScopeState;
  /** Why its last audit could not be finished. */
  failure?: string;
}

export async function scopeViews({ config, store, failures }: Deployment): Promise<ScopeView[]> {
  const states = new Map((await store.scopes.all()).map((state) => [state.scope, state]));
  return scopesOf(config).map(({ id }) => ({ id, state: states.get(id), failure: failures?.get(id) }));
}
