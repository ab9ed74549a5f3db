import { memoize } from "./memoize.ts";

/**
 * Sorts a list, removes duplicates, and replaces the items after the first `most` with "N more". A message built from
 * the result stays short, and does not depend on the order of the input.
 */
export function truncateSorted(items: readonly string[], most: number): string[] {
  const sorted = [...new Set(items)].sort();
  return sorted.length <= most ? sorted : [...sorted.slice(0, most), `${sorted.length - most} more`];
}

export const toSortedSet = (items: readonly string[]): ReadonlySet<string> => new Set(items.toSorted());

const unionOf = memoize((a: ReadonlySet<string>) => memoize((b: ReadonlySet<string>) => toSortedSet([...a, ...b])));

/**
 * Merges several sets into one sorted list. Only the first `most` items are kept, and "N more" replaces the rest. Each
 * set must come from `toSortedSet`. The union of large sets is cached, so repeated calls with the same sets are cheap.
 */
export function truncateSortedSets(sets: readonly ReadonlySet<string>[], most: number): string[] {
  const [first = new Set<string>(), ...others] = sets.toSorted((a, b) => b.size - a.size);
  const largest = others.filter(({ size }) => size > most).reduce((all, set) => unionOf(all)(set), first);
  const rest = others.filter(({ size }) => size <= most);
  const chosen = new Set(rest.flatMap((set) => [...set].filter((item) => !largest.has(item))));
  const count = largest.size + chosen.size;
  const enough = chosen.size + most;
  for (const item of largest) if (chosen.add(item).size >= enough) break;
  return [...[...chosen].sort().slice(0, most), ...(count > most ? [`${count - most} more`] : [])];
}

export const MOST_LISTED = 5;

const joinWith = (word: string, items: readonly string[]): string =>
  items.length > 1 ? `${items.slice(0, -1).join(", ")} ${word} ${items.at(-1)}` : items.join("");

export const joinWithAnd = (items: readonly string[]): string => joinWith("and", items);

export const formatList = (items: readonly string[]): string => joinWithAnd(truncateSorted(items, MOST_LISTED));

/** Joins choices, as "a, b or c". */
export const joinWithOr = (items: readonly string[]): string => joinWith("or", items);

export const inBatches = <Item>(items: readonly Item[], size: number): Item[][] =>
  Array.from({ length: Math.ceil(items.length / size) }, (_, index) => items.slice(index * size, (index + 1) * size));
