import { Hono } from "hono";
import * as openid from "openid-client";
import { digestOf } from "../../actions/plan.ts";
import { TokenError } from "../../actions/tokens.ts";
import type { OidcAccess } from "../../config/schema.ts";
import { messageOf } from "../../util/errors.ts";
import { DAY, HOUR, MINUTE } from "../../util/time.ts";
import { CALLBACK, discover, identify, promptOf, refusalIn } from "../auth/oidc.ts";
import {
  cookie,
  dropCookie,
  oidcOf,
  saveCookie,
  signInStep,
  startSession,
  tokenInCookie,
  visitorOf,
} from "../auth/session.ts";
import { ASK_FOR_DASHBOARD, type Env, notFound, Refusal, type Web } from "../context.ts";
import { PlainPage, render } from "../pages/layout.tsx";

const SESSION_MS = 8 * HOUR;
const SIGN_IN_MS = 10 * MINUTE;
/**
 * A cookie that is set at sign-out. It makes the next sign-in prompt for an account, so that the provider does not
 * silently sign the same person in again.
 */
const SIGNED_OUT = { name: "signed-out", keepMs: 365 * DAY };

function requireOidc(c: Web): OidcAccess {
  const access = oidcOf(c);
  if (!access) throw notFound("page");
  return access;
}

async function providerOf(c: Web, next: string): Promise<openid.Configuration> {
  const { secrets, log } = c.var.deployment;
  const access = requireOidc(c);
  return discover(access, await secrets.read(access.clientSecret)).catch((error) => {
    log.warn("the sign-in provider could not be discovered", { reason: messageOf(error) });
    throw providerDown(access, next);
  });
}

const providerDown = ({ issuer }: OidcAccess, next: string): Refusal =>
  new Refusal(
    502,
    "The sign-in provider is not answering",
    `${issuer} could not be reached, or sent an invalid reply. If this keeps happening, run \`pv-auditor doctor\`.`,
    signInStep("Try again", next),
  );

const signInFailed = (why: string, next: string): Refusal =>
  new Refusal(
    401,
    "Signing in did not work",
    why,
    signInStep("Try again", next),
    signInStep("Sign in as someone else", next, "yes"),
  );

function whyRefused(code: string): string {
  if (code === "access_denied")
    return "The provider denied the sign-in. You may have declined it, or your account may lack access to this app.";
  if (code === "invalid_client")
    return "The sign-in provider does not accept pv-auditor's client id or secret. Whoever runs pv-auditor can check them with `pv-auditor doctor`.";
  return `The provider refused${/^[a-z_]{1,40}$/.test(code) ? `, with ${code}` : ""}.`;
}

/** Returns `next` only if it is on this site, else "/", so that a sign-in cannot redirect elsewhere. */
function localPath(next: string, webUrl: string): string {
  const url = URL.canParse(next, webUrl) ? new URL(next, webUrl) : undefined;
  return url?.origin === new URL(webUrl).origin ? url.pathname + url.search : "/";
}

// The OAuth `state` includes the page to return to. So even if the sign-in's cookie is lost, "Try again" still leads to
// that page.
const stateFor = (next: string): string => `${openid.randomState()}.${Buffer.from(next).toString("base64url")}`;
const nextIn = (state: string): string => Buffer.from(state.split(".")[1] ?? "", "base64url").toString();

/** Each sign-in attempt has its own cookie, so that several tabs can sign in at once. */
const attemptCookie = (state: string): string => `sign-in-${digestOf(state).slice(0, 12)}`;

export const auth = new Hono<Env>()
  .get("/auth/sign-in", async (c) => {
    const { webUrl, tokens, now } = c.var.deployment;
    const access = requireOidc(c);
    const next = localPath(c.req.query("next") ?? "/", webUrl);
    const provider = await providerOf(c, next);
    const asked = Boolean(c.req.query("ask") || cookie(c, SIGNED_OUT.name));
    const attempt = {
      asked,
      state: stateFor(next),
      nonce: openid.randomNonce(),
      verifier: openid.randomPKCECodeVerifier(),
    };
    saveCookie(c, attemptCookie(attempt.state), await tokens.sign("sign-in", attempt, now() + SIGN_IN_MS), SIGN_IN_MS);
    return c.redirect(
      openid.buildAuthorizationUrl(provider, {
        redirect_uri: webUrl + CALLBACK,
        scope: access.scope,
        state: attempt.state,
        nonce: attempt.nonce,
        code_challenge: await openid.calculatePKCECodeChallenge(attempt.verifier),
        code_challenge_method: "S256",
        ...(asked && { prompt: promptOf(access) }),
      }),
    );
  })

  .get(CALLBACK, async (c) => {
    const { webUrl, now, log } = c.var.deployment;
    const access = requireOidc(c);
    const state = c.req.query("state") ?? "";
    const next = localPath(nextIn(state), webUrl);
    const attempt = await tokenInCookie(c, "sign-in", attemptCookie(state));
    if (attempt instanceof TokenError) {
      if (await visitorOf(c)) return c.redirect(webUrl + next);
      throw signInFailed("The sign-in took more than ten minutes, or was begun in another browser.", next);
    }
    dropCookie(c, attemptCookie(state));
    // The person has signed out since this sign-in began, perhaps in another tab. Restart the sign-in, and make the
    // provider ask which account to use.
    if (cookie(c, SIGNED_OUT.name) && !attempt.asked) return c.redirect(signInStep("", next).href);

    const checks = { expectedState: attempt.state, expectedNonce: attempt.nonce, pkceCodeVerifier: attempt.verifier };
    const callback = new URL(webUrl + CALLBACK + new URL(c.req.url).search);
    const people = [
      access.viewers,
      access.approvers,
      ...c.var.deployment.config.alerts.routes.map(({ approvers }) => approvers),
    ];
    const identity = await identify(await providerOf(c, next), callback, checks, access, people).catch((error) => {
      const code = refusalIn(error);
      log.warn("sign-in failed", { reason: messageOf(error), code });
      throw code ? signInFailed(whyRefused(code), next) : providerDown(access, next);
    });
    await startSession(c, identity, now() + SESSION_MS);
    dropCookie(c, SIGNED_OUT.name);
    return c.redirect(webUrl + next);
  })

  .get("/auth/signed-out", async (c) => {
    if (await visitorOf(c)) return c.redirect("/");
    const way = oidcOf(c)
      ? { text: "The next sign-in will ask which account to use.", next: [signInStep("Sign in", "/")] }
      : { text: `To get back in, open your dashboard link again before it expires. ${ASK_FOR_DASHBOARD}` };
    return render(c, <PlainPage title="You are signed out" {...way} />);
  });

/** Signing out needs no session and no CSRF token, so that it can never be refused. */
export const signOut = new Hono<Env>().post("/auth/sign-out", (c) => {
  dropCookie(c, "session");
  saveCookie(c, SIGNED_OUT.name, "yes", SIGNED_OUT.keepMs);
  return c.redirect("/auth/signed-out", 303);
});
