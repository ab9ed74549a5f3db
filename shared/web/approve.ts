import { approvalNow, signed } from "../access/approvals.ts";
import { type Action, hasEnded, isRestorable, restorePlan } from "../actions/action.ts";
import { begin, cancel } from "../actions/lifecycle.ts";
import { digestOf, locksOf, type Plan, planDigest } from "../actions/plan.ts";
import { OFFERS } from "../audit/report.ts";
import { day, isClaimPath } from "../audit/words.ts";
import { DAY } from "../config/duration.ts";
import type { Deployment } from "../deployment.ts";
import { OvertakenError } from "../errors.ts";
import { deleteOpensAt, type FindingRecord, offersOf, rowOf } from "../history/record.ts";
import { moment } from "../report/text.ts";
import { Refusal } from "./context.ts";

// Every way in which a person changes something. Links and signed-in forms both come through here.

export const SNOOZE_DAYS = [7, 30, 90] as const;

/** An action's id comes from the link or form that approves it, which is what makes each work only once. */
export const actionIdFor = (kind: string, once: string): string => `${kind}-${digestOf(once).slice(0, 16)}`;

export const alreadyUsed = (next?: Refusal["next"]): Refusal =>
  new Refusal(409, "This link has been used", "Each link or form works once. Nothing more was changed.", next);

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
  route: string | undefined,
  deployment: Deployment,
): Promise<Action> {
  const { config, store, tokens, now } = deployment;
  requireActionsOn(deployment);
  if (await store.actions.load(id)) throw alreadyUsed();
  const rival = await store.actions.latestOn(locksOf(plan));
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
  const action = { ...begin(id, plan, approval), route };
  await store.actions.save(action).catch((error) => {
    throw error instanceof OvertakenError ? alreadyUsed() : error;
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
}

export async function approveOffer(
  record: FindingRecord,
  { kind, plan: shown, once, by }: Choice,
  deployment: Deployment,
): Promise<Action> {
  const { config, store, now } = deployment;
  requireActionsOn(deployment);
  const id = actionIdFor(kind, once);
  if (await store.actions.load(id)) throw alreadyUsed();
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
  return approve(id, plan, by, record.route, deployment);
}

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
      "Write it as namespace/name, in lower-case letters, digits and dashes. Nothing was changed.",
    );
  return approve(
    actionIdFor("restore", source.id + once),
    restorePlan(source, as || undefined),
    by,
    source.route,
    deployment,
  );
}

export async function cancelAction(id: string, by: string, { store, now }: Deployment): Promise<void> {
  if (!(await store.actions.edit(id, (action) => cancel(action, by, now()))))
    throw new Refusal(409, "It is too late to cancel", "The action has ended, or is being cancelled already.");
}

/** Snooze quiets alerts for some days; dismiss is for data left behind, once someone has looked. */
export async function quieten(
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
  await store.findings.setQuiet(subject.scope, { key, by, at: now(), until });
  if (!until) await store.scopes.markDue(subject.scope, now());
  const done = until ? `Snoozed ${subject.title} until ${day(until)}` : `Dismissed the data left by ${subject.title}`;
  await store.trail.note(by, now(), done);
  return done;
}
