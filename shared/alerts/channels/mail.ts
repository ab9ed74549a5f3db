import { titleWithCluster } from "../../report/text.ts";
import { printable } from "../../util/text.ts";
import type { Linked } from "../linked.ts";
import { isDigest } from "../message.ts";
import { describeQuestion } from "../questions.ts";
import { answersTo, closingLines, describeItem, describeScopeAndTotals, headline, linksIn } from "../wording.ts";

/** Formats an alert as plain text, for email. */
export function toMail({ message, items, questions = [], page }: Linked): string {
  const body = isDigest(message)
    ? [
        [describeScopeAndTotals(message)],
        ...items.map((item) => [
          titleWithCluster(item.row),
          `  ${describeItem(item, message)}`,
          ...(item.news === "resolved" ? [] : [`  ${item.row.summary}`]),
          ...linksIn(item).map(({ label, url }) => `  ${label}: ${url}`),
        ]),
        closingLines(message, message.omitted, { page }),
      ]
    : [
        ...questions.map((question) => [
          question.title,
          `  ${describeQuestion(question, message.at)}`,
          `  ${question.why}`,
          ...answersTo(question).map(({ label, url }) => `  ${label}: ${url}`),
        ]),
        message.lines,
      ];
  return [[headline(message)], ...body, page ? [`${page.label}: ${page.url}`] : []]
    .filter((paragraph) => paragraph.length > 0)
    .map((paragraph) => paragraph.map(printable).join("\n"))
    .join("\n\n");
}
