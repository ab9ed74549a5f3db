import type { RestSession } from "../rest.ts";
import { managerUrl } from "./api.ts";

type Token = { token: string; expiresAt: number };

const RENEW_BEFORE_MS = 5 * 60_000;

/**
 * Caches one Azure access token for each audience. The Azure SDK's credential classes do not all cache tokens, and some
 * of them run a program such as `az` for every request.
 */
export function cachedTokens(issue: (scope: string) => Promise<Token>): RestSession["token"] {
  const tokens = new Map<string, Promise<Token>>();
  return async (audience = managerUrl()) => {
    const renew = (): Promise<Token> => issue(`${audience}/.default`);
    const next =
      tokens
        .get(audience)
        ?.then((known) => (known.expiresAt > Date.now() + RENEW_BEFORE_MS ? known : renew()), renew) ?? renew();
    tokens.set(audience, next);
    return (await next).token;
  };
}
