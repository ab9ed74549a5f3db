import type { Graph, Member, Resource } from "../audit/inventory.ts";
import { HELM_POLICY, HELM_RELEASE } from "../audit/knowledge/marks.ts";
import { isController, leaverOf } from "../audit/origins.ts";
import { isCustomGroup } from "./kinds.ts";
import { groupOf, type Manifest, NOTHING } from "./metadata.ts";
import { creatorsOf } from "./storage.ts";

const SOURCES = ["nfs", "hostPath", "csi"];
const SYNC_LABELS = [
  "argocd.argoproj.io/instance",
  "kustomize.toolkit.fluxcd.io/name",
  "helm.toolkit.fluxcd.io/name",
  "app.kubernetes.io/instance",
];

export const emptyGraph = (): Graph => ({ members: [], listed: [], unlisted: {} });

export function toMember(
  object: Manifest & { spec?: object },
  { group, kind }: Pick<Resource, "group" | "kind">,
): Member {
  const { namespace = "", name, uid = "", labels, annotations, ownerReferences, finalizers } = object.metadata ?? {};
  const release = annotations?.[HELM_RELEASE];
  // A tracking id is `[namespace_]application:group/Kind:namespace/name`.
  const tracked = annotations?.["argocd.argoproj.io/tracking-id"]?.split(":")[0]?.split("_").at(-1);
  return {
    group,
    kind,
    namespace: String(namespace),
    name: String(name),
    uid,
    owners:
      ownerReferences?.map(({ apiVersion, kind, name, uid, controller }) => ({
        group: groupOf(apiVersion),
        kind,
        name,
        uid,
        controller,
      })) ?? NOTHING,
    finalizers: finalizers ?? NOTHING,
    isCustom: group !== "" && isCustomGroup(group),
    release:
      release && isHelms(object, kind)
        ? `${annotations?.["meta.helm.sh/release-namespace"] ?? namespace}/${release}`
        : undefined,
    keptByHelm: annotations && /^\s*keep\s*$/i.test(annotations[HELM_POLICY] ?? ""),
    syncedBy: tracked ? [tracked] : labels && SYNC_LABELS.flatMap((key) => labels[key] ?? []),
    source: kind === "PersistentVolume" ? SOURCES.find((field) => field in (object.spec ?? {})) : undefined,
  };
}

/** Controllers and operators copy Helm's marks onto what they make, and an uninstall removes no hook. */
function isHelms(object: Manifest, kind: string): boolean {
  const { labels = {}, annotations = {}, ownerReferences = [] } = object.metadata ?? {};
  if (annotations["helm.sh/hook"] || ownerReferences.some(({ controller }) => controller)) return false;
  if (kind !== "PersistentVolumeClaim") return true;
  return !creatorsOf(object)?.some(isController) && !leaverOf({ labels, annotations });
}
