import { type Chain, changedAt, claimPathOf, diskIdOf } from "../audit/chain.ts";
import type { Memory, RememberedVolume } from "../audit/inventory.ts";

/** Keyed on a disk id, with whose it was, or on a volume's uid, with where its data is. */
export type Sighting = { key: string; cluster: string; claim: string | null } & (
  | { left?: undefined }
  | { left: Pick<RememberedVolume, "name" | "sizeGiB" | "backing"> }
);

export function memoryOf(sightings: readonly Sighting[]): Memory {
  return {
    owners: new Map(sightings.filter(({ left }) => !left).map((sighting) => [sighting.key, sighting])),
    volumes: sightings.flatMap(({ key, cluster, claim, left }) => (left ? { uid: key, cluster, claim, ...left } : [])),
  };
}

export interface Look {
  chains: readonly Chain[];
  /** With a read missing, what was not seen may still be there. */
  complete: boolean;
  /** Volumes released after this are still being reclaimed. */
  settledBefore: number;
}

/** What to remember after this audit. */
export function sightingsAfter(before: readonly Sighting[], { chains, complete, settledBefore }: Look): Sighting[] {
  const earlier = new Map(before.map((sighting) => [sighting.key, sighting]));
  const next = new Map(complete ? [] : earlier);
  const carry = (key: string | undefined): void => {
    const sighting = earlier.get(key ?? "");
    if (sighting) next.set(sighting.key, sighting);
  };

  for (const chain of chains) {
    const { site, volume, disk, vanished } = chain;
    if (!site || !volume) {
      carry(disk?.id ?? vanished?.uid);
      continue;
    }
    const owner = { cluster: site.name, claim: claimPathOf(chain) ?? null };
    const diskId = diskIdOf(chain);
    // Of several volumes on one disk, the one with a claim says whose it is.
    if (diskId && (chain.claim || !next.has(diskId))) next.set(diskId, { key: diskId, ...owner });

    const { uid, name, sizeGiB, backing, policy, phase } = volume;
    const unreclaimed = (phase === "Released" || phase === "Failed") && changedAt(volume) <= settledBefore;
    if ((backing.type === "node-path" || backing.type === "nfs") && (policy === "Retain" || unreclaimed))
      next.set(uid, { key: uid, ...owner, left: { name, sizeGiB, backing } });
    else next.delete(uid);
  }
  return [...next.values()];
}
