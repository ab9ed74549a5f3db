import pMap from "p-map";
import { type Action, storageKeysOf } from "../actions/action.ts";
import { type Batch, type Exclusion, MOST_IN_A_BATCH } from "../actions/batch.ts";
import { type Plan, planDigest, type Subject } from "../actions/plan.ts";
import type { FindingFilter } from "../history/filter.ts";
import { obstacleTo } from "../history/offers.ts";
import { StorageHistory, type Undo } from "../history/storage.ts";
import type { Services } from "../jobs/deployment.ts";
import type { Offer } from "../model/report.ts";
import { formatNumber } from "../util/text.ts";
import { DAY } from "../util/time.ts";
import { Refusal, restrictToRoutes, type Visitor } from "./context.ts";
import { type ListedFinding, openFindings } from "./listing.ts";

// Which findings a batch may take, and why it leaves out the others.

export type Selection = { plans: Plan[] } & Pick<Batch, "leftOut">;

/** Why an item cannot be in a batch, and the action or batch that stands in its way, if one does. */
interface Objection {
  why: Exclusion;
  rival?: string;
}

const AT_ONCE = { concurrency: 16 };
const NO_HISTORY = new StorageHistory([]);
/** A step may still be waiting this long after its approval has expired. */
const LONGEST_STEP_MS = 2 * DAY;

/** The disks and PVs of every action that may have been under way at that time, or since. */
const findRecentlyTouched = (time: number, { config, store }: Services): Promise<Map<string, string | undefined>> =>
  store.history.touchedSince(time - config.actions.approvalExpiry - LONGEST_STEP_MS);

/** The histories of those plans whose storage a recent action has touched. */
export async function recentHistoriesOf(
  plans: readonly Plan[],
  deployment: Services,
): Promise<{ plan: Plan; history: StorageHistory }[]> {
  const touched = await findRecentlyTouched(deployment.now(), deployment);
  const recent = plans.filter((plan) => storageKeysOf({ plan }).some((key) => touched.has(key)));
  return pMap(recent, async (plan) => ({ plan, history: await deployment.store.history.of(plan) }), AT_ONCE);
}

/**
 * Returns a function that says why a finding cannot be in a batch, if it cannot. To save reads, the function loads a
 * history only for storage that a recent action has touched.
 */
async function makeObjectionTest(
  kind: Offer,
  deployment: Services,
): Promise<(row: ListedFinding) => Promise<Objection | undefined>> {
  const { config, store, now } = deployment;
  const auditedAt = new Map((await store.scopes.all()).map((state) => [state.scope, state.auditedAt]));
  const touched = await findRecentlyTouched(Math.min(now(), ...auditedAt.values()), deployment);
  return async (row) => {
    const keys = storageKeysOf({ plan: row.subject }).filter((key) => touched.has(key));
    const unstartedBatch = keys.map((key) => touched.get(key)).find(Boolean);
    if (unstartedBatch && kind !== "keep") return { why: "busy", rival: unstartedBatch };
    const obstacle = obstacleTo(kind, row, {
      history: keys.length > 0 ? await store.history.of(row.subject) : NO_HISTORY,
      policy: config.actions,
      schedule: config.schedule,
      auditedAt: auditedAt.get(row.subject.scope) ?? 0,
      now: now(),
    });
    if (!obstacle) return row.snoozedUntil ? { why: "snoozed" } : undefined;
    const action = "action" in obstacle ? obstacle.action : undefined;
    return { why: obstacle.code, rival: action && (action.batch ?? action.id) };
  };
}

function selectionOf(judged: readonly (Plan | Objection)[]): Selection {
  const leftOut: Selection["leftOut"] = {};
  const plans: Plan[] = [];
  for (const item of judged)
    if ("why" in item) leftOut[item.why] = (leftOut[item.why] ?? 0) + 1;
    else plans.push(item);
  return { plans, leftOut };
}

export async function select(
  filter: FindingFilter,
  kind: Offer,
  visitor: Visitor,
  deployment: Services,
): Promise<Selection> {
  const objectionTo = await makeObjectionTest(kind, deployment);
  const judge = async ({ row }: { row: ListedFinding }): Promise<Plan | Objection> =>
    restrictToRoutes(visitor, [row.route]).approver
      ? ((await objectionTo(row)) ?? { ...row.subject, kind, route: row.route })
      : { why: "other-route" };
  const volumes = new Set<string>();
  const onePerVolume = (item: Plan | Objection): Plan | Objection => {
    if ("why" in item) return item;
    const volume = `${item.scope} ${item.target.volume?.uid ?? item.findingId}`;
    if (volumes.has(volume)) return { why: "same-volume" };
    volumes.add(volume);
    return item;
  };
  const selection = selectionOf((await pMap(openFindings(deployment, filter), judge, AT_ONCE)).map(onePerVolume));
  if (selection.plans.length > MOST_IN_A_BATCH)
    throw new Refusal(
      413,
      "That is too many for one batch",
      `The limit is ${formatNumber(MOST_IN_A_BATCH)}. Narrow the filter.`,
    );
  return selection;
}

const EXCLUSION_OF_UNDO: Record<Exclude<Undo["status"], "offered">, Exclusion> = {
  none: "not-offered",
  busy: "busy",
  done: "restored",
  superseded: "superseded",
};

/**
 * The plan that restores an action, or why its storage's history allows none. A batch never takes an older snapshot.
 */
async function restoreOrObjection(
  subject: Subject,
  isSource: (action: Action) => boolean,
  { store }: Services,
): Promise<Plan | Objection> {
  const history = await store.history.of(subject);
  const source = history.actions.find(isSource);
  if (!source) return { why: "not-offered" };
  // If the storage was deleted again later, it must be restored from that later delete, which has the newer data.
  const newer = history.newerDeleteThan(source);
  const { status, by } = newer ? ({ status: "superseded", by: newer } as const) : history.undoOf(source);
  return status === "offered"
    ? history.restorePlanOf(source)
    : { why: EXCLUSION_OF_UNDO[status], rival: by && (by.batch ?? by.id) };
}

export const selectRestores = async (
  items: readonly { id: string; plan: Plan }[],
  deployment: Services,
): Promise<Selection> =>
  selectionOf(
    await pMap(items, ({ id, plan }) => restoreOrObjection(plan, (action) => action.id === id, deployment), AT_ONCE),
  );

export interface Staleness {
  /** How many of the draft's plans would be refused now. */
  count: number;
  /** The id of an action or a batch that has taken some of them. */
  rival?: string;
}

/** Checks a draft again, since its findings may have been snoozed, kept or acted on after it was frozen. */
export async function stalenessOf(
  kind: Plan["kind"],
  plans: readonly Plan[],
  deployment: Services,
): Promise<Staleness> {
  const objections = await (kind === "restore"
    ? objectionsToRestores(plans, deployment)
    : objectionsToOffers(kind, plans, deployment));
  return { count: objections.length, rival: objections.find(({ rival }) => rival)?.rival };
}

async function objectionsToRestores(plans: readonly Plan[], deployment: Services): Promise<Objection[]> {
  const touched = await deployment.store.history.touchedSince(deployment.now());
  const judge = async (plan: Plan): Promise<Plan | Objection> => {
    const unstartedBatch = storageKeysOf({ plan })
      .map((key) => touched.get(key))
      .find(Boolean);
    const isSource = (action: Action): boolean =>
      plan.fromSnapshot ? action.saved.snapshotId === plan.fromSnapshot : action.id === plan.undoes;
    return unstartedBatch ? { why: "busy", rival: unstartedBatch } : restoreOrObjection(plan, isSource, deployment);
  };
  return (await pMap(plans, judge, AT_ONCE)).filter((item) => "why" in item);
}

async function objectionsToOffers(kind: Offer, plans: readonly Plan[], deployment: Services): Promise<Objection[]> {
  const objectionTo = await makeObjectionTest(kind, deployment);
  const unseen = new Map(plans.map((plan) => [planDigest({ ...plan, reason: undefined, until: undefined }), plan]));
  const judge = async ({ row }: { row: ListedFinding }): Promise<Objection | undefined> =>
    unseen.delete(planDigest({ ...row.subject, kind })) ? objectionTo(row) : undefined;
  const rows = openFindings(deployment, kind === "delete" ? { verdict: "leak" } : {});
  const objections = (await pMap(rows, judge, AT_ONCE)).filter((objection) => objection !== undefined);
  // The plans left in `unseen` no longer match an open finding. The history of just one of them is read, to link to an
  // action that may explain why.
  const [gone] = unseen.values();
  const last = gone && (await deployment.store.history.of(gone)).on(gone).at(-1);
  const ofGone: Objection = { why: "changed", rival: last && (last.batch ?? last.id) };
  return [...objections, ...Array.from(unseen, () => ofGone)];
}
