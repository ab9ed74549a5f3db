import { handle } from "hono/aws-lambda";
import { type GatewayEvent, refuseByNetwork } from "../shared/hosts/lambda/gateway.ts";
import { app } from "../shared/web/app.tsx";
import { lambda } from "./lambda.ts";

export const handler = lambda(
  "web",
  async (event: GatewayEvent, { deployment }) => refuseByNetwork(event, deployment) ?? handle(app(deployment))(event),
);
