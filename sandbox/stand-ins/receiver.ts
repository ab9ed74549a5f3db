import { type Reply, type Request, StandIn } from "./server.ts";

/** The size limit of a Teams card, in bytes. */
const LARGEST_CARD = 28_000;

/**
 * A fake webhook receiver that accepts JSON at any path. Under `/teams` it behaves like a Microsoft Teams workflow,
 * which answers 202 but silently drops a card that is too large.
 */
export class ReceiverStandIn extends StandIn<Request> {
  received: Request[] = [];

  protected parse(request: Request): Request {
    return request;
  }

  protected answer(request: Request): Reply {
    if (request.headers["content-type"] !== "application/json") return { status: 415, body: "" };
    if (!request.url.pathname.startsWith("/teams") || Buffer.byteLength(request.body) <= LARGEST_CARD)
      this.received.push(request);
    return { status: 202, body: "" };
  }
}
