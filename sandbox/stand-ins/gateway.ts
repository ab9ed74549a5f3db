import type { APIGatewayProxyEventV2, APIGatewayProxyStructuredResultV2 } from "aws-lambda";
import { type Reply, type Request, StandIn } from "./server.ts";

type Invoke = (name: "web" | "events", event: APIGatewayProxyEventV2) => Promise<unknown>;

/** A fake API Gateway HTTP API, which invokes the `web` and `events` Lambda functions with version 2.0 payloads. */
export class GatewayStandIn extends StandIn<Request> {
  readonly #invoke: Invoke;

  constructor(invoke: Invoke) {
    super();
    this.#invoke = invoke;
  }

  protected parse(request: Request): Request {
    return request;
  }

  protected async answer({ method, url, headers: { cookie, ...headers }, body }: Request): Promise<Reply> {
    const event = {
      version: "2.0",
      routeKey: "$default",
      rawPath: url.pathname,
      rawQueryString: url.search.slice(1),
      cookies: cookie?.split("; "),
      headers: Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, String(value)])),
      requestContext: { domainName: url.host, http: { method, path: url.pathname, sourceIp: "127.0.0.1" } },
      body: body ? Buffer.from(body).toString("base64") : undefined,
      isBase64Encoded: Boolean(body),
    } as APIGatewayProxyEventV2;
    const name = method === "POST" && url.pathname === "/events" ? "events" : "web";
    const result = (await this.#invoke(name, event)) as APIGatewayProxyStructuredResultV2;
    return {
      status: result.statusCode ?? 500,
      headers: { ...(result.headers as Record<string, string>), "set-cookie": result.cookies ?? [] },
      body: Buffer.from(result.body ?? "", result.isBase64Encoded ? "base64" : "utf8").toString(),
    };
  }
}
