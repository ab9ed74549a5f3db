import type { CloudDisk, CloudSnapshot, KeepTags } from "../../model/cloud-rules.ts";
import type { Labels } from "../../model/inventory.ts";
import type { Mark } from "../../model/marks.ts";
import { path } from "../../model/names.ts";
import type { AuditOptions } from "../../model/options.ts";
import { toSortedSet } from "../../util/lists.ts";
import { memoize } from "../../util/memoize.ts";
import { excerpt } from "../../util/text.ts";
import { formatDay } from "../../util/time.ts";
import { type Chain, namespaceOf } from "../join/chain.ts";
import type { StorageGraph } from "../join/storage-graph.ts";
import { findMark, KEEP, KEEP_NOTE, PARKED_BY } from "../knowledge/marks.ts";

interface Annotated {
  labels: Labels;
  annotations: Labels;
}

/** The objects that a keep mark can sit on. */
export interface Markable {
  namespaces: readonly (Annotated & { name: string })[];
  claim?: Annotated & { namespace: string; name: string };
  volume?: Annotated & { name: string };
  disk?: CloudDisk;
  snapshot?: CloudSnapshot;
  content?: Partial<Annotated> & { name: string };
  volumeSnapshot?: Annotated & { namespace: string; name: string };
}

/** The text of the note that is written beside a keep mark. `until` is the mark's last day, such as `2027-01-31`. */
export const keepNote = ({ until, reason }: { until?: string; reason?: string }): string =>
  `${until ? `until ${until}` : "with no end date"}${reason ? `: ${reason}` : ""}`;

const IN_KUBERNETES: KeepTags = { key: KEEP, noteKey: KEEP_NOTE };

/** An object's labels, annotations or tags, and how the keep mark is spelt among them. */
export const marksOf = (object: Annotated | CloudDisk | CloudSnapshot): { marks: Labels; keep: KeepTags } =>
  "tags" in object
    ? { marks: object.tags, keep: object.cloud.keep }
    : { marks: { ...object.labels, ...object.annotations }, keep: IN_KUBERNETES };

/** A keep's note as it is stored on an object. Google's labels have no room for the reason. */
export const storedNoteOf = (terms: { until?: string; reason?: string }, keep: KeepTags = IN_KUBERNETES): string =>
  keep.storedNote?.(keepNote(terms)) ?? keepNote(terms);

/** The different keep notes on the PVC, PV, disk and snapshot, in order. Undefined if there are none. */
export function keepNotesOn({ claim, volume, disk, snapshot }: Omit<Markable, "namespaces">): string[] | undefined {
  const notes = [claim, volume, disk, snapshot]
    .flatMap((object) => (object ? marksOf(object) : []))
    .flatMap(({ marks, keep }) => (keep.key in marks ? (marks[keep.noteKey] ?? []) : []));
  return notes.length > 0 ? [...new Set(notes)].sort() : undefined;
}

/**
 * One entry for each of the PVC, PV, disk and snapshot that has pv-auditor's keep mark. `byHand` is true if the
 * mark has no note, and so was not written by pv-auditor.
 */
export function keepMarksOn({ claim, volume, disk, snapshot }: Omit<Markable, "namespaces">): { byHand: boolean }[] {
  return [claim, volume, disk, snapshot]
    .flatMap((object) => (object ? marksOf(object) : []))
    .filter(({ marks, keep }) => keep.key in marks)
    .map(({ marks, keep }) => ({ byHand: !(keep.noteKey in marks) }));
}

/**
 * Describes each mark that keeps these objects, as a clause. Without `asOf`, marks past their end date count too, which
 * is how actions check before every write.
 */
export function marksOn(objects: Markable, extra: AuditOptions["keepMarks"] = [], asOf?: Date): string[] {
  const { namespaces, claim, volume, disk, snapshot, content, volumeSnapshot } = objects;
  const found: string[] = [];
  const lookAs = (keep: KeepTags, where: string, bySoftware: readonly Mark[], ...sources: Labels[]): void => {
    const note = sources.map((it) => it[keep.noteKey]).find(Boolean);
    const until = note?.match(/^until[ -](\d{4}-\d\d-\d\d)/)?.[1];
    const hasEnded = asOf && until && until < formatDay(asOf.getTime());
    const spelt = (key: string): string =>
      (keep.ignoresCase && Object.keys(sources[0] ?? {}).find((it) => it.toLowerCase() === key.toLowerCase())) || key;
    const byHand = [...(hasEnded ? [] : [{ key: keep.key }]), ...extra].map((mark) => ({
      ...mark,
      key: spelt(mark.key),
      by: "",
    }));
    const hit = findMark([...byHand, ...bySoftware], ...sources);
    const noted = note && hit?.mark.key === keep.key ? `, ${excerpt(note, 256)}` : "";
    if (hit) found.push(`${where} is marked ${hit.text}${hit.mark.by && ` by ${hit.mark.by}`}${noted}`);
  };
  const look = lookAs.bind(undefined, IN_KUBERNETES);
  for (const { name, labels, annotations } of namespaces) look(`namespace ${name}`, [], labels, annotations);
  if (claim) look(`PVC ${path(claim)}`, PARKED_BY, claim.labels, claim.annotations);
  if (volume) look(`PV ${volume.name}`, PARKED_BY, volume.labels, volume.annotations);
  if (disk) lookAs(disk.cloud.keep, `disk ${disk.id}`, disk.cloud.heldBy.disk, disk.tags);
  if (disk?.managed) found.push(`disk ${disk.id} is managed by ${disk.cloud.advice.managedBy}`);
  if (disk?.keptBecause) found.push(`disk ${disk.id} ${disk.keptBecause}`);
  if (snapshot) lookAs(snapshot.cloud.keep, `snapshot ${snapshot.id}`, snapshot.cloud.heldBy.snapshot, snapshot.tags);
  if (snapshot?.keptBecause) found.push(`snapshot ${snapshot.id} ${snapshot.keptBecause}`);
  if (content) look(`VolumeSnapshotContent ${content.name}`, [], content.labels ?? {}, content.annotations ?? {});
  if (volumeSnapshot)
    look(`VolumeSnapshot ${path(volumeSnapshot)}`, [], volumeSnapshot.labels, volumeSnapshot.annotations);
  return found;
}

/** The keep marks of every chain that is or may be on the same data, since a mark on one PV keeps it for all. */
export const keepMarksOfData = (chain: Chain, graph: StorageGraph): ReadonlySet<string>[] =>
  [graph.sameData(chain), ...graph.perhapsSameData(chain)].map(marksAmong(graph));

const marksAmong = memoize((graph: StorageGraph) =>
  memoize((sharers: readonly Chain[]) => toSortedSet(sharers.flatMap((sharer) => marksOfChain(sharer, graph)))),
);

function marksOfChain(chain: Chain, graph: StorageGraph): string[] {
  const name = namespaceOf(chain) ?? "";
  const clusterIndexes = chain.clusterIndex ? [chain.clusterIndex] : graph.clusterIndexes;
  const namespaces = clusterIndexes.flatMap((clusterIndex) => clusterIndex.namespaces.get(name) ?? []);
  const mayBeItsDisks = (chain.candidates ?? []).map((disk) => ({ disk, namespaces: [] }));
  return [{ ...chain, namespaces }, ...mayBeItsDisks].flatMap((objects) =>
    marksOn(objects, graph.options.keepMarks, graph.options.asOf),
  );
}
