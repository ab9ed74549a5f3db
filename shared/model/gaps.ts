import { formatList } from "../util/lists.ts";
import { compare, excerpt } from "../util/text.ts";
import type { CloudList, ClusterList } from "./inventory.ts";

/**
 * A coverage gap: something that an audit could not read, such as a cluster's pods. A gap is stored as a code with
 * fields, and not as a sentence, so that alerts can tell whether it is new.
 */
export type Gap =
  | { code: "cluster-unread"; cluster: string; list: ClusterList; detail: string }
  | { code: "cloud-unread"; region?: string; list: CloudList; detail: string }
  | { code: "no-cluster" }
  | { code: "unaudited-clusters"; region?: string; service?: string; clusters: string[] }
  | { code: "unaudited-attachments"; region: string; attachments: string[] }
  | { code: "foreign-disk-list"; cluster: string }
  | { code: "dropped-cluster"; cluster: string }
  | { code: "velero-snapshots"; cluster: string };

export function describeGap(gap: Gap): string {
  switch (gap.code) {
    case "cluster-unread":
      return `cluster ${gap.cluster}: ${excerpt(gap.detail, 600)}`;
    case "cloud-unread":
      return excerpt(gap.detail, 600);
    case "no-cluster":
      return "no cluster was audited, so nothing shows which disks are in use; add --cluster-file or --context";
    case "unaudited-clusters":
      return `${gap.service ?? "The cloud"} also lists ${formatList(gap.clusters)}, which this audit did not cover; audit all clusters together, or pass --all-clusters if only the audited ones use these disks`;
    case "unaudited-attachments":
      return `${gap.region}: a cluster that was not audited has disks attached (${formatList(gap.attachments)}); audit all clusters together`;
    case "foreign-disk-list":
      return `cluster ${gap.cluster}: none of the disks that its pods mount is in the disk list that was read; supply the full disk list for the cluster's own account and region`;
    case "dropped-cluster":
      return `cluster ${gap.cluster} was audited before but is missing from this audit; add it back or, if it no longer exists, list it under goneClusters in the config`;
    case "velero-snapshots":
      return `cluster ${gap.cluster}: a snapshot with no Kubernetes object may still belong to a Velero backup; check Velero's backups before deleting it`;
  }
}

/**
 * Describes an audit's coverage gaps as sorted sentences. Duplicates are removed, so that an unreachable cluster gets
 * one sentence, and not one for each kind of object that could not be listed.
 */
export const describeGaps = (gaps: readonly Gap[]): string[] => [...new Set(gaps.map(describeGap))].sort();

/**
 * Returns a key for a coverage gap (something an audit could not read). The key stays the same for as long as the gap
 * lasts, even if the gap's error text or examples change.
 */
export const keyOfGap = (gap: Gap): string =>
  [gap.code, "cluster" in gap && gap.cluster, "region" in gap && gap.region, "list" in gap && gap.list]
    .filter(Boolean)
    .join(" ");

export const byGap = (a: Gap, b: Gap): number =>
  compare(keyOfGap(a), keyOfGap(b)) || compare(describeGap(a), describeGap(b));

export const isUnreadList = ({ code }: Gap): boolean => code === "cluster-unread" || code === "cloud-unread";
