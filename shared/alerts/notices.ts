import { type Action, changesOf, isRestorable } from "../actions/action.ts";
import { type Batch, batchState, describeTally, type Tally } from "../actions/batch.ts";
import { digestOf } from "../actions/plan.ts";
import { KEEP } from "../audit/knowledge/marks.ts";
import { day } from "../audit/words.ts";
import { DEFAULT_ROUTE } from "../history/routing.ts";
import { dollars, size } from "../report/text.ts";
import type { Notice } from "./message.ts";

const DONE = { delete: "Deleted", restore: "Restored", rebind: "Rebound", protect: "Protected", keep: "Kept" };

const summaryOf = ({ id, plan, state, approval, saved }: Action): Notice["action"] => ({
  id,
  kind: plan.kind,
  state,
  approvedBy: approval.by,
  snapshot: saved.snapshotId ?? null,
});

export function actionNotice(action: Action, snapshotMonthly: number | null, now: number): Notice {
  const { id, plan, state, approval, outcome, afterwards } = action;
  const changes = changesOf(action);
  const lines = [`Approved by ${approval.by}.`, ...(outcome ? [outcome] : [])];
  if (state !== "done")
    lines.push(changes.length > 0 ? `Already changed: ${changes.join("; ")}.` : "Nothing was changed.");
  if (state === "done" && plan.kind === "delete" && plan.monthlyCost !== null)
    lines.push(
      `That saves ${dollars(plan.monthlyCost)} a month${snapshotMonthly ? `, less up to ${dollars(snapshotMonthly)} while the snapshot is kept` : ""}.`,
    );
  if (isRestorable(action))
    lines.push(
      `To put it back, open the action and choose Restore${afterwards?.snapshotExpiresAt ? `, by ${day(afterwards.snapshotExpiresAt)}` : ""}.`,
    );
  const title =
    {
      done: `${DONE[plan.kind]} ${plan.title}`,
      cancelled: `Cancelled: ${plan.kind} ${plan.title}`,
    }[state as string] ?? `Needs a person: ${plan.kind} ${plan.title} stopped`;
  return {
    id: digestOf("action", id),
    type: "action",
    at: now,
    route: action.route ?? DEFAULT_ROUTE,
    scope: plan.scope,
    title,
    lines,
    urgent: state === "stopped",
    action: summaryOf(action),
  };
}

export function batchNotice(batch: Batch, result: Tally, now: number): Notice {
  const approvedBy = batch.approval?.by ?? "";
  const state = batchState(result);
  return {
    id: digestOf("batch", batch.id),
    type: "batch",
    at: now,
    route: DEFAULT_ROUTE,
    scope: null,
    title: `Batch ${batch.kind} ended: ${describeTally(result)}`,
    lines: [
      `Approved by ${approvedBy}: ${batch.about}, ${size(batch.sizeGiB)} in all.`,
      "The batch's page gives each item's result.",
    ],
    urgent: state === "stopped",
    action: { id: batch.id, kind: batch.kind, state, approvedBy, snapshot: null },
  };
}

/** A batch's items share one warning a day, since thousands may expire together. */
export function expiryNotice(action: Action, expiresAt: number, now: number): Notice {
  const { id, batch, plan, saved } = action;
  const what = batch ? `The safety snapshots of batch ${batch} expire` : `The safety snapshot of ${plan.title} expires`;
  return {
    id: digestOf("expiry", batch ?? id, day(expiresAt)),
    type: "expiry",
    at: now,
    route: action.route ?? DEFAULT_ROUTE,
    scope: plan.scope,
    title: `${what} on ${day(expiresAt)}`,
    lines: [
      `After that there is no way back. Restore first, or tag ${batch ? "a snapshot" : saved.snapshotId} with ${KEEP} to hold on to it.`,
    ],
    urgent: false,
    action: batch
      ? { id: batch, kind: plan.kind, state: "done", approvedBy: action.approval.by, snapshot: null }
      : summaryOf(action),
  };
}

export const testNotice = (route: string, identity: string, now: number): Notice => ({
  id: digestOf("test", route, now),
  type: "test",
  at: now,
  route,
  scope: null,
  title: "pv-auditor can reach this channel",
  lines: [`A test of route ${route}, sent by ${identity}.`],
  urgent: false,
});
