import { isBatchId } from "../actions/batch.ts";
import { digestOf, planDigest, type Subject } from "../actions/plan.ts";
import type { Grants, Tokens } from "../actions/tokens.ts";
import type { Config } from "../config/schema.ts";
import { deleteOpensAt, type FindingRow, offersOf } from "../history/record.ts";
import { isWaste, type Offer } from "../model/report.ts";
import { DAY } from "../util/time.ts";
import { type DigestItem, isDigest, isOver, type Message } from "./message.ts";

export interface LinkedItem extends DigestItem {
  links: { restore?: string; review?: string; keep?: string; snooze?: string };
  /**
   * When the grace period ends and the storage can be deleted. Absent if that time has passed, or if no delete will be
   * offered.
   */
  deleteOpensAt?: number;
}

/** A message with its links signed, ready for any channel. */
export interface Linked {
  message: Message;
  items: LinkedItem[];
  /** A link to the action's or batch's page or, for a digest where people sign in, to the dashboard. */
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
 * The hash that ties a link to the plan that it approves. For a link that approves no action, the hash covers only the
 * finding's objects.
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
  const id = message.action?.id;
  if (!id) return { message, items: [] };
  if (isBatchId(id)) return { message, items: [], page: { label: "Open the batch", url: `${webUrl}/batches/${id}` } };
  return { message, items: [], page: { label: "Open the action", url: await linkToAction(id, signer) } };
}

/** The action's page offers the restore, so its link lasts at least as long as the snapshot or the quarantine. */
async function linkToAction(id: string, { config, tokens, webUrl, now }: Signer): Promise<string> {
  if (config.access?.mode === "oidc") return `${webUrl}/actions/${id}`;
  const { snapshotRetention, quarantine = 0 } = config.actions;
  const expiresAt = now() + Math.max(config.alerts.linkExpiry, snapshotRetention, quarantine + DAY);
  return `${webUrl}/a/${await tokens.sign("action", { id }, expiresAt)}`;
}

async function linkItem(item: DigestItem, messageId: string, signer: Signer): Promise<LinkedItem> {
  const { config, tokens, webUrl, now } = signer;
  const { row, news } = item;
  if (isOver(news)) return { ...item, links: {} };
  const opensAt = deleteOpensAt(row, config.actions);
  // A link that is sent during the grace period must still work once the finding can be deleted.
  const expiresAt = Math.max(now(), opensAt ?? 0) + config.alerts.linkExpiry;
  const link = async (kind: LinkKind): Promise<string> => {
    // A link has the same id on every channel, so that once one copy is used, the other copies stop working too.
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
 * The action that a finding's Review link lets its holder approve. For a leak, the action is delete even during the
 * grace period, when the page only shows the date from which the storage can be deleted.
 */
export function mainKind(row: FindingRow, policy: Config["actions"]): LinkKind {
  if (row.rule === "backing-data-left") return "dismiss";
  if (deleteOpensAt(row, policy) !== undefined) return "delete";
  if (policy.enabled && row.actions.includes("unkeep") && !row.keptByHand) return "unkeep";
  // Rebind is never the main action for unused storage, because someone who reviews unused storage seldom wants to
  // reserve it for a new PVC.
  const fixes = (offer: Offer): boolean => offer === "protect" || (offer === "rebind" && !isWaste(row.verdict));
  return (policy.enabled && row.actions.find(fixes)) || "view";
}
