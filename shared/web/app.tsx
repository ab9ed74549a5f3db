import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { secureHeaders } from "hono/secure-headers";
import type { Deployment } from "../jobs/deployment.ts";
import { ASSETS } from "./assets.ts";
import { sameOriginPosts, signedIn } from "./auth/session.ts";
import { type Env, notFound } from "./context.ts";
import { refuse } from "./refuse.tsx";
import { actions } from "./routes/actions.tsx";
import { auth, signOut } from "./routes/auth.tsx";
import { batches } from "./routes/batches.tsx";
import { dashboard } from "./routes/dashboard.tsx";
import { exported } from "./routes/exports.ts";
import { findings } from "./routes/findings.tsx";
import { links } from "./routes/links.tsx";
import { questionLinks, questions } from "./routes/questions.tsx";
import { webhook } from "./routes/webhook.ts";

const SELF = ["'self'"];
const NONE = ["'none'"];
const LARGEST_FORM = 16 * 1024;

const headers = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: NONE,
    styleSrc: SELF,
    scriptSrc: SELF,
    imgSrc: SELF,
    connectSrc: SELF,
    formAction: SELF,
    baseUri: NONE,
    frameAncestors: NONE,
  },
  xFrameOptions: "DENY",
  // pv-auditor's URLs can contain access tokens, so the Referer header must not be sent to other sites. The stricter
  // `no-referrer` is not used, because it would also hide the Origin header that pv-auditor checks on its own forms.
  referrerPolicy: "same-origin",
});

/**
 * Builds the web app. GET and HEAD requests must never change anything, because Slack and mail scanners open links
 * without anyone clicking them.
 */
export function app(deployment: Deployment): Hono<Env> {
  return (
    new Hono<Env>()
      .use(headers, (c, next) => {
        c.set("deployment", deployment);
        c.header("Cache-Control", "no-store");
        c.header("X-Robots-Tag", "noindex");
        return next();
      })
      .use(async (c, next) => {
        const { pathname, search } = new URL(c.req.url);
        if (c.req.method === "POST" || !/.\/$/.test(pathname)) return next();
        return c.redirect(deployment.webUrl + (pathname.replace(/\/+$/, "") || "/") + search);
      })
      .route("/", webhook(deployment))
      .route("/", signOut)
      .use(sameOriginPosts, bodyLimit({ maxSize: LARGEST_FORM }))
      .get("/assets/:name", (c) => {
        const asset = Object.hasOwn(ASSETS, c.req.param("name")) && ASSETS[c.req.param("name")];
        if (!asset) throw notFound("file");
        return c.body(asset.body, 200, { "Content-Type": asset.type, "Cache-Control": "max-age=300" });
      })
      .route("/", auth)
      .route("/", links)
      .route("/", questionLinks)
      .route("/", exported)
      // Every route that is added after this line needs a session.
      .use(signedIn)
      .route("/", dashboard)
      .route("/", findings)
      .route("/", actions)
      .route("/", batches)
      .route("/", questions)
      .notFound((c) => refuse(c, notFound("page")))
      .onError((error, c) => refuse(c, error))
  );
}
