import type { DiskNote, KeepTags, SafetyNote } from "../model/cloud-rules.ts";
import type { Mark } from "../model/marks.ts";

// The tags that mean the same in several clouds.

/** The keep mark's keys, in clouds whose tag keys cannot hold a slash. */
export const DASHED_KEEP: KeepTags = { key: "pv-auditor-keep", noteKey: "pv-auditor-keep-note" };
export const DASHED = { action: "pv-auditor-action", trial: "pv-auditor-trial", drill: "pv-auditor-drill" };

/** Tools that delete what they no longer declare, so a disk of theirs is still wanted. */
export const HELD_BY_TOOLS: readonly Mark[] = [
  { by: "Portworx", key: /^(pwx_cluster_id|pxtype)$/i },
  { by: "Crossplane", key: /^crossplane-(kind|name|provider(config)?)$/ },
  // Terraform writes no tag of its own, so this matches the tags that people commonly add to its resources.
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

/** Reads a safety snapshot's note. `read` gives one field, from wherever its cloud stores them. */
export function readSafetyNote(
  action: string | undefined,
  read: (field: string) => unknown,
): (SafetyNote & DiskNote) | undefined {
  if (action === undefined) return undefined;
  const texts = NOTE_TEXTS.flatMap((field) => (read(field) ? [[field, String(read(field))]] : []));
  const [iops, throughput] = ["iops", "throughput"].map((field) => Number(read(field)) || undefined);
  return { action, ...Object.fromEntries(texts), iops, throughput };
}
