import { isArgoApplication, isFluxObject } from "../../audit/evidence/gitops.ts";
import { BACKUP_RECORDS, isUnrelatedKind } from "../../audit/knowledge/other-tools.ts";
import type { CustomObject } from "../../model/inventory.ts";
import { path } from "../../model/names.ts";
import { type Manifest, nameOf } from "./metadata.ts";
import { endOfRun } from "./runs.ts";

// Reduces a Kubernetes custom object to the fields that show which storage it uses or deploys.

interface RawCustom extends Manifest {
  spec?: unknown;
  status?: object | null;
}

export const toCustomObject = (object: RawCustom, kind: string, group: string): CustomObject => ({
  ...nameOf(object),
  group,
  kind,
  uid: object.metadata?.uid,
  finished: endOfRun(object, kind),
  specWords: specWordsOf(object, kind, group),
  applies: appliedBy(object, kind, group),
});

/**
 * Collects the words and path segments in a custom object's spec, any of which could be a PVC's name. Returns undefined
 * for kinds, such as backups, that mention PVCs without using them.
 */
export function specWordsOf({ spec }: RawCustom, kind: string, group: string): string[] | undefined {
  if (BACKUP_RECORDS.test(kind) || isUnrelatedKind({ kind, group })) return undefined;
  const words = new Set<string>();
  const waiting = [spec];
  for (const node of waiting)
    if (typeof node === "string") for (const [word] of node.matchAll(/\w([\w.-]*\w)?/g)) words.add(word);
    else if (typeof node === "object" && node) for (const child of Object.values(node)) waiting.push(child);
  return words.size > 0 ? [...words].filter((word) => /^[a-z0-9.-]{1,253}$/.test(word)) : undefined;
}

const STORAGE_KINDS = ["PersistentVolumeClaim", "PersistentVolume", "StatefulSet"];

interface GitOpsStatus {
  /** Flux writes each id as `namespace_name_group_Kind`. */
  inventory?: { entries?: { id?: string }[] };
  resources?: { kind?: string; namespace?: string; name?: string; requiresPruning?: boolean }[];
}

function appliedBy(object: RawCustom, kind: string, group: string): string[] | undefined {
  const { inventory, resources }: GitOpsStatus = object.status ?? {};
  let applied: GitOpsStatus["resources"];
  if (isFluxObject({ kind, group }) && Array.isArray(inventory?.entries))
    applied = inventory.entries.map((entry) => {
      const [namespace, name, , ownKind] = String(entry?.id).split("_");
      return { kind: ownKind, namespace, name };
    });
  // Argo CD still lists an object that was removed from Git, and marks it with `requiresPruning`.
  else if (isArgoApplication({ kind, group }) && Array.isArray(resources))
    applied = resources.filter((resource) => resource && !resource.requiresPruning);
  return applied
    ?.filter((resource) => STORAGE_KINDS.includes(resource.kind ?? ""))
    .map(({ kind, namespace = "", name = "" }) => `${kind} ${path({ namespace, name })}`);
}
