import type { Examined } from "../audit/audit.ts";
import { type Chain, isInUse, storageKeyOf } from "../audit/join/chain.ts";
import type { Sighting } from "../model/inventory.ts";
import type { LastSeen } from "./last-seen.ts";

// Remembers when each piece of storage was last used, because the evidence does not last. Finished pods are removed, a
// PV is deleted before its disk, and a monitoring system may be down at the next audit.

const PREFIX = "use#";

export interface AuditTimes {
  lastAuditAt: number;
  now: number;
}

/**
 * Returns the stored entries that say when storage was last used. Storage in use is stored as `ongoing`, with no time,
 * so that an audit which finds nothing new writes nothing. This function gives those entries a time range, because a
 * use that has ended must have ended between the previous audit and the current one.
 */
export function recallUses(before: readonly LastSeen[], { lastAuditAt, now }: AuditTimes): LastSeen[] {
  const use: Sighting = { source: "earlier-audit", notBefore: lastAuditAt, at: now };
  return before.filter((entry) => entry.use).map((entry) => (entry.use === "ongoing" ? { ...entry, use } : entry));
}

export const sightingsIn = (uses: readonly LastSeen[]): Map<string, Sighting> =>
  new Map(uses.flatMap(({ key, use }) => (typeof use === "object" ? [[key.slice(PREFIX.length), use]] : [])));

/**
 * Yields the entries to store about when each piece of audited storage was last used. `earlier` holds the entries from
 * the previous audit, by key.
 */
export function* usesAfter(
  chains: readonly Chain[],
  examined: readonly Examined[],
  earlier: ReadonlyMap<string, LastSeen>,
): Generator<LastSeen> {
  const lastUses = new Map(examined.flatMap(({ chain, lastUse }) => (lastUse ? [[chain, lastUse]] : [])));
  const inUse = new Set(chains.filter(isInUse).map(storageKeyOf));
  for (const chain of chains) {
    const storageKey = storageKeyOf(chain);
    if (!storageKey) continue;
    const key = PREFIX + storageKey;
    const lastUse = lastUses.get(chain);
    const seen = lastUse && isWorthRemembering(lastUse) ? { ...lastUse, source: "earlier-audit" } : undefined;
    const use = inUse.has(storageKey) ? "ongoing" : (seen ?? earlier.get(key)?.use);
    if (use) yield { key, cluster: "", claim: null, use };
  }
}

/**
 * Whether evidence of when storage was last used is worth storing. A StatefulSet's status, or monitoring that saw no
 * use, is not, because it gives only a limit on the date of the last use and not the date itself.
 */
const isWorthRemembering = ({ source, sawNoUse }: Sighting): boolean => !sawNoUse && source !== "statefulset-status";
