import type { JSX } from "hono/jsx/jsx-runtime";
import { type Action, hasEnded } from "../../actions/action.ts";
import {
  type Batch,
  batchState,
  batchTitle,
  describeChanges,
  describeTally,
  type Exclusion,
  tallyOf,
} from "../../actions/batch.ts";
import type { PricingOptions } from "../../actions/consequences.ts";
import type { Plan } from "../../actions/plan.ts";
import type { Config } from "../../config/schema.ts";
import { describeScope, TOP_LEVEL_SCOPE } from "../../config/scopes.ts";
import { describeHalfDelete } from "../../history/storage.ts";
import { price, size, sumText } from "../../report/text.ts";
import type { ActionRow } from "../../store/actions.ts";
import { describePause, type Pause, type Usage } from "../../store/controls.ts";
import { formatNumber, plural, sentence } from "../../util/text.ts";
import { formatTime, MINUTE } from "../../util/time.ts";
import type { Visitor } from "../context.ts";
import type { Staleness } from "../drafts.ts";
import { actionOrBatchPath } from "../paths.ts";
import { Consequences, KeepFields, OnlyLooking, Steps, WORDS } from "./choices.tsx";
import { Buttons, Facts, Form, Layout, Live, Pager, StateBadge } from "./layout.tsx";

const PAGE_SIZE = 100;

interface Props {
  visitor: Visitor;
  batch: Batch;
  /**
   * The plans that were fixed when the batch was created. Once the batch has started, the page shows `items` instead.
   */
  plans: Plan[];
  items: ActionRow[];
  page: number;
  policy: Config["actions"];
  pricingOptions: PricingOptions;
  pause?: Pause;
  usedToday: Usage;
  stale: Staleness;
  /** For a batch of Keep actions: the unfinished deletes that have already changed some of the storage to be kept. */
  halfDeletes: Action[];
  cancelWasLate: boolean;
  now: number;
}

export function BatchBadge({ batch: { approval, result }, now }: Pick<Props, "batch" | "now">): JSX.Element {
  if (!approval) return <span class="badge idle">Not approved</span>;
  const state = !result && now < approval.startsAt ? "holding" : batchState(result);
  return state === "cancelled" && result?.done ? (
    <span class="badge holding">Partly done</span>
  ) : (
    <StateBadge state={state} />
  );
}

const describeItem = ({ rule, scope, target, formerClaim, sizeGiB }: Plan): string =>
  [
    rule,
    formerClaim && `once PVC ${formerClaim}`,
    target.disk?.id,
    size(sizeGiB),
    scope !== TOP_LEVEL_SCOPE && describeScope(scope),
  ]
    .filter(Boolean)
    .join(" · ");

const LATER_FATES = { restored: "Put back", superseded: "Deleted again later" };

export function BatchPage(props: Props): JSX.Element {
  const { visitor, batch, plans, items, page } = props;
  const { id, approval, result } = batch;
  const tally = describeTally(result ?? tallyOf(items));
  const stoppedFirst = items.toSorted((a, b) => Number(b.state === "stopped") - Number(a.state === "stopped"));
  const rows: (Partial<ActionRow> & { plan: Plan })[] = batch.started ? stoppedFirst : plans.map((plan) => ({ plan }));
  return (
    <Layout title={batchTitle(batch)} visitor={visitor} section={approval ? "Trail" : "Findings"}>
      <Live
        version={approval && !result ? `${tally} ${batch.started} ${batch.cancelledBy} ${delaysOf(props)}` : undefined}
        says={tally}
        everyMs={2000 + 3 * batch.count}
      >
        <header class="stack">
          <p class="quiet">
            <BatchBadge {...props} /> {id}
          </p>
          <h1>{batchTitle(batch)}</h1>
          <p class="lead">{sentence(`${batch.about}, as listed on ${formatTime(batch.frozenAt)}`)}</p>
          <Facts
            facts={{
              Size: batch.count > 0 && size(batch.sizeGiB),
              "A month": batch.count > 0 && sumText(batch),
              "With no price": Boolean(batch.unpriced) && plural(batch.unpriced ?? 0, "item"),
              Reason: rows[0]?.plan.reason,
              "Last day": rows[0]?.plan.until,
              "Approved by": approval?.by,
              At: approval && formatTime(approval.at),
            }}
          />
        </header>
        {approval ? <Progress {...props} tally={tally} /> : <Approval {...props} />}
        {props.halfDeletes.map((action) => (
          <p class="notice stopped">
            <a href={`/actions/${action.id}`}>{action.plan.title}</a>: {describeHalfDelete(action)}
          </p>
        ))}
        <LeftOut batch={batch} />
        <section class="card" aria-label="The list" hidden={rows.length === 0}>
          <ul class="rows">
            {rows
              .slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE)
              .map(({ plan, id: actionId, state, outcome, laterFate }) => (
                <li class="row">
                  <p>
                    {state && <StateBadge state={state} />}{" "}
                    {laterFate && <span class="badge idle">{LATER_FATES[laterFate]}</span>}{" "}
                    {actionId ? (
                      <a class="name" href={`/actions/${actionId}`}>
                        {plan.title}
                      </a>
                    ) : (
                      <span class="name">{plan.title}</span>
                    )}
                  </p>
                  <p class="number">{price(plan.monthlyCost)}</p>
                  <p class="quiet wide">{describeItem(plan)}</p>
                  {outcome && <p class="wide">{outcome}</p>}
                </li>
              ))}
          </ul>
        </section>
        <Pager
          first={page > 1 ? `/batches/${id}` : undefined}
          previous={page > 1 ? `/batches/${id}?page=${page - 1}` : undefined}
          next={page * PAGE_SIZE < rows.length ? `/batches/${id}?page=${page + 1}` : undefined}
        />
        <Buttons steps={[{ label: "Go to the findings", href: "/findings" }]} />
      </Live>
    </Layout>
  );
}

const EXCLUSIONS: Record<Exclusion, string> = {
  "not-offered": "for which this action is not available",
  "no-snapshot": "that cannot be snapshotted, and so need actions.quarantine or the command line",
  "grace-period": "still in the grace period",
  unaudited: "not audited for days",
  snoozed: "snoozed",
  "same-volume": "on a PV that is already in the list",
  busy: "with another action under way",
  deleted: "deleted already",
  kept: "kept since the last audit",
  changed: "changed since the last audit",
  restored: "put back already",
  superseded: "deleted again later, so they must be restored from that later delete",
  "other-route": "whose alerts go to a route (a team) for which you are not an approver",
};

function LeftOut({ batch: { leftOut = {} } }: { batch: Batch }): JSX.Element | null {
  const reasons = Object.entries(EXCLUSIONS).filter(([why]) => why in leftOut);
  return reasons.length === 0 ? null : (
    <section class="notice idle">
      <p>Findings that matched, and were left out:</p>
      <ul>
        {reasons.map(([why, text]) => (
          <li>
            {formatNumber(leftOut[why as Exclusion] ?? 0)} {text}
          </li>
        ))}
      </ul>
    </section>
  );
}

/** Describes everything that would delay the batch if it ran now. */
function delaysOf({ batch, items, policy, pause, usedToday, now }: Props): string[] {
  const { approval, kind } = batch;
  // A running delete has already been counted against the daily limit on deletes, unless it was postponed to another
  // day.
  const needsShare = ({ state, waitsUntil = 0 }: ActionRow): boolean =>
    state === "holding" || waitsUntil > now + MINUTE;
  const waiting = batch.started ? items.filter(needsShare) : undefined;
  const [count, gib] = waiting
    ? [waiting.length, waiting.reduce((sum, { plan }) => sum + (plan.sizeGiB ?? 0), 0)]
    : [batch.count, batch.sizeGiB];
  const isOverCap = usedToday.deletes + count > policy.dailyDeletes || usedToday.gib + gib > policy.dailyGiB;
  return [
    !policy.enabled && "Actions have been turned off, so each item will stop before its next step.",
    pause && describePause(pause),
    approval &&
      now < approval.startsAt &&
      `The hold ends at ${formatTime(approval.startsAt)}. Until then nothing is changed, and the batch can be cancelled.`,
    kind === "delete" &&
      count > 0 &&
      isOverCap &&
      `The daily limit is ${plural(policy.dailyDeletes, "delete")} or ${size(policy.dailyGiB)}, and today has had ${plural(usedToday.deletes, "delete")} of ${size(usedToday.gib)}. A delete that would exceed the limit waits for the next day (UTC), and stops if the approval expires first.`,
  ].filter((delay) => typeof delay === "string");
}

const Delays = (props: Props): JSX.Element => (
  <>
    {delaysOf(props).map((delay) => (
      <p class="notice holding current">{delay}</p>
    ))}
  </>
);

const PAST_TENSE: Record<Plan["kind"], string> = {
  delete: "deleted",
  restore: "restored",
  rebind: "rebound",
  protect: "protected",
  keep: "kept",
  unkeep: "unmarked",
};

export const describeStaleness = ({ count, rival }: Staleness, kind: Plan["kind"]): string =>
  `${plural(count, "item")} can no longer be ${PAST_TENSE[kind]}.${rival ? ` Another approval, ${rival}, came first.` : ""}`;

function whyNotApprovable({ batch, policy, stale }: Props): string | undefined {
  if (batch.count === 0) return `There is nothing to ${batch.kind}.`;
  if (!policy.enabled) return "Actions are off, so this list cannot be approved.";
  if (stale.count > 0) return `This list is out of date: ${describeStaleness(stale, batch.kind)}`;
  return undefined;
}

function Approval(props: Props): JSX.Element {
  const { visitor, batch, plans, policy, pricingOptions, stale, now } = props;
  const [first] = plans;
  const { look } = WORDS[batch.kind];
  const verb = batch.hasQuarantines ? "Delete" : WORDS[batch.kind].verb;
  const whyNot = whyNotApprovable(props);
  if (whyNot || !first)
    return (
      <p class="notice holding">
        {whyNot} {stale.rival && <a href={actionOrBatchPath(stale.rival)}>See what came first</a>}
      </p>
    );
  return (
    <section class="card stack">
      <Consequences plans={plans} policy={policy} pricingOptions={pricingOptions} />
      <p>
        One approval covers exactly the list below. Each item is checked again before it is touched, and has its own
        result.
      </p>
      <details>
        <summary>The exact steps, for the first item</summary>
        <Steps plan={first} policy={policy} />
      </details>
      <Delays {...props} />
      {!visitor.approver && <OnlyLooking visitor={visitor} />}
      {visitor.approver && batch.kind === "keep" && (
        <Form action={`/batches/${batch.id}/terms`} visitor={visitor}>
          <KeepFields now={now} />
          <button type="submit">Set the reason and last day</button>
        </Form>
      )}
      {visitor.approver && (
        <Form action={`/batches/${batch.id}/approve`} visitor={visitor} fields={{ plan: batch.digest }}>
          <button type="submit" class={look || "primary"}>
            Approve: {verb.toLowerCase()} {plural(batch.count, "item")}
          </button>
        </Form>
      )}
    </section>
  );
}

function describeCancel({ batch: { cancelledBy, result }, cancelWasLate }: Props): string {
  if (!cancelledBy) return cancelWasLate && result ? "Your cancel came too late: the batch had already ended." : "";
  if (!result) return `The unfinished items will stop, as ${cancelledBy} asked.`;
  return result.cancelled > 0 ? `Cancelled by ${cancelledBy}.` : `The cancel by ${cancelledBy} came too late.`;
}

function Progress(props: Props & { tally: string }): JSX.Element {
  const { visitor, batch, items, tally, policy } = props;
  const { id, result, cancelledBy, count } = batch;
  const halfDone = items.filter(({ changed, laterFate }) => changed?.length && !laterFate);
  const countOf = (fate: ActionRow["laterFate"]): number => items.filter(({ laterFate }) => laterFate === fate).length;
  const since = [
    countOf("restored") > 0 && `${plural(countOf("restored"), "item")} put back`,
    countOf("superseded") > 0 && `${plural(countOf("superseded"), "item")} deleted again by a later approval`,
  ].filter(Boolean);
  const changes = describeChanges(halfDone);
  const mayRestore = visitor.approver && policy.enabled && result;
  const notBegun =
    delaysOf(props).length > 0 || cancelledBy ? "The batch has not begun" : "The batch starts within a minute";
  return (
    <section class="card stack">
      <div class="heading current">
        <p>
          {tally || notBegun}. {describeCancel(props)} {since.length > 0 && `Since then: ${since.join(", ")}.`}
        </p>
        {visitor.approver && !result && !cancelledBy && (
          <Form action={`/batches/${id}/cancel`} visitor={visitor}>
            <button type="submit" id="cancel">
              Cancel the rest
            </button>
          </Form>
        )}
        {mayRestore && items.some(({ restorable, laterFate }) => restorable && !laterFate) && (
          <Form action={`/batches/${id}/restore`} visitor={visitor}>
            <button type="submit" id="restore">
              Review a restore of all
            </button>
          </Form>
        )}
      </div>
      {!result && !cancelledBy && <Delays {...props} />}
      {changes && (
        <div class="notice stopped heading">
          <p>
            {plural(halfDone.length, "item")} ended half-way. Already changed: {changes}.
          </p>
          {mayRestore && halfDone.some(({ restorable }) => restorable) && (
            <Form action={`/batches/${id}/restore`} visitor={visitor} fields={{ only: "unfinished" }}>
              <button type="submit">Review putting those back</button>
            </Form>
          )}
        </div>
      )}
      <progress max={count} value={result ? count : items.filter(hasEnded).length} aria-label="Items that have ended" />
    </section>
  );
}
