import type { Graph, Member, Resource } from "../../model/inventory.ts";
import { helmMarksOf } from "./helm.ts";
import { isCustomGroup } from "./kinds.ts";
import { groupOf, type Manifest, NOTHING } from "./metadata.ts";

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
  // An Argo CD tracking id has the form `[namespace_]application:group/Kind:namespace/name`.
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
    helm: helmMarksOf(object, kind),
    syncedBy: tracked ? [tracked] : labels && SYNC_LABELS.flatMap((key) => labels[key] ?? []),
    source: kind === "PersistentVolume" ? SOURCES.find((field) => field in (object.spec ?? {})) : undefined,
  };
}
