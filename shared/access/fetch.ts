import got, { type Method } from "got";
import type { CustomFetch } from "openid-client";
import { proxyAgent } from "../providers/proxy.ts";

/** A `fetch` for the sign-in provider that follows HTTPS_PROXY and NO_PROXY, which Node's own does not. */
export const fetchThroughProxy: CustomFetch = async (url, { method, headers, body, signal }) => {
  const agent = proxyAgent();
  const response = await got(url, {
    method: method as Method,
    headers,
    body: body ? String(body) : undefined,
    signal,
    agent: { http: agent, https: agent },
    retry: { limit: 0 },
    followRedirect: false,
    throwHttpErrors: false,
  });
  return new Response(response.body || null, {
    status: response.statusCode,
    headers: Object.entries(response.headers).map(([name, value]): [string, string] => [name, String(value)]),
  });
};
