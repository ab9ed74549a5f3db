import { toolMarksOf } from "../../audit/knowledge/deploy-tools.ts";
import type { Graph, Member, Resource } from "../../model/inventory.ts";
import { toDeployer, trackingOf } from "./deployers.ts";
import { helmMarksOf } from "./helm.ts";
import { isCustomGroup } from "./kinds.ts";
import { groupOf, type Manifest, NOTHING } from "./metadata.ts";

const SOURCES = ["nfs", "hostPath", "csi"];

export const emptyGraph = (): Graph => ({ members: [], listed: [], unlisted: {} });

export function toMember(
  object: Manifest & { spec?: object },
  { group, kind }: Pick<Resource, "group" | "kind">,
): Member {
  const { namespace = "", name, uid = "", labels, annotations, ownerReferences, finalizers } = object.metadata ?? {};
  const objectName = { group, kind, namespace: String(namespace), name: String(name) };
  const marks = (labels || annotations) && toolMarksOf(labels ?? undefined, annotations ?? undefined);
  return {
    group,
    kind,
    namespace: objectName.namespace,
    name: objectName.name,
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
    tracking: trackingOf(object, objectName),
    marks: marks?.length ? marks : undefined,
    deployer: toDeployer(object, objectName),
    source: kind === "PersistentVolume" ? SOURCES.find((field) => field in (object.spec ?? {})) : undefined,
  };
}
