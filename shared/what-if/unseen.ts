import { belongsToOperator } from "../audit/evidence/creators.ts";
import { KNOWN_OPERATORS } from "../audit/knowledge/operators.ts";
import { isUnrelatedKind } from "../audit/knowledge/other-tools.ts";
import { isDeployerKind, isFluxSource } from "../kubernetes/objects/deployers.ts";
import type { Graph } from "../model/inventory.ts";
import { formatList } from "../util/lists.ts";
import { isCascadeFinalizer } from "./deployers.ts";
import type { Target } from "./forecast.ts";
import { operatorFinalizers, type Removal } from "./removal.ts";
import { nameOf } from "./selection.ts";

/**
 * Describes what a forecast could not check: the ways in which the removal may delete storage that cannot be seen in
 * the objects that were read.
 */
export function unseenIn({ members, unlisted, listed: read }: Graph, target: Target, removal: Removal): string[] {
  const named = [...removal.selection.effects.keys()];
  const isEstimate = removal.selection.estimatedReleases.length > 0;
  const operated = members.filter(
    (it) =>
      it.isCustom &&
      !isUnrelatedKind(it) &&
      !KNOWN_OPERATORS.some((operator) => operator.onDelete && belongsToOperator(it, operator)) &&
      operatorFinalizers(it).some((name) => !(it.deployer && isCascadeFinalizer(name))) &&
      removal.going(it),
  );
  const isDumpWithout =
    members.some(({ isCustom }) => isCustom) && !read.some(({ kind }) => kind === "CustomResourceDefinition");
  const definitions =
    unlisted["CustomResourceDefinition.apiextensions.k8s.io"] ?? (isDumpWithout && "add crd to the kubectl dump");
  const mayOwnNamespace =
    isEstimate ||
    (target.type !== "namespace" &&
      named.some((it) => it.namespace === "" && !["Node", "PersistentVolume"].includes(it.kind) && removal.going(it)));
  return [
    ...(mayOwnNamespace && !read.some(({ kind }) => kind === "Namespace")
      ? [
          "no Namespace objects were read, and the removal may delete a namespace with all its PVCs: " +
            "add ns to the kubectl get command that made the dump",
        ]
      : []),
    ...(operated.length > 0
      ? [
          `deleting ${formatList(operated.map((it) => nameOf(it)))} runs an operator's clean-up step ` +
            "(a finalizer), which may delete storage that is not listed here",
        ]
      : []),
    ...named
      .filter(
        (it, at) =>
          it.isUnread &&
          ((target.type === "object" && at === 0) ||
            (it.isCustom && !isUnrelatedKind(it) && !isDeployerKind(it) && !isFluxSource(it) && removal.going(it))),
      )
      .map(
        (it) =>
          `${nameOf(it)} was not read, so it is not known whether its deletion runs a ` +
          "clean-up step (a finalizer) that deletes storage",
      ),
    ...(isEstimate && definitions
      ? [`the release may hold CustomResourceDefinitions, whose objects would be deleted too: ${definitions}`]
      : []),
  ];
}
