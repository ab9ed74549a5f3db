import { Hono } from "hono";
import { weightOf } from "../../audit/totals.ts";
import { changesOfWeek, WEEK_KINDS } from "../../history/week.ts";
import { pageOf } from "../../store/paging.ts";
import { messageOf } from "../../util/errors.ts";
import { requireApprover } from "../auth/session.ts";
import { HOW_ELSE_TO_STOP } from "../cancel.ts";
import { type Env, formOf, notFound, Refusal } from "../context.ts";
import { breakdownOf, openFindings, withStatus } from "../listing.ts";
import { DashboardPage } from "../pages/dashboard.tsx";
import { render } from "../pages/layout.tsx";
import { WeekPage } from "../pages/week.tsx";
import { pageIn } from "../ticks.ts";
import { troublesOf } from "../troubles.ts";
import { scopeViews } from "../views.ts";

const FINDINGS_SHOWN = 4;

export const dashboard = new Hono<Env>()
  .get("/", async (c) => {
    const { deployment, visitor } = c.var;
    const top = async (verdict: "at-risk" | "leak") =>
      withStatus(
        (await pageOf((reading) => openFindings(deployment, { verdict }, reading), FINDINGS_SHOWN)).rows,
        deployment,
      );
    const [scopes, pause, atRisk, leaks, troubles] = await Promise.all([
      scopeViews(deployment),
      deployment.store.controls.pause(),
      top("at-risk"),
      top("leak"),
      troublesOf(deployment),
    ]);
    const breakdown = await breakdownOf(
      deployment,
      scopes.flatMap(({ state }) => state ?? []),
    );
    return render(
      c,
      <DashboardPage
        visitor={visitor}
        scopes={scopes}
        pause={pause}
        atRisk={atRisk}
        leaks={leaks}
        breakdown={breakdown}
        troubles={troubles}
        now={deployment.now()}
        host={deployment.host}
        actionsOn={deployment.config.actions.enabled}
      />,
    );
  })

  .get("/week/:kind", async (c) => {
    const { deployment, visitor } = c.var;
    const kind = WEEK_KINDS.find((candidate) => candidate === c.req.param("kind"));
    if (!kind) throw notFound("page");
    const changes = [];
    for (const { id: scope, state } of await scopeViews(deployment)) {
      const count = state?.week?.[kind].count ?? 0;
      const records = count > 0 ? await deployment.store.findings.inScope(scope) : [];
      for (const change of changesOfWeek(records, kind, deployment.now())) changes.push({ ...change, scope });
    }
    changes.sort((a, b) => weightOf(b) - weightOf(a));
    const page = pageIn(c.req.query("page"));
    return render(c, <WeekPage visitor={visitor} kind={kind} changes={changes} page={page} />);
  })

  .post("/pause", async (c) => {
    requireApprover(c);
    const {
      deployment: { store, now, log },
      visitor,
    } = c.var;
    const paused = (await formOf(c)).paused === "true";
    if (paused === Boolean(await store.controls.pause())) return c.redirect("/", 303);
    await store.controls.setPaused(paused, visitor.name).catch((error) => {
      log.error("the pause switch could not be saved", { reason: messageOf(error) });
      const consequence = paused ? `every approval still stands. ${HOW_ELSE_TO_STOP}` : "actions are still paused.";
      throw new Refusal(
        503,
        `Actions were not ${paused ? "paused" : "resumed"}`,
        `The change could not be saved, so ${consequence}`,
      );
    });
    await store.trail.note(visitor.name, now(), paused ? "Paused all actions" : "Resumed actions");
    return c.redirect("/", 303);
  });
