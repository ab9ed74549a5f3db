import { describeScope } from "../config/scopes.ts";
import { dollars, monthly, size, VERDICT_LABELS } from "../report/text.ts";
import { grouped, plural } from "../util/text.ts";
import { day } from "../util/time.ts";
import type { LinkedItem } from "./linked.ts";
import { type Digest, isDigest, type Message } from "./message.ts";

// The words that Slack, Teams and mail have in common. None of it is escaped yet.

export const isUrgent = (message: Message): boolean =>
  isDigest(message)
    ? message.items.some(({ news, row }) => news === "new" && row.verdict === "at-risk")
    : message.urgent;

function standing({ totals, tooYoung = 0 }: Digest): string {
  const { leak, broken, unknown, "at-risk": atRisk } = totals;
  const parts = [
    atRisk.count > 0 && `${grouped(atRisk.count)} at risk`,
    broken.count > 0 && `${grouped(broken.count)} broken`,
    leak.count > 0 &&
      `${plural(leak.count, "leak")}${leak.monthlyCost > 0 ? `, ${dollars(leak.monthlyCost)} a month` : ""}`,
    tooYoung > 0 && `${plural(tooYoung, "possible leak")} too new to judge`,
    leak.count + tooYoung === 0 && (unknown.count > 0 ? `${grouped(unknown.count)} could not be judged` : "no leaks"),
  ];
  return parts.filter(Boolean).join(", ");
}

export function headline(message: Message): string {
  if (!isDigest(message)) return message.title;
  if (message.type !== "news")
    return `${message.type === "summary" ? "First" : "Weekly"} storage audit: ${standing(message)}`;
  const { news, gaps } = message;
  const parts = [
    news.new > 0 && `${news.new} new`,
    news.deletable > 0 && `${news.deletable} now deletable`,
    news.resolved > 0 && `${news.resolved} resolved`,
    news.withdrawn > 0 && `${news.withdrawn} no longer ${news.withdrawn === 1 ? "a leak" : "leaks"}`,
    gaps.opened.length > 0 && "a coverage gap opened",
    gaps.closed.length > 0 && "a coverage gap closed",
  ];
  return `${isUrgent(message) ? "Data at risk" : "Storage news"}: ${parts.filter(Boolean).join(", ")}`;
}

export const whereAndWhen = (digest: Digest): string =>
  [describeScope(digest.scope ?? ""), digest.type === "news" && `Standing: ${standing(digest)}`]
    .filter(Boolean)
    .join(" · ");

export function itemFacts({ news, row, deleteOpensAt }: LinkedItem, digest: Digest): string {
  if (news === "resolved") return `Resolved · was ${monthly(row.monthlyCost)}`;
  const label = VERDICT_LABELS[row.verdict].one;
  if (news === "withdrawn") return `No longer a leak · ${label.toLowerCase()} · still ${monthly(row.monthlyCost)}`;
  return [
    news === "deletable"
      ? "Now deletable"
      : news === "new" && digest.type !== "summary"
        ? `New: ${label.toLowerCase()}`
        : label,
    row.cause,
    row.owner && `owner ${row.owner}`,
    size(row.sizeGiB),
    monthly(row.monthlyCost),
    deleteOpensAt && `delete opens ${day(deleteOpensAt)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

export function closingLines({ type, gaps, savings }: Digest, omitted: number): string[] {
  return [
    ...(omitted > 0 ? [`${grouped(omitted)} more are on the dashboard.`] : []),
    ...(type === "news" ? gaps.opened : gaps.standing).map((gap) => `Coverage gap: ${gap}`),
    ...gaps.closed.map((gap) => `Coverage gap closed: ${gap}`),
    ...(savings && (savings.disks > 0 || savings.soFar !== 0 || savings.monthly !== 0)
      ? [
          `Saved so far: ${dollars(savings.soFar)}, and ${dollars(savings.monthly)} a month, from ${plural(savings.disks, "disk")}, net of snapshots.`,
        ]
      : []),
  ];
}

const LINK_LABELS = { review: "Review", keep: "Keep", snooze: "Snooze" } as const;

export const linksIn = ({ links }: LinkedItem): { label: string; url: string }[] =>
  Object.entries(LINK_LABELS).flatMap(([name, label]) => {
    const url = links[name as keyof typeof LINK_LABELS];
    return url ? { label, url } : [];
  });
