import { Hono } from "hono";
import * as openid from "openid-client";
import { HOUR, MINUTE } from "../../config/duration.ts";
import type { OidcAccess } from "../../config/schema.ts";
import { messageOf } from "../../errors.ts";
import { type Env, notFound, Refusal, type Web } from "../context.ts";
import { PlainPage, render } from "../pages/layout.tsx";
import { dropCookie, oidcOf, readCookie, saveCookie, signedIn, startSession } from "../session.ts";

const SESSION_MS = 8 * HOUR;
const SIGN_IN_MS = 10 * MINUTE;
const CALLBACK = "/auth/callback";

async function providerOf(c: Web): Promise<{ access: OidcAccess; provider: openid.Configuration }> {
  const access = oidcOf(c);
  if (!access) throw notFound("page");
  const secret = await c.var.deployment.secrets.read(access.clientSecret);
  // The config allows plain HTTP only on loopback.
  const execute = access.issuer.startsWith("http:") ? [openid.allowInsecureRequests] : [];
  const provider = await openid.discovery(
    new URL(access.issuer),
    access.clientId,
    undefined,
    openid.ClientSecretBasic(secret),
    { execute, timeout: 10 },
  );
  return { access, provider };
}

/** Only ever a page of our own. */
function localPath(next: string, webUrl: string): string {
  const url = URL.canParse(next, webUrl) ? new URL(next, webUrl) : undefined;
  return url?.origin === new URL(webUrl).origin ? url.pathname + url.search : "/";
}

export const auth = new Hono<Env>()
  .get("/auth/sign-in", async (c) => {
    const { webUrl, now } = c.var.deployment;
    const { access, provider } = await providerOf(c);
    const attempt = {
      state: openid.randomState(),
      nonce: openid.randomNonce(),
      verifier: openid.randomPKCECodeVerifier(),
    };
    await saveCookie(
      c,
      "sign-in",
      { ...attempt, next: localPath(c.req.query("next") ?? "/", webUrl) },
      now() + SIGN_IN_MS,
    );
    return c.redirect(
      openid.buildAuthorizationUrl(provider, {
        redirect_uri: webUrl + CALLBACK,
        scope: access.scope,
        state: attempt.state,
        nonce: attempt.nonce,
        code_challenge: await openid.calculatePKCECodeChallenge(attempt.verifier),
        code_challenge_method: "S256",
      }),
    );
  })

  .get(CALLBACK, async (c) => {
    const { webUrl, now, log } = c.var.deployment;
    const { access, provider } = await providerOf(c);
    const failed = new Refusal(401, "Signing in did not work", "It took too long, or the provider refused.", {
      label: "Try again",
      href: "/",
    });
    const attempt = await readCookie(c, "sign-in");
    if (!attempt) throw failed;
    dropCookie(c, "sign-in");

    const checks = { expectedState: attempt.state, expectedNonce: attempt.nonce, pkceCodeVerifier: attempt.verifier };
    const claims = await claimsOf(
      provider,
      new URL(webUrl + CALLBACK + new URL(c.req.url).search),
      checks,
      access,
    ).catch((error) => {
      log.warn("sign-in failed", { reason: messageOf(error) });
      throw failed;
    });
    // Many providers let people type any address; only a verified one says who they are.
    const email =
      String(claims.email_verified) === "true" && typeof claims.email === "string"
        ? claims.email.toLowerCase()
        : undefined;
    const known = [...access.viewers.groups, ...access.approvers.groups];
    const groups = known.filter((group) => [claims[access.groupsClaim]].flat().includes(group));
    const name =
      typeof claims.name === "string"
        ? `${claims.name.slice(0, 100)} (${email ?? claims.sub})`
        : (email ?? String(claims.sub));
    await startSession(c, { name, email, groups }, now() + SESSION_MS);
    return c.redirect(webUrl + attempt.next);
  })

  .post("/auth/sign-out", signedIn, (c) => {
    dropCookie(c, "session");
    return render(c, <PlainPage title="You are signed out" text="You can close this page." />);
  });

/** Some providers put address and groups in the ID token, and others only behind the user info endpoint. */
async function claimsOf(
  provider: openid.Configuration,
  url: URL,
  checks: openid.AuthorizationCodeGrantChecks,
  access: OidcAccess,
): Promise<Record<string, unknown>> {
  const tokens = await openid.authorizationCodeGrant(provider, url, checks);
  const claims = tokens.claims();
  if (!claims) throw new Error("the provider sent no ID token");
  if ((claims.email && claims[access.groupsClaim]) || !provider.serverMetadata().userinfo_endpoint) return claims;
  const info = await openid.fetchUserInfo(provider, tokens.access_token, claims.sub);
  // An address and its verification must come from the same place.
  const { email, email_verified } = info.email ? info : claims;
  return { ...info, ...claims, email, email_verified };
}
