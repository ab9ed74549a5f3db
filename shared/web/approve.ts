import { approvalNow, signed } from "../access/approvals.ts";
import { type Action, changesOf, hasEnded, isRestorable, restoreOf } from "../actions/action.ts";
import { begin } from "../actions/lifecycle.ts";
import { clusterUidOf } from "../actions/locate.ts";
import {
  digestOf,
  isLastDay,
  LONGEST_REASON,
  locksOf,
  namesOf,
  objectsOf,
  type Plan,
  planDigest,
} from "../actions/plan.ts";
import { OFFERS } from "../audit/report.ts";
import { day, isClaimPath } from "../audit/words.ts";
import { DAY, MINUTE } from "../config/duration.ts";
import type { Deployment } from "../deployment.ts";
import { ConflictError } from "../errors.ts";
import { deleteOpensAt, type FindingRecord, offersOf, rowOf } from "../history/record.ts";
import { moment } from "../report/text.ts";
import { requestCancel } from "./cancel.ts";
import { type NextStep, Refusal } from "./context.ts";

// Every way in which a person changes something. Links and signed-in forms both come through here.

export const SNOOZE_DAYS = [7, 30, 90] as const;

/** An action's id comes from the link or form that approves it, so a second click finds the same action. */
export const actionIdFor = (kind: string, once: string): string => `${kind}-${digestOf(once).slice(0, 16)}`;

export const alreadyUsed = (...next: NextStep[]): Refusal =>
  new Refusal(409, "This link has been used", "Each link works once. Nothing more was changed.", ...next);

export const changedSince = (): Refusal =>
  new Refusal(
    409,
    "This finding has changed",
    "It is no longer what was shown, so nothing was changed. The next alert, or the dashboard, has it as it is now.",
  );

export function requireActionsOn({ config }: Deployment): void {
  if (!config.actions.enabled)
    throw new Refusal(403, "Actions are off", "This deployment only reports. Nothing was changed.");
}

async function approve(
  id: string,
  plan: Plan,
  by: string,
  { route, clusterUid }: { route?: string; clusterUid?: string },
  deployment: Deployment,
): Promise<Action> {
  const { config, store, tokens, now } = deployment;
  const [earlier, rival] = await Promise.all([store.actions.load(id), store.actions.latestOn(locksOf(plan))]);
  const repeat = earlier ?? (rival?.id === id && rival);
  if (repeat) return repeat;
  requireActionsOn(deployment);
  if (rival && !hasEnded(rival))
    throw new Refusal(
      409,
      "Another action is under way",
      `A ${rival.plan.kind}, approved by ${rival.approval.by}, has this volume. Nothing was changed.`,
    );

  const expiresAt = now() + config.actions.approvalExpiry;
  const approval = await signed(
    approvalNow(plan.kind, by, config.actions, now()),
    { id, digest: planDigest(plan) },
    tokens,
    expiresAt,
  );
  const action = { ...begin(id, plan, approval), route, saved: { clusterUid } };
  await store.actions.save(action).catch((error) => {
    // The other half of a double click saved the same action first.
    if (!(error instanceof ConflictError)) throw error;
  });
  // If a rival gets this first, the engine stops the action before its first step.
  await store.actions.lock(locksOf(plan), id);
  return action;
}

export interface Choice {
  kind: string;
  /** The digest of the plan that the person was shown. */
  plan: string;
  once: string;
  by: string;
  /** On a keep. */
  reason?: string;
  until?: string;
}

export async function approveOffer(
  record: FindingRecord,
  { kind, plan: shown, once, by, reason, until }: Choice,
  deployment: Deployment,
): Promise<Action> {
  const { config, store, now } = deployment;
  const id = actionIdFor(kind, once);
  const earlier = await store.actions.load(id);
  if (earlier) return earlier;
  requireActionsOn(deployment);
  const offer = OFFERS.find((candidate) => candidate === kind);
  const row = rowOf(record);
  const plan = offer && { ...record.subject, kind: offer };
  if (!plan || record.resolvedAt || planDigest(plan) !== shown) throw changedSince();
  if (!offersOf(row, config.actions, now()).includes(plan.kind)) {
    const opensAt = kind === "delete" ? deleteOpensAt(row, config.actions) : undefined;
    throw opensAt
      ? new Refusal(409, "It is still in its grace period", `Delete opens on ${moment(opensAt)}. Nothing was changed.`)
      : changedSince();
  }
  const latest = await store.actions.latestOn(objectsOf(plan));
  if (isDeletedBy(latest))
    throw new Refusal(410, "It has been deleted", "Its delete has finished. Nothing more was changed.");
  if (plan.kind !== "keep") return approve(id, plan, by, record, deployment);

  const terms = termsOfKeep({ reason, until }, now());
  // The delete is cancelled first, because it might finish before the keep mark is written.
  await cancelDeleteOf(record, by, "chose to keep it", deployment);
  return approve(id, { ...plan, ...terms }, by, record, deployment);
}

export const isDeletedBy = (action: Action | undefined): boolean =>
  action?.plan.kind === "delete" && action.state === "done";

export function termsOfKeep(
  { reason, until }: Pick<Plan, "reason" | "until">,
  now: number,
): Pick<Plan, "reason" | "until"> {
  if (until && !isLastDay(until, now))
    throw new Refusal(
      400,
      "That is not today or a later day",
      "Give the last day as 2027-01-31, or none. Nothing was changed.",
    );
  return { reason: reason?.trim().slice(0, LONGEST_REASON) || undefined, until: until || undefined };
}

async function cancelDeleteOf(
  { subject }: FindingRecord,
  by: string,
  why: string,
  deployment: Deployment,
): Promise<void> {
  const latest = await deployment.store.actions.latestOn(objectsOf(subject));
  if (latest?.plan.kind === "delete")
    await requestCancel({ id: latest.id, by, recordedAs: `${by}, who ${why}` }, deployment);
}

export const isUndoableKeep = (action: Action): boolean =>
  action.plan.kind === "keep" && hasEnded(action) && changesOf(action).length > 0;

export const unkeepIdFor = (keep: Action): string => actionIdFor("unkeep", keep.id);

/** Each keep is undone at most once, so an old link cannot remove a later keep's marks again and again. */
export async function approveUnkeep(keep: Action, by: string, deployment: Deployment): Promise<Action> {
  if (!isUndoableKeep(keep)) throw new Refusal(409, "There is nothing to undo", "This action added no keep mark.");
  const plan: Plan = { ...keep.plan, kind: "unkeep", reason: undefined, until: undefined };
  return approve(unkeepIdFor(keep), plan, by, { route: keep.route, clusterUid: clusterUidOf(keep) }, deployment);
}

export const restoreIdFor = (source: Action, once: string): string => actionIdFor("restore", source.id + once);

export async function approveRestore(
  source: Action,
  { as, once, by }: { as?: string; once: string; by: string },
  deployment: Deployment,
): Promise<Action> {
  if (!isRestorable(source))
    throw new Refusal(
      409,
      "There is nothing to restore",
      "It changed nothing, has not ended, or its snapshot has expired.",
    );
  if (as && !(isClaimPath(as) && source.plan.target.volume))
    throw new Refusal(
      400,
      "That is not a claim's name",
      "Write it as the field shows, in lower-case letters, digits and dashes. Nothing was changed.",
    );
  return approve(
    restoreIdFor(source, once),
    restoreOf(source, as || undefined),
    by,
    { route: source.route, clusterUid: clusterUidOf(source) },
    deployment,
  );
}

/** Snooze quiets alerts for some days; dismiss is for data left behind, once someone has looked. */
export async function silenceFinding(
  record: FindingRecord,
  { kind, days, by }: { kind: string; days?: string; by: string },
  deployment: Deployment,
): Promise<string> {
  const { store, now } = deployment;
  const { key, subject, finding } = record;
  if (kind === "dismiss" && finding.rule !== "backing-data-left") throw changedSince();
  const until =
    kind === "dismiss"
      ? undefined
      : now() + (SNOOZE_DAYS.find((count) => String(count) === days) ?? SNOOZE_DAYS[0]) * DAY;
  const done = until ? `Snoozed ${subject.title} until ${day(until)}` : `Dismissed the data left by ${subject.title}`;
  const earlier = await store.findings.silence(subject.scope, key);
  const isRepeat = earlier?.by === by && Math.abs((earlier.until ?? 0) - (until ?? 0)) < MINUTE;
  if (until) await cancelDeleteOf(record, by, "snoozed it", deployment);
  await store.findings.saveSilence(subject.scope, { key, by, at: now(), until });
  if (!isRepeat) await store.trail.note(by, now(), done, { names: namesOf(subject) });
  if (!until) await store.scopes.markDue(subject.scope, now());
  return done;
}
