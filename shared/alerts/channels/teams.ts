import { titleWithCluster } from "../../report/text.ts";
import { printable } from "../../util/text.ts";
import type { Linked } from "../linked.ts";
import { isDigest } from "../message.ts";
import { closingLines, describeItem, describeScopeAndTotals, headline, linksIn } from "../wording.ts";
import type { Channel } from "./channel.ts";
import { addressAt, fitToBytes, postJson } from "./post.ts";

/** Teams takes about 28 KB. A workflow answers 202 before it posts, so a larger card would be lost unseen. */
const MOST_BYTES = 24_000;

/**
 * One line of a card. A TextRun has no Markdown, so names cannot make links. Teams does expand `{{DATE(…)}}`, so `{{`
 * is broken up.
 */
const line = (text: string, style: object = {}, block: object = {}): object => ({
  type: "RichTextBlock",
  ...block,
  inlines: [{ type: "TextRun", text: printable(text).replaceAll("{{", "{\u200b{"), ...style }],
});

const buttons = (links: readonly { label: string; url: string }[]): object[] =>
  links.length > 0
    ? [{ type: "ActionSet", actions: links.map(({ label, url }) => ({ type: "Action.OpenUrl", title: label, url })) }]
    : [];

export function toTeams({ message, items, page }: Linked, mayRepeat = false): object {
  const body = isDigest(message)
    ? [
        line(describeScopeAndTotals(message), { isSubtle: true }),
        ...items.flatMap((item) => [
          line(titleWithCluster(item.row), { weight: "Bolder" }, { separator: true }),
          ...(item.news === "resolved" ? [] : [line(item.row.summary)]),
          line(describeItem(item, message), { isSubtle: true }),
          ...buttons(linksIn(item)),
        ]),
        ...closingLines(message, message.omitted, { page }).map((text) => line(text)),
      ]
    : message.lines.map((text) => line(text));
  const title = line(headline(message) + (mayRepeat ? " (may be a repeat)" : ""), { size: "Large", weight: "Bolder" });
  const content = {
    type: "AdaptiveCard",
    version: "1.4",
    msteams: { width: "Full" },
    body: [title, ...body, ...buttons(page ? [page] : [])],
  };
  return {
    type: "message",
    attachments: [{ contentType: "application/vnd.microsoft.card.adaptive", contentUrl: null, content }],
  };
}

export const TEAMS: Channel = {
  name: "teams",
  addressIn: ({ teams }) => teams,
  send: async (linked, reference, { secrets, mayRepeat }) =>
    postJson(
      "Teams",
      await addressAt(reference, secrets),
      fitToBytes(linked, MOST_BYTES, (some) => toTeams(some, mayRepeat)),
    ),
  check: {
    label: "Teams",
    probe: (reference, { secrets }) =>
      addressAt(reference, secrets).then(() => "it has an address, which only --send tries"),
  },
};
