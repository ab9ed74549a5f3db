import { randomUUID } from "node:crypto";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { createMiddleware } from "hono/factory";
import { type Grants, TokenError, type Verified } from "../access/tokens.ts";
import type { OidcAccess } from "../config/schema.ts";
import { type Env, formOf, Refusal, type Visitor, type Web } from "./context.ts";
import { withQuery } from "./paths.ts";

type CookieKind = "session" | "sign-in";

/** On HTTPS the `__Host-` prefix stops a sibling subdomain from planting one. */
const cookieOptions = (c: Web) =>
  ({
    path: "/",
    httpOnly: true,
    sameSite: "Lax",
    prefix: c.var.deployment.webUrl.startsWith("https:") ? "host" : undefined,
  }) as const;

export async function saveCookie<Kind extends CookieKind>(
  c: Web,
  kind: Kind,
  grant: Grants[Kind],
  expiresAt: number,
): Promise<void> {
  setCookie(c, kind, await c.var.deployment.tokens.sign(kind, grant, expiresAt), cookieOptions(c));
}

export async function readCookie<Kind extends CookieKind>(c: Web, kind: Kind): Promise<Verified<Kind> | undefined> {
  const token = getCookie(c, kind, cookieOptions(c).prefix);
  if (!token) return undefined;
  return c.var.deployment.tokens.verify(kind, token).catch((error) => {
    if (error instanceof TokenError) return undefined;
    throw error;
  });
}

export function dropCookie(c: Web, kind: CookieKind): void {
  deleteCookie(c, kind, cookieOptions(c));
}

export const startSession = (c: Web, who: Omit<Grants["session"], "jti">, expiresAt: number): Promise<void> =>
  saveCookie(c, "session", { ...who, jti: randomUUID() }, expiresAt);

export const oidcOf = (c: Web): OidcAccess | undefined => {
  const { access } = c.var.deployment.config;
  return access?.mode === "oidc" ? access : undefined;
};

const isAmong = ({ email, groups = [] }: Grants["session"], people: OidcAccess["viewers"]): boolean =>
  people.emails.some((address) => address.toLowerCase() === email) ||
  people.groups.some((group) => groups.includes(group));

/** Roles are worked out from the config on each request, so that taking someone out of it takes effect at once. */
function visitorOf(session: Grants["session"], oidc: OidcAccess | undefined): Visitor | undefined {
  const { name, jti: formKey, approver } = session;
  // A session from one mode means nothing in the other.
  if (!oidc) return approver === undefined ? undefined : { name, formKey, approver };
  if (approver !== undefined) return undefined;
  if (isAmong(session, oidc.approvers)) return { name, formKey, approver: true };
  if (isAmong(session, oidc.viewers)) return { name, formKey, approver: false };
  throw new Refusal(
    403,
    "You have no access",
    `${name} is neither a viewer nor an approver here. Ask whoever runs pv-auditor to add you.`,
  );
}

export const signedIn = createMiddleware<Env>(async (c, next) => {
  const oidc = oidcOf(c);
  const session = await readCookie(c, "session");
  const visitor = session && visitorOf(session, oidc);
  if (!visitor) {
    const { pathname, search } = new URL(c.req.url);
    if (oidc && c.req.method !== "POST") return c.redirect(withQuery("/auth/sign-in", { next: pathname + search }));
    if (oidc)
      throw new Refusal(401, "You are signed out", "Nothing was changed. Sign in, and try again.", {
        label: "Sign in",
        href: "/",
      });
    throw new Refusal(
      401,
      "This page needs a dashboard link",
      "Whoever runs pv-auditor can make one with: pv-auditor link",
    );
  }
  if (c.req.method === "POST" && (await formOf(c)).formKey !== visitor.formKey)
    throw new Refusal(403, "This form is out of date", "Nothing was changed. Open the page again.");
  c.set("visitor", visitor);
  return next();
});

export const approversOnly = createMiddleware<Env>((c, next) => {
  if (c.var.visitor.approver) return next();
  throw new Refusal(403, "Only an approver can do that", "You may look, but not approve. Nothing was changed.");
});

/** Browsers say where a post comes from. This covers the forms of links too, which have no session. */
export const sameOriginPosts = createMiddleware<Env>((c, next) => {
  const origin = c.req.header("origin");
  const site = c.req.header("sec-fetch-site") ?? "same-origin";
  const isForeign =
    site !== "same-origin" || (origin !== undefined && origin !== new URL(c.var.deployment.webUrl).origin);
  if (c.req.method === "POST" && isForeign)
    throw new Refusal(403, "That came from another site", "Nothing was changed.");
  return next();
});
