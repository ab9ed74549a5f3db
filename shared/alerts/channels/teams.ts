import { titleWithCluster } from "../../report/text.ts";
import { printable } from "../../util/text.ts";
import type { Linked } from "../linked.ts";
import { isDigest } from "../message.ts";
import { describeQuestion } from "../questions.ts";
import { answersTo, closingLines, describeItem, describeScopeAndTotals, headline, linksIn } from "../wording.ts";
import type { Channel } from "./channel.ts";
import { addressAt, fitToBytes, postJson } from "./post.ts";

/**
 * Teams accepts cards of up to about 28 KB. A Teams workflow answers 202 before it posts the card, so a larger card
 * would be lost with no error.
 */
const MOST_BYTES = 24_000;

/**
 * One line of a Teams card. A TextRun does not render Markdown, so an object's name cannot inject a link. Teams does
 * expand `{{DATE(…)}}` there, so a zero-width space is put inside each `{{`.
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

export function toTeams({ message, items, questions = [], page }: Linked, mayRepeat = false): object {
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
    : [
        ...questions.flatMap((question) => [
          line(question.title, { weight: "Bolder" }, { separator: true }),
          line(question.why),
          line(describeQuestion(question, message.at), { isSubtle: true }),
          ...buttons(answersTo(question)),
        ]),
        ...message.lines.map((text) => line(text)),
      ];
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
      addressAt(reference, secrets).then(
        () => "the address is set, but was not tested; add --send to post a test message",
      ),
  },
};
