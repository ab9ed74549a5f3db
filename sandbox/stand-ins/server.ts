import { once } from "node:events";
import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  request,
  type Server,
  type ServerResponse,
} from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

export interface Request {
  method: string;
  url: URL;
  headers: IncomingHttpHeaders;
  body: string;
}

export interface Reply {
  status: number;
  body: string;
  headers?: Record<string, string | string[] | undefined>;
  /** In place of `body`, for an answer that goes on, as a watch does. */
  stream?(outgoing: ServerResponse): void;
}

/** `hang` never answers, `reset` drops the connection, and `cut` drops it half-way through the body. */
export type Outcome = Reply | "hang" | "reset" | { cut: Reply };

/** Stands between a call and its answer, to record it or make it go wrong. */
export type Interceptor<Call> = (call: Call, proceed: () => Promise<Reply>) => Outcome | Promise<Outcome>;

export const json = (status: number, value: unknown, headers: Reply["headers"] = {}): Reply => ({
  status,
  body: JSON.stringify(value),
  headers: { "content-type": "application/json", ...headers },
});

export async function listen(server: Server, port = 0): Promise<string> {
  await once(server.listen(port, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export async function close(server: Server): Promise<void> {
  const closed = new Promise((resolve) => server.close(resolve));
  server.closeAllConnections();
  await closed;
}

/** An HTTP server on loopback that sorts requests into calls, keeps a list of them, and lets a test get in between. */
export abstract class StandIn<Call> {
  url = "";
  calls: Call[] = [];
  intercept?: Interceptor<Call>;
  readonly #server = createServer({ keepAliveTimeout: 0 }, (incoming, outgoing) => {
    this.#serve(incoming, outgoing).catch((error) => outgoing.writeHead(500).end(String(error)));
  });

  protected abstract parse(request: Request): Call;
  protected abstract answer(call: Call): Reply | Promise<Reply>;

  async start(port?: number): Promise<this> {
    this.url = await listen(this.#server, port);
    return this;
  }

  stop(): Promise<void> {
    return close(this.#server);
  }

  async #serve(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const { method = "GET", headers, url = "/" } = incoming;
    const call = this.parse({ method, headers, url: new URL(this.url + url), body: await text(incoming) });
    // A long-running sandbox must not grow without end.
    if (this.calls.push(call) > 500_000) this.calls = [];
    const proceed = async (): Promise<Reply> => this.answer(call);
    const outcome = await (this.intercept ? this.intercept(call, proceed) : proceed());
    if (outcome === "hang") return;
    if (outcome === "reset") return void outgoing.destroy();
    const { status, body, stream, headers: replyHeaders } = "cut" in outcome ? outcome.cut : outcome;
    if (stream) return stream(outgoing.writeHead(status, replyHeaders));
    outgoing.writeHead(status, { ...replyHeaders, "content-length": Buffer.byteLength(body) });
    if ("cut" in outcome) outgoing.write(body.slice(0, body.length / 2), () => outgoing.destroy());
    else outgoing.end(body);
  }
}

/** Passes a request on to another server on loopback. */
export async function forward({ method, url, headers, body }: Request, to: string): Promise<Reply> {
  const { expect: _, "accept-encoding": _encoding, ...rest } = headers;
  const sent = request(to + url.pathname + url.search, { method, headers: { ...rest, host: new URL(to).host } }).end(
    body,
  );
  const [answer] = (await once(sent, "response")) as [IncomingMessage];
  const { connection: _connection, "transfer-encoding": _transfer, ...replyHeaders } = answer.headers;
  return { status: answer.statusCode ?? 502, headers: replyHeaders, body: await text(answer) };
}
