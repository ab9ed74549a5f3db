import { handle } from "hono/aws-lambda";
import { type GatewayEvent, refuseByNetwork } from "../shared/hosts/lambda/gateway.ts";
import { markScopesDue } from "../shared/jobs/events.ts";
import { type CloudEvent, mayLeaveDisk } from "../shared/providers/aws/events.ts";
import { webhook } from "../shared/web/routes/webhook.ts";
import { lambda } from "./lambda.ts";

/** The gateway sends the webhook's route here and not to `web`, whose role cannot read its secret. */
export const handler = lambda("events", async (event: CloudEvent | GatewayEvent, { deployment }) => {
  if (!("detail-type" in event)) {
    // A failure must fail the invocation, so that Lambda's metrics count it.
    const route = webhook(deployment).onError((error) => Promise.reject(error));
    return refuseByNetwork(event, deployment) ?? handle(route)(event);
  }
  const { account = "", region = "" } = event;
  return { due: mayLeaveDisk(event) ? await markScopesDue({ account, region }, deployment) : [] };
});
