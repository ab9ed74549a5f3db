import { Hono } from "hono";
import type { Action } from "../../actions/action.ts";
import { splitPath } from "../../model/names.ts";
import { pageOf } from "../../store/paging.ts";
import { requireApprover, someApproversOnly } from "../auth/session.ts";
import { requestCancel } from "../cancel.ts";
import { type Env, formOf, notFound, Refusal, restrictToRoutes, type Web } from "../context.ts";
import { filterOf } from "../filter.ts";
import { ActionPage } from "../pages/action.tsx";
import { hrefsInSession } from "../pages/history.tsx";
import { render } from "../pages/layout.tsx";
import { TrailPage } from "../pages/trail.tsx";
import { afterCancel, pageLinks, positionIn, wasCancelLate } from "../paths.ts";
import { searchTrail } from "../trail.ts";
import { approveRestore, approveUnkeep } from "../undo.ts";
import { actionView } from "../views.ts";

const PAGE_SIZE = 50;

const routesOf = ({ route, plan }: Action): (string | undefined)[] => [route ?? plan.route];

const hrefOf = ({ id }: Action): string => `/actions/${id}`;

async function ownActionAt(c: Web): Promise<Action> {
  const action = await c.var.deployment.store.actions.load(c.req.param("id") ?? "");
  if (!action) throw notFound("action");
  requireApprover(c, routesOf(action));
  return action;
}

export const actions = new Hono<Env>()
  .get("/trail", async (c) => {
    const { search } = filterOf({ search: c.req.query("search") });
    const at = positionIn(c.req.query());
    const page = await pageOf((reading) => searchTrail(search, c.var.deployment, reading), PAGE_SIZE, at);
    const links = pageLinks("/trail", { search }, page, at);
    return render(
      c,
      <TrailPage visitor={c.var.visitor} rows={page.rows} search={search} links={links} now={c.var.deployment.now()} />,
    );
  })

  .get("/actions/:id", async (c) => {
    const view = await actionView(c.req.param("id"), c.var.deployment);
    if (!view) throw notFound("action");
    const { action, history } = view;
    return render(
      c,
      <ActionPage
        {...view}
        visitor={restrictToRoutes(c.var.visitor, routesOf(action))}
        postTo={`/actions/${action.id}`}
        hrefs={hrefsInSession(history.actions)}
        cancelWasLate={wasCancelLate(c.req.query())}
      />,
    );
  })

  .post("/actions/:id/cancel", someApproversOnly, async (c) => {
    const { id } = await ownActionAt(c);
    const inTime = await requestCancel({ id, by: c.var.visitor.name }, c.var.deployment);
    return c.redirect(afterCancel(`/actions/${id}`, inTime), 303);
  })

  .post("/actions/:id/unkeep", someApproversOnly, async (c) => {
    const { once = "" } = await formOf(c);
    const choice = { once, by: c.var.visitor.name, hrefOf };
    const unkeep = await approveUnkeep(await ownActionAt(c), choice, c.var.deployment);
    return c.redirect(`/actions/${unkeep.id}`, 303);
  })

  .post("/actions/:id/restore", someApproversOnly, async (c) => {
    const { deployment, visitor } = c.var;
    const { as, older, once = "" } = await formOf(c);
    const action = await ownActionAt(c);
    // Someone who is an approver only for a team's alert route may restore only into the PVC's original namespace.
    // Otherwise they could put their data where another team's workload would mount it.
    if (visitor.routes && as?.trim() && splitPath(as.trim()).namespace !== action.plan.target.claimName?.namespace)
      throw new Refusal(
        403,
        "That is another namespace",
        "You can restore a PVC only into its original namespace, because you are an approver only for your own team. Nothing was changed.",
      );
    const choice = { as: as?.trim(), wantsOlder: older === "yes", mayRepeat: true, once, by: visitor.name, hrefOf };
    const restore = await approveRestore(action, choice, deployment);
    return c.redirect(`/actions/${restore.id}`, 303);
  });
