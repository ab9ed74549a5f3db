import { Hono } from "hono";
import { approvalNow, signApproval } from "../../actions/approvals.ts";
import { type Batch, DRAFT_GOOD_FOR_MS, draftOf, newBatchId } from "../../actions/batch.ts";
import { type Plan, planOf } from "../../actions/plan.ts";
import { OFFERS } from "../../model/report.ts";
import { MINUTE } from "../../util/time.ts";
import { cancelForKeep, requireActionsOn, termsOfKeep } from "../approve.ts";
import { requireApprover, someApproversOnly } from "../auth/session.ts";
import { requestCancel } from "../cancel.ts";
import { type Env, formOf, notFound, Refusal, restrictToRoutes, type Web } from "../context.ts";
import { recentHistoriesOf, type Selection, type Staleness, select, selectRestores, stalenessOf } from "../drafts.ts";
import { describeFilter, filterOf } from "../listing.ts";
import { BatchPage, describeStaleness } from "../pages/batch.tsx";
import { render } from "../pages/layout.tsx";
import { actionOrBatchPath, afterCancel, wasCancelLate } from "../paths.ts";

const NEW_LIST = { label: "Make a new list", href: "/findings" };

async function batchAt(c: Web): Promise<Batch> {
  const { store, now } = c.var.deployment;
  const batch = await store.batches.get(c.req.param("id") ?? "");
  if (!batch || (!batch.approval && now() > batch.frozenAt + DRAFT_GOOD_FOR_MS))
    throw new Refusal(
      404,
      "Not found",
      "There is no such batch. A batch that nobody approves is discarded after a day.",
      NEW_LIST,
    );
  return batch;
}

async function ownBatchAt(c: Web): Promise<Batch> {
  const batch = await batchAt(c);
  requireApprover(c, batch.routes);
  return batch;
}

async function freeze(c: Web, kind: Plan["kind"], about: string, { plans, leftOut }: Selection): Promise<Response> {
  const { config, store, now } = c.var.deployment;
  requireActionsOn(c.var.deployment);
  const batch = { ...draftOf(newBatchId(), kind, about, plans, now()), leftOut };
  await store.batches.freeze(batch, plans, config.actions.approvalExpiry);
  return c.redirect(`/batches/${batch.id}`, 303);
}

const outOfDate = ({ count, rival }: Staleness, kind: Plan["kind"]): Refusal =>
  new Refusal(
    409,
    "This list is out of date",
    `${describeStaleness({ count, rival }, kind)} Nothing was changed.`,
    ...(rival ? [{ label: "See what came first", href: actionOrBatchPath(rival) }] : []),
    NEW_LIST,
  );

export const batches = new Hono<Env>()
  .post("/batches", someApproversOnly, async (c) => {
    const form = await formOf(c);
    const kind = OFFERS.find((offer) => offer === form.kind);
    if (!kind) throw notFound("action");
    const filter = filterOf(form);
    return freeze(c, kind, describeFilter(filter), await select(filter, kind, c.var.visitor, c.var.deployment));
  })

  .get("/batches/:id", async (c) => {
    const { deployment } = c.var;
    const { store, config, now } = deployment;
    const batch = await batchAt(c);
    const visitor = restrictToRoutes(c.var.visitor, batch.routes);
    const [items, plans, pause] = await Promise.all([
      batch.approval ? store.actions.inBatch(batch.id) : [],
      batch.started ? [] : store.batches.plans(batch.id),
      store.controls.pause(),
    ]);
    const stale =
      batch.approval || !config.actions.enabled ? { count: 0 } : await stalenessOf(batch.kind, plans, deployment);
    const keeps = batch.kind === "keep" ? [...plans, ...items.map(({ plan }) => plan)] : [];
    const histories = keeps.length > 0 ? await recentHistoriesOf(keeps, deployment) : [];
    const halfDeletes = histories.flatMap(({ plan, history }) => history.halfDeleteOf(plan) ?? []);
    const page = Math.max(1, Math.floor(Number(c.req.query("page"))) || 1);
    return render(
      c,
      <BatchPage
        visitor={visitor}
        batch={batch}
        items={items}
        plans={plans}
        page={page}
        pause={pause}
        stale={stale}
        halfDeletes={halfDeletes}
        policy={config.actions}
        pricingOptions={config.audit}
        usedToday={await store.controls.usedToday()}
        cancelWasLate={wasCancelLate(c.req.query())}
        now={now()}
      />,
    );
  })

  // In a batch of Keep actions, the reason and the last day are stored in each plan. A batch's plans never change, so
  // setting the reason or the last day creates a new batch.
  .post("/batches/:id/terms", someApproversOnly, async (c) => {
    const { store, now } = c.var.deployment;
    const { id, kind, about, leftOut } = await ownBatchAt(c);
    if (kind !== "keep") throw notFound("batch of Keep actions");
    const terms = termsOfKeep(await formOf(c), now());
    const plans = (await store.batches.plans(id)).map((plan) => planOf(plan, "keep", terms));
    return freeze(c, kind, about, { plans, leftOut });
  })

  .post("/batches/:id/approve", someApproversOnly, async (c) => {
    const { deployment, visitor } = c.var;
    const { config, store, tokens, now } = deployment;
    const { id, kind, digest, count, approval: earlier } = await ownBatchAt(c);
    if (earlier) return c.redirect(`/batches/${id}`, 303);
    requireActionsOn(deployment);
    if (count === 0 || (await formOf(c)).plan !== digest)
      throw new Refusal(409, "That is not the list that was shown", "Nothing was changed.");
    const plans = await store.batches.plans(id);
    const stale = await stalenessOf(kind, plans, deployment);
    if (stale.count > 0) throw outOfDate(stale, kind);
    // Two batches with the same plans could be approved at the same moment, and both be found up to date. Taking a lock
    // on the digest of the plans lets only one approval succeed.
    const rival = await store.actions.lock([digest], id, now() + MINUTE);
    if (rival) throw outOfDate({ count, rival }, kind);
    if (kind === "keep")
      for (const { plan, history } of await recentHistoriesOf(plans, deployment))
        await cancelForKeep(history.on(plan), visitor.name, deployment);
    const unsigned = approvalNow(kind, visitor.name, config.actions, now());
    const approval = await signApproval(unsigned, { id, digest }, tokens, now() + config.actions.approvalExpiry);
    await store.batches.change(id, (batch) => (batch.approval ? undefined : { approval }));
    return c.redirect(`/batches/${id}`, 303);
  })

  .post("/batches/:id/cancel", someApproversOnly, async (c) => {
    const { id } = await ownBatchAt(c);
    const inTime = await requestCancel({ id, by: c.var.visitor.name }, c.var.deployment);
    return c.redirect(afterCancel(`/batches/${id}`, inTime), 303);
  })

  .post("/batches/:id/restore", someApproversOnly, async (c) => {
    const { id } = await ownBatchAt(c);
    const items = await c.var.deployment.store.actions.inBatch(id);
    const unfinishedOnly = (await formOf(c)).only === "unfinished";
    const undoable = items.filter(({ restorable, state }) => restorable && !(unfinishedOnly && state === "done"));
    const about = unfinishedOnly ? `what ${id} left half-way` : `all that ${id} changed`;
    return freeze(c, "restore", about, await selectRestores(undoable, c.var.deployment));
  });
