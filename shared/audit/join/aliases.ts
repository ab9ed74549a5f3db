import type { Volume } from "../../model/inventory.ts";
import { Multimap } from "../../util/multimap.ts";
import type { ClusterIndex } from "./cluster-index.ts";
import {
  areInDifferentPlaces,
  folderMountedBy,
  folderOf,
  identifiersIn,
  keysMentionedBy,
  storageSystemOf,
} from "./identifiers.ts";

export interface VolumeInCluster {
  volume: Volume;
  clusterIndex: ClusterIndex;
}

/**
 * One PV that may share storage is enough to stop a delete, and listing thousands for each PV would take quadratic
 * time.
 */
const MOST_POSSIBLE_ALIASES = 50;

/** The index key of a folder in a storage system. */
export const folderKey = ({ backing }: Volume, folder: readonly string[]): string =>
  `folder ${storageSystemOf(backing)} ${folder.join("/")}`;

/** The index keys of a folder and of all its parents. */
export const folderAndParentKeys = (volume: Volume, folder: readonly string[]): string[] =>
  Array.from({ length: folder.length + 1 }, (_, depth) => folderKey(volume, folder.slice(0, depth)));

/**
 * Finds the PVs that reach one piece of storage under different handles, because a hand-made PV repeats a value that
 * identifies another PV's data. Audits, deletes and what-if all ask it.
 */
export class Aliases<Entry extends VolumeInCluster> {
  readonly #keysMentioned = new Map<Volume, readonly string[]>();
  readonly #mentioning = new Multimap<Entry>();
  readonly #certainlyIdentified = new Multimap<Entry>();
  readonly #possiblyIdentified = new Multimap<Entry>();
  readonly #withinFolder = new Multimap<Entry>();
  /** Groups of PVs, by the keys that they share, so that all the PVs on one piece of storage get the same array. */
  readonly #groups = new Map<string, readonly Entry[]>();

  constructor(entries: readonly Entry[]) {
    for (const entry of entries) {
      const { volume, clusterIndex } = entry;
      if (!identifiersIn(clusterIndex).handMade.has(volume)) continue;
      const keys = keysMentionedBy(volume);
      this.#keysMentioned.set(volume, keys);
      for (const key of keys) this.#mentioning.add(key, entry);
    }
    if (this.#keysMentioned.size === 0) return;
    for (const entry of entries) {
      const { volume, clusterIndex } = entry;
      const { certain, possible } = identifiersIn(clusterIndex).of(volume);
      for (const key of certain) if (this.#isMentioned(key)) this.#certainlyIdentified.add(key, entry);
      for (const key of possible) if (this.#isMentioned(key)) this.#possiblyIdentified.add(key, entry);
      const folder = this.#keysMentioned.has(volume) ? folderMountedBy(volume) : folderOf(volume);
      for (const key of folder ? folderAndParentKeys(volume, folder) : []) this.#withinFolder.add(key, entry);
    }
  }

  #isMentioned(key: string): boolean {
    return this.#mentioning.get(key).length > 0;
  }

  /** The PVs that are on this PV's data, itself included. Empty if there are no others. */
  certainOf({ volume, clusterIndex }: VolumeInCluster): readonly Entry[] {
    if (this.#keysMentioned.size === 0) return [];
    const keys = (this.#keysMentioned.get(volume) ?? identifiersIn(clusterIndex).of(volume).certain).filter(
      (key) => this.#certainlyIdentified.get(key).length > 0,
    );
    const groupKey = keys.toSorted().join("\n");
    const group = this.#groups.get(groupKey) ?? [
      ...new Set(keys.flatMap((key) => [...this.#certainlyIdentified.get(key), ...this.#mentioning.get(key)])),
    ];
    this.#groups.set(groupKey, group);
    return group;
  }

  /** Some of the other PVs that may be on this PV's data, or on a folder beneath it. */
  possibleOf({ volume, clusterIndex }: VolumeInCluster): Entry[] {
    if (this.#keysMentioned.size === 0) return [];
    const mentioned = this.#keysMentioned.get(volume);
    const folder = mentioned && folderMountedBy(volume);
    const lists = [
      ...identifiersIn(clusterIndex)
        .of(volume)
        .possible.map((key) => this.#mentioning.get(key)),
      ...(mentioned ?? []).map((key) => this.#possiblyIdentified.get(key)),
      ...(folder ? [this.#withinFolder.get(folderKey(volume, folder))] : []),
    ];
    const candidates = lists.flatMap((list) =>
      list.length > MOST_POSSIBLE_ALIASES
        ? list.slice(0, MOST_POSSIBLE_ALIASES)
        : list.filter((other) => !areInDifferentPlaces(volume, other.volume)),
    );
    return [...new Set(candidates)].filter((other) => other.volume !== volume);
  }
}
