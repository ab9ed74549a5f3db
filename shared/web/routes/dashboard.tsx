import { Hono } from "hono";
import { messageOf } from "../../errors.ts";
import { pageOf } from "../../store/paging.ts";
import { HOW_ELSE_TO_STOP } from "../cancel.ts";
import { type Env, formOf, Refusal } from "../context.ts";
import { openFindings, withStatus } from "../listing.ts";
import { DashboardPage } from "../pages/dashboard.tsx";
import { render } from "../pages/layout.tsx";
import { requireApprover } from "../session.ts";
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
    const [scopes, pause, atRisk, leaks] = await Promise.all([
      scopeViews(deployment),
      deployment.store.controls.pause(),
      top("at-risk"),
      top("leak"),
    ]);
    const { enabled } = deployment.config.actions;
    return render(
      c,
      <DashboardPage {...{ visitor, scopes, pause, atRisk, leaks }} host={deployment.host} actionsOn={enabled} />,
    );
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
      const consequence = paused ? `every approval still stands. ${HOW_ELSE_TO_STOP}` : "they are still paused.";
      throw new Refusal(
        503,
        `Actions were not ${paused ? "paused" : "resumed"}`,
        `That could not be saved, so ${consequence}`,
      );
    });
    await store.trail.note(visitor.name, now(), paused ? "Paused all actions" : "Resumed actions");
    return c.redirect("/", 303);
  });
