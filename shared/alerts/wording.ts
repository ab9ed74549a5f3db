import { describeScope } from "../config/scopes.ts";
import type { FindingRow } from "../history/record.ts";
import { formatDollars, monthly, size, VERDICT_LABELS } from "../report/text.ts";
import { joinWithAnd } from "../util/lists.ts";
import { formatNumber, plural } from "../util/text.ts";
import { formatDay } from "../util/time.ts";
import type { Linked, LinkedItem, LinkedQuestion } from "./linked.ts";
import { type Digest, isDigest, type Message } from "./message.ts";

// The text that Slack, Teams and mail alerts share. The text is not escaped here: each channel does its own escaping.

const isComeback = ({ rule }: FindingRow): boolean => rule === "deleted-but-wanted";

export const isUrgent = (message: Message): boolean =>
  isDigest(message)
    ? message.items.some(({ news, row }) => news === "new" && (row.verdict === "at-risk" || isComeback(row)))
    : message.urgent;

function describeTotals({ totals, tooYoung = 0 }: Digest): string {
  const { leak, broken, unknown, "at-risk": atRisk } = totals;
  const parts = [
    atRisk.count > 0 && `${formatNumber(atRisk.count)} at risk`,
    broken.count > 0 && `${formatNumber(broken.count)} broken`,
    leak.count > 0 &&
      `${plural(leak.count, "storage leak")}${leak.monthlyCost > 0 ? ` costing ${formatDollars(leak.monthlyCost)} a month` : ""}`,
    tooYoung > 0 && `${plural(tooYoung, "possible leak")} too new to judge`,
    leak.count + tooYoung === 0 &&
      (unknown.count > 0 ? `${formatNumber(unknown.count)} could not be judged` : "no leaked storage"),
  ];
  return parts.filter(Boolean).join(", ");
}

export function headline(message: Message): string {
  if (!isDigest(message)) return message.title;
  if (message.type !== "news")
    return `${message.type === "summary" ? "First" : "Weekly"} storage audit: ${describeTotals(message)}`;
  const { news, gaps } = message;
  const parts = [
    news.new > 0 && `${news.new} new`,
    news.deletable > 0 && `${news.deletable} can now be deleted`,
    news.resolved > 0 && `${news.resolved} resolved`,
    news.withdrawn > 0 && `${news.withdrawn} no longer leaked storage`,
    gaps.opened.length > 0 && "part of a cluster or cloud could not be read",
    gaps.closed.length > 0 && "an earlier read problem is over",
  ];
  const hasComeback = message.items.some(({ news, row }) => news === "new" && isComeback(row));
  const about = hasComeback ? "Deleted storage is wanted again" : isUrgent(message) ? "Data at risk" : "Storage news";
  return `${about}: ${parts.filter(Boolean).join(", ")}`;
}

export const describeScopeAndTotals = (digest: Digest): string =>
  [describeScope(digest.scope ?? ""), digest.type === "news" && `Open findings: ${describeTotals(digest)}`]
    .filter(Boolean)
    .join(" · ");

export function describeItem({ news, row, deleteOpensAt }: LinkedItem, digest: Digest): string {
  if (news === "resolved") return `Resolved · was ${monthly(row.monthlyCost)}`;
  const label = VERDICT_LABELS[row.verdict].one;
  if (news === "withdrawn")
    return `No longer leaked storage · ${label.toLowerCase()} · still ${monthly(row.monthlyCost)}`;
  return [
    news === "deletable"
      ? "Can now be deleted"
      : news === "new" && digest.type !== "summary"
        ? `New: ${label.toLowerCase()}`
        : label,
    row.cause,
    row.owner && `owner ${row.owner}`,
    size(row.sizeGiB),
    monthly(row.monthlyCost),
    deleteOpensAt && `can be deleted from ${formatDay(deleteOpensAt)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

export function closingLines(
  { type, gaps, savings, unanswered }: Digest,
  omitted: number,
  { page }: Pick<Linked, "page">,
): string[] {
  const whereTheRestAre = page
    ? "The dashboard lists them all."
    : "To see them all, get a dashboard link with: pv-auditor link";
  return [
    ...(omitted > 0 ? [`${plural(omitted, "more finding")} did not fit in this message. ${whereTheRestAre}`] : []),
    ...(unanswered ? [describeUnanswered(unanswered)] : []),
    ...(type === "news" ? gaps.opened : gaps.standing).map((gap) => `Not read: ${gap}`),
    ...gaps.closed.map((gap) => `No longer a problem: ${gap}`),
    ...(savings && (savings.disks > 0 || savings.soFar !== 0 || savings.monthly !== 0)
      ? [
          `Saved so far: ${formatDollars(savings.soFar)}. The ongoing saving is ${formatDollars(savings.monthly)} a month from ${plural(savings.disks, "deleted disk")}. The cost of snapshots has been subtracted from both figures.`,
        ]
      : []),
  ];
}

function describeUnanswered({ count, monthlyCost, titles }: NonNullable<Digest["unanswered"]>): string {
  const names = joinWithAnd([
    ...titles,
    ...(count > titles.length ? [`${formatNumber(count - titles.length)} more`] : []),
  ]);
  const cost = monthlyCost > 0 ? ` The storage costs ${monthly(monthlyCost)}.` : "";
  return `No owner has said yet whether this unused storage is needed: ${names}.${cost} To answer, use the links in the next message.`;
}

export const answersTo = ({ links }: LinkedQuestion): { label: string; url: string }[] => [
  { label: "Keep it", url: links.keep },
  { label: "Delete it", url: links.delete },
];

const LINK_LABELS = { restore: "Restore", review: "Review", keep: "Keep", snooze: "Snooze" } as const;

export const linksIn = ({ links }: LinkedItem): { label: string; url: string }[] =>
  Object.entries(LINK_LABELS).flatMap(([name, label]) => {
    const url = links[name as keyof typeof LINK_LABELS];
    return url ? { label, url } : [];
  });
