import { isBatchId } from "../actions/batch.ts";
import type { Page, Position } from "../store/paging.ts";
import type { Cursor } from "../store/table.ts";

export const findingPath = (scope: string, key: string): string =>
  `/findings/${encodeURIComponent(scope)}/${encodeURIComponent(key)}`;

export const actionOrBatchPath = (id: string): string => `/${isBatchId(id) ? "batches" : "actions"}/${id}`;

export function withQuery(path: string, query: object): string {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return text ? `${path}?${text}` : path;
}

export const afterCancel = (page: string, inTime: boolean): string => (inTime ? page : `${page}?cancel=late`);

export const wasCancelLate = (query: Record<string, string | undefined>): boolean => query.cancel === "late";

const toText = ({ pk, sk, order }: Cursor): string => Buffer.from([pk, sk, order].join("\n")).toString("base64url");

function toCursor(text: string | undefined, orderPrefix: string): Cursor | undefined {
  const [pk, sk, order] = Buffer.from(text ?? "", "base64url")
    .toString()
    .split("\n");
  return pk && sk && order?.startsWith(orderPrefix) && text && text.length < 1000 ? { pk, sk, order } : undefined;
}

/** Reads the pagination cursors (`after` and `before`) from a URL's query. An invalid cursor gives the first page. */
export const positionIn = (query: Record<string, string | undefined>, orderPrefix = ""): Position => ({
  after: toCursor(query.after, orderPrefix),
  before: toCursor(query.before, orderPrefix),
});

export interface PageLinks {
  first?: string;
  previous?: string;
  next?: string;
}

export const pageLinks = (path: string, query: object, page: Page<unknown>, at: Position): PageLinks => ({
  first: page.previous || (page.rows.length === 0 && (at.after ?? at.before)) ? withQuery(path, query) : undefined,
  previous: page.previous && withQuery(path, { ...query, before: toText(page.previous) }),
  next: page.next && withQuery(path, { ...query, after: toText(page.next) }),
});
