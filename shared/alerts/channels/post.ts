import type { Secrets } from "../../config/secrets.ts";
import { type NoResponseError, sendRequest } from "../../util/http.ts";
import { isSafeUrl } from "../../util/network.ts";
import { clip } from "../../util/text.ts";
import { pickMostUrgent } from "../digest.ts";
import type { Linked } from "../linked.ts";
import { isDigest } from "../message.ts";
import { DeliveryError, type DeliveryFailure } from "./channel.ts";

// Helpers for Slack, Teams and webhooks, which all post JSON to a secret URL.

const FAILURES: Record<number, DeliveryFailure> = {
  400: "rejected",
  413: "rejected",
  422: "rejected",
  429: "rate-limited",
};

const LONGEST_POST_MS = 15_000;

export async function addressAt(reference: string, secrets: Secrets): Promise<string> {
  const address = await secrets.read(reference);
  if (URL.canParse(address) && isSafeUrl(new URL(address))) return address;
  throw new DeliveryError("unavailable", `${reference} does not hold an https:// address`);
}

/**
 * Posts a JSON body to a webhook. The errors that this function throws have no `cause`, because the underlying error
 * contains the webhook's URL, which is a secret.
 */
export async function postJson(
  who: string,
  address: string,
  body: string,
  headers: Record<string, string> = {},
): Promise<void> {
  const { status } = await sendRequest({
    method: "POST",
    url: address,
    body,
    headers: { "content-type": "application/json", ...headers },
    signal: AbortSignal.timeout(LONGEST_POST_MS),
  }).catch((error: NoResponseError) => {
    throw error.wasSent
      ? new DeliveryError("unanswered", `${who} did not answer`)
      : new DeliveryError("unavailable", `${who} could not be reached (${error.code})`);
  });
  if (status >= 300) throw new DeliveryError(FAILURES[status] ?? "unavailable", `${who} answered ${status}`);
}

/**
 * Renders an alert as JSON, dropping findings and shortening lines until it fits in `bytes`. If even the smallest form
 * is too large, that form is returned.
 */
export function fitToBytes(linked: Linked, bytes: number, render: (linked: Linked) => object): string {
  for (let most = 20; ; most--) {
    const text = JSON.stringify(render(cutTo(most, linked)));
    if (Buffer.byteLength(text) <= bytes || most === 0) return text;
  }
}

function cutTo(most: number, linked: Linked): Linked {
  const { message } = linked;
  const cut = (lines: readonly string[]): string[] => lines.map((line) => clip(line, 100 * (most + 1)));
  if (!isDigest(message)) {
    const questions = linked.questions?.map((question) => ({ ...question, rows: question.rows.slice(0, most) }));
    return { ...linked, questions, message: { ...message, lines: cut(message.lines) } };
  }
  const items = pickMostUrgent(linked.items, most);
  const { opened, closed, standing } = message.gaps;
  const gaps = { opened: cut(opened), closed: cut(closed), standing: cut(standing) };
  return {
    ...linked,
    items,
    message: { ...message, gaps, omitted: message.omitted + linked.items.length - items.length },
  };
}
