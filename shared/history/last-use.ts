import type { Examined } from "../audit/audit.ts";
import { type Chain, isInUse, storageKeyOf } from "../audit/join/chain.ts";
import type { Sighting } from "../model/inventory.ts";
import type { LastSeen } from "./last-seen.ts";

// Remembers when each piece of storage was last used, since the evidence itself does not last: finished pods are
// removed, a PV goes before its disk, and a monitoring system may be down at the next audit.

const PREFIX = "use#";

export interface AuditTimes {
  lastAuditAt: number;
  now: number;
}

/**
 * The entries for last uses. Storage that is in use is stored with no time, so that an audit which finds nothing new
 * writes nothing. Here it gets one: if its use has ended, that was between the last audit and this one.
 */
export const recallUses = (before: readonly LastSeen[], { lastAuditAt, now }: AuditTimes): LastSeen[] =>
  before
    .filter(({ use }) => use)
    .map((entry) =>
      entry.use === "ongoing" ? { ...entry, use: { source: "earlier-audit", notBefore: lastAuditAt, at: now } } : entry,
    );

export const sightingsIn = (uses: readonly LastSeen[]): Map<string, Sighting> =>
  new Map(uses.flatMap(({ key, use }) => (typeof use === "object" ? [[key.slice(PREFIX.length), use]] : [])));

/** The entries for the last uses of this audit's storage. `earlier` holds the recalled entries, by key. */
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

/** A StatefulSet's status, or monitoring that saw no use, gives only a bound on the last use and not its date. */
const isWorthRemembering = ({ source, sawNoUse }: Sighting): boolean => !sawNoUse && source !== "statefulset-status";
