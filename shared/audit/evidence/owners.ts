import { originOfDisk } from "../../model/cloud-rules.ts";
import type { Labels, Memory } from "../../model/inventory.ts";
import { splitPath } from "../../model/names.ts";
import { clipped } from "../../util/text.ts";
import { type Chain, claimPathOf, diskIdOf, namespaceOf } from "../join/chain.ts";
import { leaverOf } from "./origins.ts";

export const DEFAULT_OWNER_KEYS: readonly string[] = ["team", "owner"];

/** An owner is stored with each disk that is remembered, and is a label of metrics. */
const LONGEST = 100;

type Marked = { labels?: Labels; annotations?: Labels; tags?: Labels } | undefined;

/** A key with no prefix of its own matches under any, as `team` does `example.com/team` and `cost:Team`. */
export function ownerOn(object: Marked, keys = DEFAULT_OWNER_KEYS): string | undefined {
  if (!object) return undefined;
  for (const wanted of keys)
    for (const marks of [object.labels, object.annotations, object.tags]) {
      let best: string | undefined;
      for (const key in marks) {
        const at = key.length - wanted.length;
        const fits = at === 0 || (at > 0 && "/:".includes(key.charAt(at - 1)));
        if (!fits || key.slice(at).toLowerCase() !== wanted.toLowerCase() || !marks[key]?.trim()) continue;
        // The plainest key wins, whatever order they came in.
        if (best === undefined || key.length < best.length || (key.length === best.length && key < best)) best = key;
      }
      if (best !== undefined) return clipped(marks?.[best]?.trim() ?? "", LONGEST);
    }
  return undefined;
}

/** The nearest object that names an owner decides. Memory stands in for the objects that have gone. */
export function ownerOf(chain: Chain, keys: readonly string[] | undefined, memory?: Memory): string | undefined {
  const { clusterIndex, claim, volume, disk, snapshot, volumeSnapshot, content, vanished } = chain;
  const remembered = memory?.owners.get(diskIdOf(chain) ?? "");
  return (
    ownerOn(claim ?? volumeSnapshot, keys) ??
    ownerOn(volume ?? content, keys) ??
    (!claim && (!volume || remembered?.isClaims) ? (remembered ?? vanished)?.owner : undefined) ??
    ownerOn(clusterIndex?.namespaces.get(namespaceOf(chain) ?? ""), keys) ??
    ownerOn(disk ?? snapshot, keys) ??
    (claim ? undefined : remembered?.owner)
  );
}

/** A claim's name with its ordinals and hashes left open, as `data-db-*`. */
export const stemOf = (name: string): string =>
  name.replace(/(?<=-)(\d+|(?=[a-z]*\d)[a-z\d]{5,})(?=-|$)/g, "*").replace(/\*(-\*)+/g, "*");

/** The app that the storage was for: its operator's object, its release or, failing those, its claim's stem. */
export function appOf(chain: Chain): string | undefined {
  const { claim, disk } = chain;
  const named =
    claim && (leaverOf(claim)?.object ?? claim.labels["app.kubernetes.io/instance"] ?? claim.labels.release);
  const name = splitPath(claimPathOf(chain) ?? "").name || (disk && originOfDisk(disk).claimName);
  const app = named || (name && stemOf(name));
  return app ? clipped(app, 253) : undefined;
}
