import { formatList } from "../util/lists.ts";
import { describeGap, type Gap } from "./gaps.ts";
import type { Finding, Offer } from "./report.ts";

/** A reason why pv-auditor does not offer to delete storage that is, or very nearly is, judged to be a leak. */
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
      return 'its keep mark is past its last day, and must be removed first, with the action "unkeep"';
    case "snapshot-unfinished":
      return "a snapshot of it is not finished";
    case "disk-not-read":
      return "its disk was not read, so it could not be snapshotted first";
    case "disk-not-available":
      return `its disk is in state ${why.state}`;
    case "not-tagged":
      return "the disk lacks Kubernetes' tags, and the setting actions.onlyKubernetesDisks does not let pv-auditor delete such disks";
    case "undeletable":
      return `its disk ${why.detail}`;
    case "vague-handle":
      return "its PV's volumeHandle could mean more than one disk";
    case "made-by-hand":
      return "the PV was made by hand, so deleting it would free nothing";
    case "left-to-driver":
      return "only its driver can remove the data, and the driver has not done so";
    case "in-quarantine":
      return `it has been deleted already, and is in quarantine until ${why.detail}`;
    case "no-volume":
      return "the volume has no PV, and pv-auditor does not write to a storage system's own objects";
    case "is-snapshot":
      return "pv-auditor does not delete any snapshot but its own, since that cannot be undone";
  }
}

/**
 * The reasons for not offering a delete that are temporary: they end by themselves, or once someone deals with them.
 */
const PASSING: readonly Withheld["code"][] = [
  "velero-restore",
  "coverage-gap",
  "keep-mark-left",
  "snapshot-unfinished",
  "disk-not-read",
];

export const withheldSentence = (reasons: readonly Withheld[]): string =>
  `${reasons.every(({ code }) => PASSING.includes(code)) ? "Delete is not offered yet" : "pv-auditor will not delete it"}: ${formatList(reasons.map(describeWithheld))}.`;

export const whyNotOffered = ({ withheld, summary }: Pick<Finding, "withheld" | "summary">, offer: Offer): string =>
  offer === "delete" && withheld.length > 0 ? withheldSentence(withheld) : summary;
