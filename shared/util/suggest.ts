import { distance } from "fastest-levenshtein";
import { compare, excerpt } from "./text.ts";

const MOST_SUGGESTED = 3;

const withoutNamespace = (text: string): string => text.slice(text.indexOf("/") + 1);

/** A sentence such as " Did you mean shop?", with its leading space. Empty if no known name is close. */
export function didYouMean(wanted: string, known: Iterable<string>): string {
  const distanceTo = (name: string): number =>
    withoutNamespace(name) === withoutNamespace(wanted) || name.includes(wanted)
      ? 1
      : distance(name.toLowerCase(), wanted.toLowerCase());
  const furthest = Math.max(wanted.length > 3 ? 2 : 1, wanted.length / 3);
  const near = [...new Set(known)]
    .filter(Boolean)
    .map((name) => ({ name, distance: distanceTo(name) }))
    .filter((it) => it.distance <= furthest)
    .sort((a, b) => a.distance - b.distance || compare(a.name, b.name))
    .slice(0, MOST_SUGGESTED);
  return near.length > 0 ? ` Did you mean ${near.map(({ name }) => excerpt(name)).join(" or ")}?` : "";
}
