import type { APIGatewayProxyStructuredResultV2 } from "aws-lambda";
import type { LambdaEvent } from "hono/aws-lambda";
import type { Deployment } from "../../jobs/deployment.ts";
import { isInNetworks } from "../../util/network.ts";

export type GatewayEvent = Extract<LambdaEvent, { rawPath: string }>;

/**
 * Returns a refusal or a redirect for a request that must not reach the routes. An HTTP API has no firewall or resource
 * policy to do this.
 */
export function refuseByNetwork(
  { requestContext, rawPath, rawQueryString }: GatewayEvent,
  { config, webUrl }: Pick<Deployment, "config" | "webUrl">,
): APIGatewayProxyStructuredResultV2 | undefined {
  const { allowedNetworks, domain } = config.stack.api;
  // The gateway sets this address from the connection, so no header can forge it.
  const { sourceIp, method } = requestContext.http;
  const headers = { "content-type": "text/plain; charset=utf-8", "cache-control": "no-store" };
  if (allowedNetworks && !isInNetworks(sourceIp, allowedNetworks)) {
    const body = `This address (${sourceIp}) is not in an allowed network. Nothing was changed. Join your organisation's network or VPN, and open the page again.\n`;
    return { statusCode: 403, headers, body };
  }
  // An old link may use the gateway's own address, where forms and cookies do not work, so it is redirected to the
  // custom domain.
  if (domain && requestContext.domainName !== new URL(webUrl).host && method !== "POST")
    return {
      statusCode: 302,
      headers: { ...headers, location: webUrl + rawPath + (rawQueryString && `?${rawQueryString}`) },
    };
  return undefined;
}
