import type { Cursor, Listed } from "./table.ts";

/**
 * Which page to read: the rows after the cursor `after`, the rows before the cursor `before` or, with neither, the
 * first page.
 */
export interface Position {
  after?: Cursor;
  before?: Cursor;
}

export interface Page<Row> {
  rows: Row[];
  previous?: Cursor;
  next?: Cursor;
}

/**
 * Options for reading a sorted list: the cursor to start from, the direction, and how many rows the caller expects to
 * need.
 */
export interface Reading {
  from?: Cursor;
  backwards?: boolean;
  expected?: number;
}

export async function pageOf<Row>(
  read: (reading: Reading) => AsyncIterable<Listed<Row>>,
  size: number,
  { after, before }: Position = {},
): Promise<Page<Row>> {
  const found: Listed<Row>[] = [];
  for await (const entry of read({ from: before ?? after, backwards: Boolean(before), expected: size + 1 }))
    if (found.push(entry) > size) break;
  const hasMore = found.length > size;
  const shown = before ? found.slice(0, size).reverse() : found.slice(0, size);
  return {
    rows: shown.map(({ row }) => row),
    previous: (before ? hasMore : after) ? shown[0]?.cursor : undefined,
    next: before || hasMore ? shown.at(-1)?.cursor : undefined,
  };
}

/** Splits a search into at most eight lower-case words. A row matches only if it contains them all. */
export const wordsIn = (search = ""): string[] => search.toLowerCase().match(/\S+/g)?.slice(0, 8) ?? [];
