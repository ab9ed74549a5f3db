import { handle, type LambdaEvent } from "hono/aws-lambda";
import { app } from "../shared/web/app.tsx";
import { lambda } from "./lambda.ts";

export const handler = lambda("web", (event: LambdaEvent, { deployment }) => handle(app(deployment))(event));
