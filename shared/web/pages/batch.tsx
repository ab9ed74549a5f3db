import type { JSX } from "hono/jsx/jsx-runtime";
import { hasEnded } from "../../actions/action.ts";
import {
  type Batch,
  batchState,
  batchTitle,
  describeChanges,
  describeTally,
  type Exclusion,
  tallyOf,
} from "../../actions/batch.ts";
import type { Plan } from "../../actions/plan.ts";
import { describeHalfDelete } from "../../history/storage.ts";
import { price, size, sumText } from "../../report/text.ts";
import type { ActionRow } from "../../store/actions.ts";
import { formatNumber, plural, sentence } from "../../util/text.ts";
import { formatTime } from "../../util/time.ts";
import { ITEMS_A_PAGE } from "../ticks.ts";
import { type BatchProps, Delays, delaysOf, describeItem } from "./batch-parts.tsx";
import { Draft } from "./draft.tsx";
import { Buttons, Facts, Form, Layout, Live, Pager, StateBadge } from "./layout.tsx";
import { Overruled } from "./override.tsx";

export function BatchBadge({ batch: { approval, result }, now }: Pick<BatchProps, "batch" | "now">): JSX.Element {
  if (!approval) return <span class="badge idle">Not approved</span>;
  const state = !result && now < approval.startsAt ? "holding" : batchState(result);
  return state === "cancelled" && result?.done ? (
    <span class="badge holding">Partly done</span>
  ) : (
    <StateBadge state={state} />
  );
}

const LATER_FATES = { restored: "Put back", superseded: "Deleted again later" };

export function BatchPage(props: BatchProps): JSX.Element {
  const { visitor, batch, plans, items } = props;
  const { id, approval, result } = batch;
  const tally = describeTally(result ?? tallyOf(items));
  const first = plans[0] ?? items[0]?.plan;
  const override = [...plans, ...items.map(({ plan }) => plan)].find((plan) => plan.override)?.override;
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
              Reason: first?.reason ?? override?.reason,
              "Last day": first?.until,
              "Approved by": approval?.by,
              At: approval && formatTime(approval.at),
            }}
          />
        </header>
        {approval && <Progress {...props} tally={tally} />}
        {props.halfDeletes.map((action) => (
          <p class="notice stopped">
            <a href={`/actions/${action.id}`}>{action.plan.title}</a>: {describeHalfDelete(action)}
          </p>
        ))}
        <LeftOut batch={batch} />
        {approval ? <Items {...props} /> : <Draft {...props} />}
        <Buttons steps={[{ label: "Go to the findings", href: "/findings" }]} />
      </Live>
    </Layout>
  );
}

function Items({ batch, plans, items, page }: BatchProps): JSX.Element {
  const { id } = batch;
  const stoppedFirst = items.toSorted((a, b) => Number(b.state === "stopped") - Number(a.state === "stopped"));
  const rows: (Partial<ActionRow> & { plan: Plan })[] = batch.started ? stoppedFirst : plans.map((plan) => ({ plan }));
  return (
    <>
      <section class="card" aria-label="The list" hidden={rows.length === 0}>
        <ul class="rows">
          {rows
            .slice((page - 1) * ITEMS_A_PAGE, page * ITEMS_A_PAGE)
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
                <Overruled plan={plan} />
                {outcome && <p class="wide">{outcome}</p>}
              </li>
            ))}
        </ul>
      </section>
      <Pager
        first={page > 1 ? `/batches/${id}` : undefined}
        previous={page > 1 ? `/batches/${id}?page=${page - 1}` : undefined}
        next={page * ITEMS_A_PAGE < rows.length ? `/batches/${id}?page=${page + 1}` : undefined}
      />
    </>
  );
}

const EXCLUSIONS: Record<Exclusion, string> = {
  "not-offered": "for which this action is not available",
  "no-snapshot": "that cannot be snapshotted, and so need actions.quarantine or the command line",
  "grace-period": "still in the grace period",
  unaudited: "not audited for days",
  "held-by-run": "held by a finished run, which must be removed first (see each finding's page)",
  unticked: "not ticked",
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
  const reasons = Object.entries(EXCLUSIONS).filter(([why]) => leftOut[why as Exclusion]);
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

function describeCancel({ batch: { cancelledBy, result }, cancelWasLate }: BatchProps): string {
  if (!cancelledBy) return cancelWasLate && result ? "Your cancel came too late: the batch had already ended." : "";
  if (!result) return `The unfinished items will stop, as ${cancelledBy} asked.`;
  return result.cancelled > 0 ? `Cancelled by ${cancelledBy}.` : `The cancel by ${cancelledBy} came too late.`;
}

function Progress(props: BatchProps & { tally: string }): JSX.Element {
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
