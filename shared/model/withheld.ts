import { formatList } from "../util/lists.ts";
import { describeGap, type Gap } from "./gaps.ts";
import type { Finding, Offer } from "./report.ts";

/**
 * A reason why pv-auditor does not offer to delete storage even though the storage looks leaked. For example, a Velero
 * restore is running in the cluster.
 */
export type Withheld =
  | { code: "velero-restore"; cluster: string; restore: string }
  | { code: "coverage-gap"; gap: Gap }
  | { code: "keep-mark-left" }
  | { code: "snapshot-unfinished" }
  | { code: "disk-not-read" }
  | { code: "disk-not-available"; state: string }
  | { code: "not-tagged" }
  | { code: "undeletable"; detail: string }
  | { code: "vague-handle" }
  | { code: "made-by-hand" }
  | { code: "left-to-driver" }
  | { code: "in-quarantine"; detail: string }
  | { code: "no-volume" }
  | { code: "is-snapshot" };

export function describeWithheld(why: Withheld): string {
  switch (why.code) {
    case "velero-restore":
      return `Velero Restore ${why.restore} is running in cluster ${why.cluster}`;
    case "coverage-gap":
      return describeGap(why.gap);
    case "keep-mark-left":
      return 'it was marked to be kept until a date that has passed; remove that mark first, with the action "unkeep"';
    case "snapshot-unfinished":
      return "a snapshot of it is not finished";
    case "disk-not-read":
      return "the audit did not read its cloud disk, so no snapshot could be taken before a delete";
    case "disk-not-available":
      return `its disk is in state ${why.state}`;
    case "not-tagged":
      return "the disk was not tagged by a Kubernetes storage driver, and the setting actions.onlyKubernetesDisks allows deleting only disks that were";
    case "undeletable":
      return `its disk ${why.detail}`;
    case "vague-handle":
      return "the disk id in its PV (volumeHandle) could match more than one disk";
    case "made-by-hand":
      return "the PV was created by hand, so deleting the PV would not delete its data or free any space";
    case "left-to-driver":
      return "only the PV's storage driver can remove the data, and the driver has not done so";
    case "in-quarantine":
      return `it has been deleted already, and its data is kept in quarantine until ${why.detail}`;
    case "no-volume":
      return "the volume has no PV, so it can only be deleted in the storage system that holds it";
    case "is-snapshot":
      return "deleting a snapshot cannot be undone, so pv-auditor deletes only snapshots that it took itself";
  }
}

/**
 * The temporary reasons why pv-auditor may not offer to delete storage. Each reason either ends by itself, as a running
 * Velero restore does, or ends once someone deals with it.
 */
const PASSING: readonly Withheld["code"][] = [
  "velero-restore",
  "coverage-gap",
  "keep-mark-left",
  "snapshot-unfinished",
  "disk-not-read",
];

export function withheldSentence(reasons: readonly Withheld[]): string {
  const isTemporary = reasons.every(({ code }) => PASSING.includes(code));
  const lead = isTemporary ? "pv-auditor cannot delete this storage yet" : "pv-auditor will not delete this storage";
  return `${lead}: ${formatList(reasons.map(describeWithheld))}.`;
}

export const whyNotOffered = ({ withheld, summary }: Pick<Finding, "withheld" | "summary">, offer: Offer): string =>
  offer === "delete" && withheld.length > 0 ? withheldSentence(withheld) : summary;
