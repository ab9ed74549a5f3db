import { findingJson } from "../history/record.ts";
import type { Linked, LinkedQuestion } from "./linked.ts";
import { isDigest } from "./message.ts";
import { headline, isUrgent } from "./wording.ts";

const iso = (time: number | undefined): string | null => (time === undefined ? null : new Date(time).toISOString());

/** The JSON that SNS's subscribers and webhooks receive. Fields may be added, but never renamed or removed. */
export function messageJson({ message, items, questions, page }: Linked): object {
  const { id, type, route, scope, at } = message;
  const common = {
    schemaVersion: 1,
    id,
    type,
    at: iso(at),
    scope,
    route,
    urgent: isUrgent(message),
    title: headline(message),
    link: page?.url ?? null,
  };
  if (!isDigest(message))
    return { ...common, lines: message.lines, action: message.action ?? null, questions: questions?.map(questionJson) };
  const { totals, news, omitted, gaps, savings = null, tooYoung = 0, unanswered = null } = message;
  const findings = items.map(({ news, row, links, deleteOpensAt }) => ({
    news,
    ...findingJson(row),
    deleteOpensAt: iso(deleteOpensAt),
    links,
  }));
  return { ...common, totals, tooYoung, news, findings, omitted, gaps, savings, unanswered };
}

function questionJson({ rows, firstAskedAt, ...question }: LinkedQuestion): object {
  return { ...question, firstAskedAt: iso(firstAskedAt), findings: rows.map(findingJson) };
}
