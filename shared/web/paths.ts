import type { FindingFilter } from "../store/findings.ts";
import type { Cursor } from "../store/table.ts";

export const findingPath = (scope: string, key: string): string =>
  `/findings/${encodeURIComponent(scope)}/${encodeURIComponent(key)}`;

export function withQuery(path: string, query: FindingFilter & { after?: string; next?: string }): string {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return text ? `${path}?${text}` : path;
}

export const toAfter = ({ pk, sk, order }: Cursor): string =>
  Buffer.from([pk, sk, order].join("\n")).toString("base64url");

/** A cursor that makes no sense is the first page. */
export function fromAfter(text: string | undefined, orderPrefix = ""): Cursor | undefined {
  const [pk, sk, order] = Buffer.from(text ?? "", "base64url")
    .toString()
    .split("\n");
  return pk && sk && order?.startsWith(orderPrefix) && text && text.length < 1000 ? { pk, sk, order } : undefined;
}
