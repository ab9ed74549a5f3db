import { type Reply, type Request, StandIn } from "./server.ts";

interface Text {
  text: string;
}

export interface SlackMessage {
  /** The webhook's path, which stands for its channel. */
  channel: string;
  text?: string;
  blocks?: { type: string; text?: Text; elements?: Text[] }[];
}

const TEXT_LIMITS: Record<string, number> = { header: 150, section: 3000, context: 3000 };

/** Incoming webhooks, refusing what Slack documents that it refuses. */
export class SlackStandIn extends StandIn<SlackMessage> {
  received: SlackMessage[] = [];
  /**
   * The limit on a whole message is not published. This is just under the least that Slack is known to have refused.
   */
  mostCharacters = 11_340;

  protected parse({ url, body }: Request): SlackMessage {
    return { ...JSON.parse(body), channel: url.pathname };
  }

  protected answer(message: SlackMessage): Reply {
    const { text, blocks = [] } = message;
    if (!text) return { status: 400, body: "no_text" };
    const fits = blocks.every(({ type, text, elements = [] }) =>
      (text ? [text] : elements).every((part) => part.text.length > 0 && part.text.length <= (TEXT_LIMITS[type] ?? 0)),
    );
    if (blocks.length > 50 || !fits) return { status: 400, body: "invalid_blocks" };
    if (JSON.stringify(blocks).length > this.mostCharacters) return { status: 400, body: "msg_blocks_too_long" };
    this.received.push(message);
    return { status: 200, body: "ok" };
  }
}
