import type { CustomObject, Labels } from "../model/inventory.ts";
import type { Total } from "../model/report.ts";

/** In the order that they are shown. */
export const FATES = ["destroyed", "unknown", "left"] as const;
export type Fate = (typeof FATES)[number];

/** An object in what `helm get manifest` or `helm get hooks` prints. */
export interface ManifestObject extends CustomObject {
  /** The annotations that Helm reads, which are those at the top of the object's document. */
  annotations: Labels;
}

export type Target =
  | { type: "namespace"; name: string }
  | { type: "release"; namespace: string; name: string; manifest?: readonly ManifestObject[] }
  /** For a cluster-scoped object, the namespace is empty. */
  | { type: "object"; kind: string; namespace: string; name: string }
  | { type: "scale"; namespace: string; name: string; replicas: number }
  | { type: "cluster" };

export interface Prediction {
  fate: Fate;
  why: string;
  advice: string;
}

export interface Outcome extends Prediction {
  cluster: string;
  claim: string | null;
  volume: string | null;
  disk: string | null;
  sizeGiB: number | null;
  monthlyCost: number | null;
  /** The finished snapshots of this storage that would outlast the removal. Null if snapshots were not read. */
  snapshots: string[] | null;
}

export interface SnapshotOutcome extends Prediction, Pick<Outcome, "sizeGiB" | "monthlyCost"> {
  /** The VolumeSnapshot as `namespace/name` or, with none, its content's name. */
  name: string;
  snapshot: string | null;
}

export interface Forecast {
  schemaVersion: 1;
  asOf: string;
  cluster: string;
  /** The removal in words, such as "deleting namespace shop". */
  removal: string;
  coverage: { complete: boolean; gaps: string[] };
  /** The totals of `outcomes`. Storage that several PVs name is counted once. */
  totals: Record<Fate, Total & { sizeGiB: number }>;
  outcomes: Outcome[];
  snapshots: SnapshotOutcome[];
  /** Notes on what the removal touches without harm, and on what might undo it. */
  notes: string[];
}
