import type { APIGatewayProxyEventV2 } from "aws-lambda";
import { type CloudEvent, onCloudEvent, onWebhook } from "../shared/jobs/events.ts";
import { lambda } from "./lambda.ts";

export const handler = lambda("events", async (event: CloudEvent | APIGatewayProxyEventV2, { deployment }) =>
  "requestContext" in event ? onWebhook(event, deployment) : { due: await onCloudEvent(event, deployment) },
);
