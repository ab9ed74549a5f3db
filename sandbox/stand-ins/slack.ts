import { type Reply, type Request, StandIn } from "./server.ts";

interface Text {
  text: string;
}

export interface SlackMessage {
  /** The URL path of the Slack webhook that received the message. Tests use the path to identify the Slack channel. */
  channel: string;
  text?: string;
  blocks?: { type: string; text?: Text; elements?: Text[] }[];
}

const TEXT_LIMITS: Record<string, number> = { header: 150, section: 3000, context: 3000 };

/** A fake server for Slack's incoming webhooks, which rejects messages that break Slack's documented limits. */
export class SlackStandIn extends StandIn<SlackMessage> {
  received: SlackMessage[] = [];
  /**
   * The size limit of a whole Slack message, in characters. Slack does not publish its limit, so the value is just
   * under the size of the smallest message that Slack is known to have rejected.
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
