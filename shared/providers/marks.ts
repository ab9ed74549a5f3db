import type { DiskNote, KeepTags, SafetyNote } from "../model/cloud-rules.ts";
import type { Mark } from "../model/marks.ts";

// Disk and snapshot tags that pv-auditor interprets in the same way in more than one cloud.

/**
 * The keys of the tags that tell pv-auditor to keep a disk in Google Cloud and Azure. They use dashes because those
 * clouds do not allow a slash in a key.
 */
export const DASHED_KEEP: KeepTags = { key: "pv-auditor-keep", noteKey: "pv-auditor-keep-note" };
export const DASHED = { action: "pv-auditor-action", trial: "pv-auditor-trial", drill: "pv-auditor-drill" };

/**
 * Tags that show that a tool such as Terraform manages a disk. These tools delete a disk once it is removed from their
 * configuration, so a tagged disk that still exists is assumed to be wanted.
 */
export const HELD_BY_TOOLS: readonly Mark[] = [
  { by: "Portworx", key: /^(pwx_cluster_id|pxtype)$/i },
  { by: "Crossplane", key: /^crossplane-(kind|name|provider(config)?)$/ },
  // Terraform adds no tag of its own, so these patterns match the tags that people commonly add to resources that
  // Terraform manages.
  {
    by: "Terraform",
    key: /((managed|created|provisioned)[-_ ]?(by|with)|provisioner|iac)$/i,
    value: /terra(form|grunt)|tofu/i,
    mayBeCopied: true,
  },
  {
    by: "Terraform",
    key: /^(managed[-_ ]?by[-_ ]?)?(terraform|opentofu)\b/i,
    value: /^(?!false$|no$)/i,
    mayBeCopied: true,
  },
];

const NOTE_TEXTS = [
  "cluster",
  "clusterUid",
  "volume",
  "claim",
  "className",
  "volumeMode",
  "fsType",
  "zone",
  "replicaZones",
  "type",
] as const;

/**
 * Reads the details of the original disk, PV and PVC that pv-auditor recorded on a safety snapshot. `read` returns one
 * field from the snapshot's tags or description, depending on the cloud.
 */
export function readSafetyNote(
  action: string | undefined,
  read: (field: string) => unknown,
): (SafetyNote & DiskNote) | undefined {
  if (action === undefined) return undefined;
  const texts = NOTE_TEXTS.flatMap((field) => (read(field) ? [[field, String(read(field))]] : []));
  const [iops, throughput] = ["iops", "throughput"].map((field) => Number(read(field)) || undefined);
  return { action, ...Object.fromEntries(texts), iops, throughput };
}
