import type { Reply } from "./server.ts";

// Helpers for AWS's query protocol, in which requests are flat form fields and responses are XML.

export type Params = Record<string, string | undefined>;

export class AwsError extends Error {
  readonly code: string;
  readonly status: number;

  constructor(code: string, message = code, status = 400) {
    super(message);
    this.code = code;
    this.status = status;
  }
}

/** Returns the numbered prefixes (`Name.1`, `Name.2` and so on) that are present in an AWS query request's fields. */
export function numbered(params: Params, name: string): string[] {
  const keys = Object.keys(params);
  const prefixes: string[] = [];
  for (let at = 1; keys.some((key) => key === `${name}.${at}` || key.startsWith(`${name}.${at}.`)); at++)
    prefixes.push(`${name}.${at}`);
  return prefixes;
}

export const valuesOf = (params: Params, name: string): string[] =>
  numbered(params, name).map((key) => params[key] ?? "");

export const tagsIn = (params: Params): { Key: string; Value: string }[] =>
  [...numbered(params, "Tag"), ...numbered(params, "TagSpecification.1.Tag")].map((tag) => ({
    Key: params[`${tag}.Key`] ?? "",
    Value: params[`${tag}.Value`] ?? "",
  }));

/** A list in an AWS XML response whose elements use a custom tag instead of `<item>`. */
export class Repeated {
  readonly name: string;
  readonly items: readonly object[];

  constructor(name: string, items: readonly object[]) {
    this.name = name;
    this.items = items;
  }
}

function xml(value: unknown): string {
  if (value instanceof Repeated) return value.items.map((item) => xml({ [value.name]: item })).join("");
  if (Array.isArray(value)) return value.map((item) => `<item>${xml(item)}</item>`).join("");
  if (value instanceof Date) return value.toISOString();
  if (typeof value !== "object") return String(value).replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);
  return Object.entries(value ?? {})
    .map(([name, child]) => (child === undefined ? "" : `<${name}>${xml(child)}</${name}>`))
    .join("");
}

export const xmlReply = (value: object, status = 200): Reply => ({
  status,
  body: xml(value),
  headers: { "content-type": "text/xml" },
});
