export function timeOf(value: unknown, field: string): number {
  const time = new Date(value as string).getTime();
  if (!value || Number.isNaN(time)) throw new Error(value ? `${field} is not a time` : `it has no ${field}`);
  return time;
}

// Helpers that read the fields of a cloud API's response, and throw errors that name the field.

export function required<Value>(value: Value | undefined | null, field: string): Value {
  if (value === undefined || value === null) throw new Error(`it has no ${field}`);
  return value;
}

export function numberOf(value: unknown, field: string): number {
  const number = Number(required(value, field));
  if (!(number >= 0 && Number.isFinite(number))) throw new Error(`${field} is not a number`);
  return number;
}

/**
 * Reads an optional number. Returns undefined if the field is missing, null or 0. Null counts as missing because some
 * tools write null for an empty field, while others omit the field.
 */
export const optionalNumber = (value: unknown, field: string): number | undefined =>
  value ? numberOf(value, field) : undefined;

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const textsIn = (value: unknown): Record<string, string> =>
  Object.fromEntries(Object.entries(isObject(value) ? value : {}).map(([key, text]) => [key, String(text ?? "")]));

/** Follows a path of keys and indexes into parsed JSON or YAML. Returns undefined if any step is missing. */
export function valueAt(value: unknown, path: readonly (string | number)[]): unknown {
  return path.reduce(
    (node: unknown, step) =>
      typeof node === "object" && node !== null ? (node as Record<string, unknown>)[step] : undefined,
    value,
  );
}
