import { findKnownOperator, isController } from "../../audit/evidence/origins.ts";
import { HELM_HOOK, HELM_POLICY, HELM_RELEASE, hookEvents, isHelmKeep } from "../../audit/knowledge/marks.ts";
import { KNOWN_OPERATORS } from "../../audit/knowledge/operators.ts";
import type { HelmMarks } from "../../model/inventory.ts";
import type { Manifest } from "./metadata.ts";
import { creatorsOf } from "./storage.ts";

const isHelm = (manager: string): boolean => /^(helm(\.exe|-controller)?|terraform-provider-helm.*)$/.test(manager);
const isKubectl = (manager: string): boolean => /^(kubectl(-.+|\.exe)?|oc)$/.test(manager);
const isKnownController = (manager: string): boolean =>
  isController(manager) || KNOWN_OPERATORS.some(({ writes }) => writes.test(manager));

/**
 * Works out how a Kubernetes object relates to a Helm release, from the object's Helm annotations and from the field
 * managers that wrote those annotations.
 */
export function helmMarksOf(object: Manifest, kind: string): HelmMarks | undefined {
  const { namespace = "", annotations } = object.metadata ?? {};
  const release = annotations?.[HELM_RELEASE];
  const hooks = hookEvents(annotations?.[HELM_HOOK]);
  if (!release) return hooks && { hooks };

  // Only PVCs and PVs have their `managedFields` read. It is skipped for other kinds, where it is most of the object.
  const managed = kind.startsWith("PersistentVolume") ? object : {};
  const writers = writersOf(managed, HELM_RELEASE);
  const creators = creatorsOf(managed) ?? [];
  const conflict = writers.some(isHelm) ? undefined : conflictOf(object, kind, creators);
  // Check whether Helm's annotations were merely copied onto this object by the controller that created it. Only
  // well-known controllers are considered. An unfamiliar program that wrote the annotations may really have installed
  // the release, as Pulumi does with its embedded Helm.
  const isWrittenByCreator =
    writers.length > 0 && writers.every((it) => creators.includes(it) && isKnownController(it));
  const keepers = writersOf(managed, HELM_POLICY);
  const keep = keepers.length > 0 && keepers.every(isKubectl) ? "by-hand" : "unverified";
  return {
    release: `${annotations["meta.helm.sh/release-namespace"] ?? namespace}/${release}`,
    hooks,
    keep: isHelmKeep(annotations[HELM_POLICY]) ? keep : undefined,
    conflict: hooks ? "it is also marked as a hook" : conflict,
    isCopy: conflict !== undefined && isWrittenByCreator,
  };
}

/**
 * Returns evidence that a controller or an operator created the object, such as "a controller owns it". Controllers
 * copy Helm's annotations onto the objects that they create, so the object may not belong to the Helm release that its
 * annotations name. The evidence is not proof, because a chart can adopt an existing object.
 */
function conflictOf({ metadata }: Manifest, kind: string, creators: readonly string[]): string | undefined {
  const { labels = {}, annotations = {}, ownerReferences = [] } = metadata ?? {};
  if (ownerReferences.some(({ controller }) => controller)) return "a controller owns it";
  if (kind !== "PersistentVolumeClaim") return undefined;
  if (creators.some(isController)) return "a StatefulSet made it";
  return findKnownOperator({ labels, annotations }) && "it has an operator's labels";
}

function writersOf({ metadata }: Manifest, annotation: string): string[] {
  type Fields = { "f:metadata"?: { "f:annotations"?: Record<string, unknown> } } | undefined;
  return (metadata?.managedFields ?? [])
    .filter(({ fieldsV1 }) => (fieldsV1 as Fields)?.["f:metadata"]?.["f:annotations"]?.[`f:${annotation}`])
    .map(({ manager }) => String(manager));
}
