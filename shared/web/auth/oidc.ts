import * as openid from "openid-client";
import type { Identity } from "../../actions/tokens.ts";
import type { OidcAccess } from "../../config/schema.ts";
import type { Deployment } from "../../jobs/deployment.ts";
import { type Check, check } from "../../util/check.ts";
import { messageOf } from "../../util/errors.ts";
import { type Method, sendRequest } from "../../util/http.ts";

export const CALLBACK = "/auth/callback";

type Claims = Record<string, unknown>;

const isGoogle = ({ clientId }: OidcAccess): boolean => clientId.endsWith(".apps.googleusercontent.com");

/**
 * Chooses how to send the OIDC client secret. Google gets the secret in the request body, because it does not decode a
 * Basic authorization header as the OAuth standard requires.
 */
const clientAuthOf = (access: OidcAccess): NonNullable<OidcAccess["clientAuth"]> =>
  access.clientAuth ?? (isGoogle(access) ? "client_secret_post" : "client_secret_basic");

/**
 * The OIDC `prompt` value that stops the provider from silently signing the previous user in again. Google does not
 * support the value `login`.
 */
export const promptOf = (access: OidcAccess): string => (isGoogle(access) ? "select_account" : "login");

/**
 * A `fetch` for requests to the OIDC provider. It honours HTTPS_PROXY and NO_PROXY, which Node's built-in `fetch` does
 * not.
 */
const fetchThroughProxy: openid.CustomFetch = async (url, { method, headers, body, signal }) => {
  const response = await sendRequest({
    method: method as Method,
    url,
    headers,
    body: body ? String(body) : undefined,
    signal,
  });
  return new Response(response.body.toString() || null, {
    status: response.status,
    headers: Object.entries(response.headers).map(([name, value]): [string, string] => [name, String(value)]),
  });
};

export function discover(access: OidcAccess, secret: string): Promise<openid.Configuration> {
  const method = clientAuthOf(access) === "client_secret_post" ? openid.ClientSecretPost : openid.ClientSecretBasic;
  // Allowing plain HTTP is safe, because the config accepts an http: OIDC issuer only on a loopback address.
  const execute = access.issuer.startsWith("http:") ? [openid.allowInsecureRequests] : [];
  return openid.discovery(new URL(access.issuer), access.clientId, undefined, method(secret), {
    execute,
    timeout: 10,
    [openid.customFetch]: fetchThroughProxy,
  });
}

/** The OAuth error that a provider answered with, such as `invalid_client`. Undefined if it gave none. */
export function refusalIn(error: unknown): string | undefined {
  if (error instanceof openid.WWWAuthenticateChallengeError)
    return error.cause[0]?.parameters.error ?? "invalid_client";
  const isAnswer = error instanceof openid.ResponseBodyError || error instanceof openid.AuthorizationResponseError;
  return isAnswer ? error.error : undefined;
}

/**
 * Returns the user's email address if the OIDC claims say that it is verified. Microsoft Entra ID sends no
 * `email_verified` claim. It can send `xms_edov` instead, which says that the address's domain belongs to the tenant.
 */
const verifiedEmailIn = ({ email, email_verified, xms_edov }: Claims): string | undefined =>
  typeof email === "string" && ["true", "1"].includes(String(email_verified ?? xms_edov))
    ? email.toLowerCase()
    : undefined;

/**
 * Finishes a sign-in. If the ID token lacks a verified email address or groups, they are read from the userinfo
 * endpoint, where Okta and other providers put them.
 */
export async function identify(
  provider: openid.Configuration,
  callback: URL,
  checks: openid.AuthorizationCodeGrantChecks,
  { groupsClaim }: OidcAccess,
  people: readonly OidcAccess["viewers"][],
): Promise<Identity> {
  const tokens = await openid.authorizationCodeGrant(provider, callback, checks);
  const token = tokens.claims();
  if (!token) throw new Error("the provider sent no ID token");
  const isEnough = (verifiedEmailIn(token) && token[groupsClaim]) || !provider.serverMetadata().userinfo_endpoint;
  const info: Claims = isEnough ? {} : await openid.fetchUserInfo(provider, tokens.access_token, token.sub);
  const claims: Claims = { ...info, ...token };

  // Many providers let people enter any email address. So an address is trusted only if the same source (the ID token
  // or userinfo) also says that it is verified.
  const email = verifiedEmailIn(token) ?? verifiedEmailIn(info);
  const known = [...new Set(people.flatMap(({ groups }) => groups))];
  const lacks: Identity["lacks"] = [];
  if (!email && people.some(({ emails }) => emails.length > 0)) lacks.push("verified-email");
  if (known.length > 0 && claims[groupsClaim] === undefined)
    lacks.push(claims.hasgroups || groupsClaim in Object(claims._claim_names) ? "too-many-groups" : "groups");
  const id = email ?? token.sub;
  return {
    name: typeof claims.name === "string" ? `${claims.name.slice(0, 100)} (${id})` : id,
    email,
    groups: known.filter((group) => [claims[groupsClaim]].flat().includes(group)),
    lacks,
  };
}

/**
 * Tests the OIDC client id and secret by redeeming a made-up authorization code. The error `invalid_grant` means that
 * the provider accepted the client and rejected only the code.
 */
export async function probeClient(access: OidcAccess, secret: string): Promise<string> {
  const provider = await discover(access, secret).catch((error) => {
    throw new Error(`${access.issuer} could not be discovered (${messageOf(error)}); check access.issuer`, {
      cause: error,
    });
  });
  const parameters = {
    code: "pv-auditor-doctor",
    redirect_uri: `https://pv-auditor.invalid${CALLBACK}`,
    code_verifier: openid.randomPKCECodeVerifier(),
  };
  const error = await openid.genericGrantRequest(provider, "authorization_code", parameters).catch((cause) => cause);
  const refusal = refusalIn(error);
  const client = `client ${access.clientId}, by ${clientAuthOf(access)}`;
  if (refusal === "invalid_grant") return `${access.issuer} answers, and did not refuse ${client}`;
  throw new Error(
    `${access.issuer} did not accept ${client} (${refusal ?? messageOf(error)}); check access.clientId, clientSecret and clientAuth`,
  );
}

/**
 * Checks the OIDC sign-in settings for `pv-auditor doctor`. This check is not part of `checkUp`, because `checkUp` also
 * runs in the `audit` and `act` Lambda functions, which may not read the OIDC client secret.
 */
export async function checkSignIn({
  config: { access },
  secrets,
}: Pick<Deployment, "config" | "secrets">): Promise<Check[]> {
  if (access?.mode !== "oidc") return [];
  return [await check("sign-in", async () => probeClient(access, await secrets.read(access.clientSecret)))];
}
