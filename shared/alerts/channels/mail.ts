import { titleWithCluster } from "../../report/text.ts";
import { printable } from "../../util/text.ts";
import type { Linked } from "../linked.ts";
import { isDigest } from "../message.ts";
import { closingLines, headline, itemFacts, linksIn, whereAndWhen } from "../wording.ts";

/** The message as plain text. */
export function toMail({ message, items, page }: Linked): string {
  const body = isDigest(message)
    ? [
        [whereAndWhen(message)],
        ...items.map((item) => [
          titleWithCluster(item.row),
          `  ${itemFacts(item, message)}`,
          ...(item.news === "resolved" ? [] : [`  ${item.row.summary}`]),
          ...linksIn(item).map(({ label, url }) => `  ${label}: ${url}`),
        ]),
        closingLines(message, message.omitted),
      ]
    : [message.lines];
  return [[headline(message)], ...body, page ? [`${page.label}: ${page.url}`] : []]
    .filter((paragraph) => paragraph.length > 0)
    .map((paragraph) => paragraph.map(printable).join("\n"))
    .join("\n\n");
}
