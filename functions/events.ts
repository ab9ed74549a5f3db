import { handle } from "hono/aws-lambda";
import { type GatewayEvent, refuseByNetwork } from "../shared/hosts/lambda/gateway.ts";
import { markScopesDue } from "../shared/jobs/events.ts";
import { type CloudEvent, mayLeaveDisk } from "../shared/providers/aws/events.ts";
import { webhook } from "../shared/web/routes/webhook.ts";
import { lambda } from "./lambda.ts";

/**
 * API Gateway sends webhook requests to the `events` function, because the `web` function's IAM role cannot read the
 * webhook secret.
 */
export const handler = lambda("events", async (event: CloudEvent | GatewayEvent, { deployment }) => {
  if (!("detail-type" in event)) {
    // An error in the webhook route is rethrown, so that the invocation fails and Lambda's Errors metric counts it.
    const route = webhook(deployment).onError((error) => Promise.reject(error));
    return refuseByNetwork(event, deployment) ?? handle(route)(event);
  }
  const { account = "", region = "" } = event;
  return { due: mayLeaveDisk(event) ? await markScopesDue({ account, region }, deployment) : [] };
});
