import type { Cursor, Listed } from "./table.ts";

/**
 * Selects a page of a sorted list. If `after` is set, the page holds the rows that follow that cursor. If `before` is
 * set, it holds the rows that precede that cursor. If neither is set, the first page is read.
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
