import { BACKUP_RECORDS, isUnrelatedKind } from "../../audit/knowledge/other-tools.ts";
import type { CustomObject } from "../../model/inventory.ts";
import { path } from "../../model/names.ts";
import { isDeployerKind, listedIn, type RawDeployer } from "./deployers.ts";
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

function appliedBy(object: RawCustom, kind: string, group: string): string[] | undefined {
  if (!isDeployerKind({ kind, group })) return undefined;
  return listedIn(object as RawDeployer)
    ?.filter((applied) => STORAGE_KINDS.includes(applied.kind) && !applied.requiresPruning)
    .map((applied) => `${applied.kind} ${path(applied)}`);
}
