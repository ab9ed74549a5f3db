import { randomBytes } from "node:crypto";
import { totalOf } from "../audit/totals.ts";
import { Multimap } from "../util/multimap.ts";
import { capitalise, formatNumber, plural } from "../util/text.ts";
import { DAY } from "../util/time.ts";
import type { ActionState, Approval } from "./action.ts";
import { digestOf, isQuarantine, type Plan, planDigest } from "./plan.ts";

export const MOST_IN_A_BATCH = 10_000;
const EXAMPLES_KEPT = 3;
export const DRAFT_GOOD_FOR_MS = DAY;

/**
 * A batch is a fixed list of plans, such as many deletes. One approval covers exactly that list, and each plan then
 * runs as a separate action.
 */
export interface Batch {
  id: string;
  kind: Plan["kind"];
  /** A description of how the batch's findings were selected, such as "all findings", for display to users. */
  about: string;
  /** The titles of the batch's first few plans, which are shown as examples in the audit trail. */
  examples?: string[];
  frozenAt: number;
  digest: string;
  count: number;
  sizeGiB: number;
  monthlyCost: number;
  unpriced?: number;
  /** Whether the batch includes a delete that puts its PV in quarantine instead of taking a snapshot. */
  hasQuarantines?: boolean;
  /** How many findings matched the filter but were left out of the batch, counted by reason. */
  leftOut?: Partial<Record<Exclusion, number>>;
  /**
   * The names of the alert routes that receive the batch's findings. A route sends one team's findings to that team,
   * so these names also decide who may approve the batch. An empty string stands for a finding whose route is unknown.
   */
  routes?: string[];
  /**
   * For a batch that is not yet approved: the indexes of the plans whose checkboxes are not ticked. The batch's
   * `count`, size and cost leave those plans out.
   */
  unticked?: number[];
  /**
   * For a batch that is not yet approved: the indexes of the plans whose storage was recently restored. Their
   * checkboxes start unticked.
   */
  restoredLately?: number[];
  /**
   * Set if the batch was made in answer to a "Do you still need this?" alert. It names the alert route (a set of alert
   * channels) that received the question. The same route is later told how the batch ended.
   */
  answeredBy?: string;
  approval?: Approval;
  cancelledBy?: string;
  /**
   * `started` is set once an action has been saved for every plan in the batch. If the batch is cancelled,
   * `cancelPassedOn` is set once the cancellation has been passed on to each of those actions.
   */
  started?: boolean;
  cancelPassedOn?: boolean;
  result?: Tally;
  /** How many of the batch's actions were stopped or cancelled after they had already changed something. */
  halfDone?: number;
}

export type Exclusion =
  | "not-offered"
  | "no-snapshot"
  | "grace-period"
  | "unaudited"
  | "held-by-run"
  | "unticked"
  | "snoozed"
  | "same-volume"
  | "busy"
  | "deleted"
  | "other-route"
  | "kept"
  | "changed"
  | "restored"
  | "superseded";

export type Tally = Record<ActionState, number>;

export const listDigest = (plans: readonly Plan[]): string => digestOf(plans.map(planDigest));

export const tickedOf = (plans: readonly Plan[], unticked: readonly number[] = []): Plan[] => {
  const positions = new Set(unticked);
  return plans.filter((_, at) => !positions.has(at));
};

export function draftOf(
  id: string,
  kind: Plan["kind"],
  about: string,
  plans: readonly Plan[],
  now: number,
  unticked: readonly number[] = [],
): Batch {
  const ticked = tickedOf(plans, unticked);
  return {
    id,
    kind,
    about,
    examples: ticked.slice(0, EXAMPLES_KEPT).map(({ title }) => title),
    frozenAt: now,
    digest: listDigest(plans),
    routes: [...new Set(plans.map(({ route }) => route ?? ""))],
    unticked: unticked.length > 0 ? [...unticked] : undefined,
    sizeGiB: ticked.reduce((sum, { sizeGiB }) => sum + (sizeGiB ?? 0), 0),
    unpriced: ticked.filter(({ monthlyCost }) => monthlyCost === null).length,
    hasQuarantines: plans.some(isQuarantine) || undefined,
    ...totalOf(ticked),
  };
}

/**
 * Derives a batch's id from a value that is unique to the link or form that approves the batch. A second click
 * therefore finds the same batch, and does not create another.
 */
export const batchIdFor = (once: string): string => `batch-${digestOf(once).slice(0, 16)}`;

export const itemId = (batch: Batch, index: number): string => `${batch.id}-${String(index).padStart(5, "0")}`;

export function tallyOf(items: readonly { state: ActionState }[]): Tally {
  const tally = { holding: 0, running: 0, done: 0, stopped: 0, cancelled: 0 };
  for (const { state } of items) tally[state]++;
  return tally;
}

export const describeTally = (tally: Tally): string =>
  Object.entries(tally)
    .filter(([, count]) => count > 0)
    .map(([state, count]) => `${formatNumber(count)} ${state}`)
    .join(", ");

/** Summarises the changes made by a batch's unfinished actions, such as "25 PVCs deleted". */
export function describeChanges(items: readonly { changed?: string[] }[]): string {
  const byChange = Multimap.of(
    items.flatMap(({ changed = [] }) => changed),
    (change) => change,
  );
  return [...byChange.entries()]
    .map(([change, { length }]) => `${formatNumber(length)} ${length === 1 ? change.replace(/s\b/, "") : change}`)
    .join(", ");
}

export const newBatchId = (): string => `batch-${randomBytes(8).toString("hex")}`;

export const isBatchId = (id: string): boolean => /^batch-[0-9a-f]+$/.test(id);

export const batchTitle = ({ kind, count }: Batch): string => `${capitalise(kind)} ${plural(count, "item")}`;

export const batchState = (result: Tally | undefined): ActionState =>
  !result ? "running" : result.stopped > 0 ? "stopped" : result.cancelled > 0 ? "cancelled" : "done";
