import { isBatchId } from "../actions/batch.ts";
import { digestOf, planDigest, type Subject } from "../actions/plan.ts";
import type { Answer, Grants, Tokens } from "../actions/tokens.ts";
import type { Config } from "../config/schema.ts";
import { deleteOpensAt, type FindingRow, offersOf } from "../history/record.ts";
import { isWaste, type Offer } from "../model/report.ts";
import { DAY } from "../util/time.ts";
import { type DigestItem, isDigest, isOver, type Message, type Question } from "./message.ts";

export interface LinkedItem extends DigestItem {
  links: { restore?: string; review?: string; keep?: string; snooze?: string };
  /**
   * The time from which the storage can be deleted, which is when its grace period ends. Absent if that time has
   * passed, or if pv-auditor will not offer to delete this storage.
   */
  deleteOpensAt?: number;
}

export interface LinkedQuestion extends Question {
  links: Record<Answer, string>;
}

/** An alert whose links have been signed, so that it is ready to be formatted for Slack, Teams, SNS or a webhook. */
export interface Linked {
  message: Message;
  items: LinkedItem[];
  questions?: LinkedQuestion[];
  /**
   * The alert's main link. An alert about an action or batch links to its page. An alert that lists findings links to
   * the dashboard, but only if users sign in through OIDC.
   */
  page?: { label: string; url: string };
}

type LinkKind = Grants["link"]["kind"];

interface Signer {
  config: Config;
  tokens: Tokens;
  webUrl: string;
  now(): number;
}

/**
 * Returns the hash that ties a link in an alert to the exact plan that the link approves. A link that only snoozes,
 * dismisses or shows a finding approves no plan. Its hash covers just the finding's objects and the kind of link.
 */
export const linkDigest = (subject: Subject, kind: LinkKind): string =>
  kind === "snooze" || kind === "dismiss" || kind === "view"
    ? digestOf(subject.target, kind)
    : planDigest({ ...subject, kind });

export async function withLinks(message: Message, signer: Signer): Promise<Linked> {
  const { config, webUrl } = signer;
  const signsIn = config.access?.mode === "oidc";
  if (isDigest(message)) {
    const items = await Promise.all(message.items.map((item) => linkItem(item, message.id, signer)));
    return { message, items, page: signsIn ? { label: "Open the dashboard", url: `${webUrl}/` } : undefined };
  }
  if (message.questions)
    return {
      message,
      items: [],
      questions: await Promise.all(message.questions.map((it) => linkQuestion(it, signer))),
    };
  const id = message.action?.id;
  if (!id) return { message, items: [] };
  if (isBatchId(id)) return { message, items: [], page: { label: "Open the batch", url: `${webUrl}/batches/${id}` } };
  return { message, items: [], page: { label: "Open the action", url: await linkToAction(id, signer) } };
}

/**
 * Returns a link to an action's page. People use that page to undo a deletion. So a signed link stays valid for at
 * least as long as the deleted data can be restored, from a snapshot or from a PV in quarantine.
 */
async function linkToAction(id: string, { config, tokens, webUrl, now }: Signer): Promise<string> {
  if (config.access?.mode === "oidc") return `${webUrl}/actions/${id}`;
  const { snapshotRetention, quarantine = 0 } = config.actions;
  const expiresAt = now() + Math.max(config.alerts.linkExpiry, snapshotRetention, quarantine + DAY);
  return `${webUrl}/a/${await tokens.sign("action", { id }, expiresAt)}`;
}

async function linkQuestion(question: Question, { config, tokens, webUrl, now }: Signer): Promise<LinkedQuestion> {
  const link = async (answer: Answer): Promise<string> =>
    `${webUrl}/q/${await tokens.sign("answer", { question: question.id, answer }, now() + config.alerts.linkExpiry)}`;
  return { ...question, links: { keep: await link("keep"), delete: await link("delete") } };
}

async function linkItem(item: DigestItem, messageId: string, signer: Signer): Promise<LinkedItem> {
  const { config, tokens, webUrl, now } = signer;
  const { row, news } = item;
  if (isOver(news)) return { ...item, links: {} };
  const opensAt = deleteOpensAt(row, config.actions);
  // An alert may be sent during the grace period, before the storage can be deleted. Its links must still work when
  // that period ends, so their lifetime is counted from the end of the period.
  const expiresAt = Math.max(now(), opensAt ?? 0) + config.alerts.linkExpiry;
  const link = async (kind: LinkKind): Promise<string> => {
    // A link has the same id in Slack, Teams and every other channel, so that once one copy is used, the other copies
    // stop working too.
    const jti = digestOf(messageId, row.key, kind).slice(0, 16);
    const grant = { scope: row.subject.scope, key: row.key, kind, plan: linkDigest(row.subject, kind), jti };
    return `${webUrl}/l/${await tokens.sign("link", grant, expiresAt)}`;
  };
  const canKeep = offersOf(row, config.actions, now()).includes("keep");
  return {
    ...item,
    links: {
      restore: row.subject.deletedBy && (await linkToAction(row.subject.deletedBy, signer)),
      review: await link(mainKind(row, config.actions)),
      keep: canKeep ? await link("keep") : undefined,
      snooze: await link("snooze"),
    },
    deleteOpensAt: opensAt !== undefined && opensAt > now() ? opensAt : undefined,
  };
}

/**
 * Chooses the action that a finding's "Review" link offers in an alert. For a leak that pv-auditor can delete, the link
 * offers the delete even during the grace period, when deleting is not yet allowed. Until that period ends, the linked
 * page only shows the date from which the storage can be deleted.
 */
export function mainKind(row: FindingRow, policy: Config["actions"]): LinkKind {
  if (row.rule === "backing-data-left") return "dismiss";
  if (deleteOpensAt(row, policy) !== undefined) return "delete";
  if (policy.enabled && row.actions.includes("unkeep") && !row.keptByHand) return "unkeep";
  // For unused storage, an alert's "Review" link never offers a rebind, which reserves the PV for a new PVC. Someone
  // who reviews unused storage seldom wants that.
  const fixes = (offer: Offer): boolean => offer === "protect" || (offer === "rebind" && !isWaste(row.verdict));
  return (policy.enabled && row.actions.find(fixes)) || "view";
}
