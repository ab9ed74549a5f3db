import { type CloudDisk, type CloudSnapshot, type KeepTags, originOfDisk } from "../../model/cloud-rules.ts";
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
import { isForgottenByVelero } from "./velero.ts";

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
  driverVolume?: Annotated & { system: string; name: string };
  /** The software whose marks on the snapshot do not count, because it has no record of the snapshot. */
  forgottenBy?: string;
}

/** The text of the note that is written beside a keep mark. `until` is the mark's last day, such as `2027-01-31`. */
export const keepNote = ({ until, reason }: { until?: string; reason?: string }): string =>
  `${until ? `until ${until}` : "with no end date"}${reason ? `: ${reason}` : ""}`;

const BY_THE_CLOUD = "the cloud";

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

export interface KeepMark {
  clause: string;
  /** The software that wrote the mark. Empty for pv-auditor's own mark and for those in the config, which people write. */
  by: string;
}

/**
 * Finds each mark that keeps these objects. Without `asOf`, marks past their end date count too, which is how actions
 * check before every write.
 */
export function marksOn(objects: Markable, extra: AuditOptions["keepMarks"] = [], asOf?: Date): KeepMark[] {
  const { namespaces, claim, volume, disk, snapshot, content, volumeSnapshot, driverVolume, forgottenBy } = objects;
  const found: KeepMark[] = [];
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
    if (hit)
      found.push({
        clause: `${where} is marked ${hit.text}${hit.mark.by && ` by ${hit.mark.by}`}${noted}`,
        by: hit.mark.by,
      });
  };
  const look = lookAs.bind(undefined, IN_KUBERNETES);
  for (const { name, labels, annotations } of namespaces) look(`namespace ${name}`, [], labels, annotations);
  if (claim) look(`PVC ${path(claim)}`, PARKED_BY, claim.labels, claim.annotations);
  if (volume) look(`PV ${volume.name}`, PARKED_BY, volume.labels, volume.annotations);
  if (disk) lookAs(disk.cloud.keep, `disk ${disk.id}`, holdersOf(disk), disk.tags);
  if (disk?.managed)
    found.push({ clause: `disk ${disk.id} is managed by ${disk.cloud.advice.managedBy}`, by: BY_THE_CLOUD });
  if (disk?.keptBecause) found.push({ clause: `disk ${disk.id} ${disk.keptBecause}`, by: BY_THE_CLOUD });
  if (snapshot) {
    const holders = snapshot.cloud.heldBy.snapshot.filter(({ by }) => by !== forgottenBy);
    lookAs(snapshot.cloud.keep, `snapshot ${snapshot.id}`, holders, snapshot.tags);
  }
  if (snapshot?.keptBecause)
    found.push({ clause: `snapshot ${snapshot.id} ${snapshot.keptBecause}`, by: BY_THE_CLOUD });
  if (content) look(`VolumeSnapshotContent ${content.name}`, [], content.labels ?? {}, content.annotations ?? {});
  if (volumeSnapshot)
    look(`VolumeSnapshot ${path(volumeSnapshot)}`, [], volumeSnapshot.labels, volumeSnapshot.annotations);
  if (driverVolume)
    look(`${driverVolume.system} volume ${driverVolume.name}`, [], driverVolume.labels, driverVolume.annotations);
  return found;
}

/** The marks of other software that count on this disk. */
function holdersOf(disk: CloudDisk): readonly Mark[] {
  const { heldBy } = disk.cloud;
  return originOfDisk(disk).isForVolume ? heldBy.disk.filter(({ mayBeCopied }) => !mayBeCopied) : heldBy.disk;
}

export interface MarksOfData {
  clauses: ReadonlySet<string>[];
  /** Whether a person wrote one of the marks, and not software. */
  isKeptByPerson: boolean;
}

/** The keep marks of every chain that is or may be on the same data, since a mark on one PV keeps it for all. */
export function keepMarksOfData(chain: Chain, graph: StorageGraph): MarksOfData {
  const groups = [graph.sameData(chain), ...graph.perhapsSameData(chain)].map(marksAmong(graph));
  return { clauses: groups.map(({ clauses }) => clauses), isKeptByPerson: groups.some(({ byPerson }) => byPerson) };
}

const marksAmong = memoize((graph: StorageGraph) =>
  memoize((sharers: readonly Chain[]) => {
    const marks = sharers.flatMap((sharer) => marksOfChain(sharer, graph));
    return { clauses: toSortedSet(marks.map(({ clause }) => clause)), byPerson: marks.some(({ by }) => !by) };
  }),
);

function marksOfChain(chain: Chain, graph: StorageGraph): KeepMark[] {
  const name = namespaceOf(chain) ?? "";
  const clusterIndexes = chain.clusterIndex ? [chain.clusterIndex] : graph.clusterIndexes;
  const namespaces = clusterIndexes.flatMap((clusterIndex) => clusterIndex.namespaces.get(name) ?? []);
  const mayBeItsDisks = (chain.candidates ?? []).map((disk) => ({ disk, namespaces: [] }));
  const forgottenBy = isForgottenByVelero(chain, graph) ? "Velero" : undefined;
  return [{ ...chain, namespaces, forgottenBy }, ...mayBeItsDisks].flatMap((objects) =>
    marksOn(objects, graph.options.keepMarks, graph.options.asOf),
  );
}
