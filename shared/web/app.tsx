import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { secureHeaders } from "hono/secure-headers";
import { TokenError } from "../access/tokens.ts";
import type { Deployment } from "../deployment.ts";
import { ASSETS } from "./assets.ts";
import { type Env, notFound, Refusal, type Web } from "./context.ts";
import { PlainPage, render } from "./pages/layout.tsx";
import { actions } from "./routes/actions.tsx";
import { auth } from "./routes/auth.tsx";
import { batches } from "./routes/batches.tsx";
import { dashboard } from "./routes/dashboard.tsx";
import { findings } from "./routes/findings.tsx";
import { links } from "./routes/links.tsx";
import { sameOriginPosts, signedIn } from "./session.ts";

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
  // Addresses hold tokens, so they go to no other site. With no-referrer, browsers would hide a form's origin from us too.
  referrerPolicy: "same-origin",
});

/** GET and HEAD never change anything: Slack and mail scanners open links unasked. */
export function app(deployment: Deployment): Hono<Env> {
  return (
    new Hono<Env>()
      .use(headers, (c, next) => {
        c.set("deployment", deployment);
        c.header("Cache-Control", "no-store");
        c.header("X-Robots-Tag", "noindex");
        return next();
      })
      .use(sameOriginPosts, bodyLimit({ maxSize: LARGEST_FORM }))
      .get("/assets/:name", (c) => {
        const asset = Object.hasOwn(ASSETS, c.req.param("name")) && ASSETS[c.req.param("name")];
        if (!asset) throw notFound("file");
        return c.body(asset.body, 200, { "Content-Type": asset.type, "Cache-Control": "max-age=300" });
      })
      .route("/", auth)
      .route("/", links)
      // Whatever comes after this line needs a session.
      .use(signedIn)
      .route("/", dashboard)
      .route("/", findings)
      .route("/", actions)
      .route("/", batches)
      .notFound((c) => refuse(c, notFound("page")))
      .onError((error, c) => refuse(c, toRefusal(error, deployment)))
  );
}

function toRefusal(error: Error, { log }: Deployment): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof TokenError)
    return error.expired
      ? new Refusal(
          410,
          "This link has expired",
          "Nothing was changed. The weekly digest has fresh links for whatever still stands.",
        )
      : new Refusal(
          403,
          "This link is not valid",
          "It was altered or cut short, or its key has been retired. Nothing was changed.",
        );
  if ("status" in error && error.status === 413)
    return new Refusal(413, "That form is too large", "Nothing was changed.");
  log.error("request failed", { reason: error.message });
  return new Refusal(
    500,
    "Something went wrong",
    "The cause is in the web function's log. Open the page again to see where things stand.",
  );
}

const refuse = (c: Web, { status, title, message, next }: Refusal): Response | Promise<Response> =>
  render(c, <PlainPage title={title} text={message} next={next} />, status);
