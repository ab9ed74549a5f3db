import type { Claim } from "../../model/inventory.ts";
import { excerpt } from "../../util/text.ts";
import { findMark, HELM_RELEASE } from "../knowledge/marks.ts";
import { DELETE_WITH_SET, KNOWN_OPERATORS, type KnownOperator, MANAGED_BY, PART_OF } from "../knowledge/operators.ts";
import { CONTROLLER_MANAGERS } from "../knowledge/other-tools.ts";
import type { Cause } from "../verdict/causes.ts";

/** Explains why storage outlived its workload, and which setting would prevent that. */
export interface Origin {
  cause: Cause;
  /**
   * A clause that explains the leak. It completes a summary such as "PVC X still holds storage, but no pod or workload
   * uses it: …".
   */
  story: string;
  prevention: string;
}

export const isController = (manager: string): boolean => CONTROLLER_MANAGERS.some((known) => known.test(manager));

/**
 * Whether a StatefulSet seems to have created the PVC: the PVC is named `<template>-<set>-<ordinal>`, and no field
 * manager shows that something else created it.
 */
export const isStatefulSetClaim = ({ name, creators = [] }: Claim): boolean =>
  /^.+-.+-(0|[1-9]\d*)$/.test(name) && (creators.length === 0 || creators.some(isController));

/**
 * Returns the possible names of the StatefulSet that created a PVC named `<template>-<set>-<ordinal>`. The template's
 * name may contain dashes too, so `data-my-db-0` gives both `my-db` and `db`.
 */
export function setNamesIn(claim: Claim): string[] {
  const stem = isStatefulSetClaim(claim) ? claim.name.split("-").slice(1, -1) : [];
  return stem.map((_, at) => stem.slice(at).join("-"));
}

const OPERATOR_MARKS = KNOWN_OPERATORS.flatMap((operator) =>
  operator.marks.map((mark) => ({ ...mark, by: operator.by, operator })),
);

/** Finds the known operator that created a PVC, and the name of the custom object that the PVC was created for. */
export function findKnownOperator({
  labels,
  annotations,
}: Pick<Claim, "labels" | "annotations">): { operator: KnownOperator; object?: string } | undefined {
  const both = { ...annotations, ...labels };
  const mark = findMark(OPERATOR_MARKS, both)?.mark;
  if (!mark) return undefined;
  const { operator, key } = mark;
  const named = operator.nameKeys.map((nameKey) => both[nameKey]).find(Boolean);
  // An app's Helm chart can set the same `part-of` label as the app's operator does. So if Helm manages the PVC, that
  // label does not show that the operator created the PVC.
  if (key === PART_OF && both[MANAGED_BY] === "Helm") return undefined;
  if (!named && typeof key === "string" && !key.includes("/")) return undefined;
  return { operator, object: operator.suffix ? named?.replace(operator.suffix, "") : named };
}

/** The name of the PVC's Helm release. Undefined if Helm did not make the PVC, and empty if the name is unknown. */
export function helmReleaseOf({ labels, annotations }: Pick<Claim, "labels" | "annotations">): string | undefined {
  const isHelms = [labels[MANAGED_BY], labels.heritage].includes("Helm") || "helm.sh/chart" in labels;
  const release = annotations[HELM_RELEASE];
  return release ?? (isHelms ? (labels["app.kubernetes.io/instance"] ?? labels.release ?? "") : undefined);
}

export function originOf(claim: Claim): Origin {
  const { operator, object } = findKnownOperator(claim) ?? {};
  if (operator)
    return {
      cause: `Left by ${operator.by}`,
      story: operator.story(excerpt(object ?? "that made it")),
      prevention: operator.prevention,
    };
  const release = helmReleaseOf(claim);
  if (release !== undefined)
    return explainHelmLeftover(claim, `the Helm release ${excerpt(release || "that made it")}`);
  if (isStatefulSetClaim(claim)) {
    const app = claim.labels["app.kubernetes.io/instance"] ?? claim.labels.release;
    return {
      cause: "StatefulSet deleted",
      story: `the PVC's name suggests that it belonged to a StatefulSet${app ? ` of the Helm release or app ${excerpt(app)}` : ""}, and deleting a StatefulSet does not delete its PVCs`,
      prevention: `Set spec.${DELETE_WITH_SET} on a StatefulSet if its PVCs should be deleted when the StatefulSet is deleted.`,
    };
  }
  return {
    cause: "Workload deleted",
    story: "the workload that used the PVC was probably deleted",
    prevention:
      "Define the PVC in the same manifest or Helm release as its workload, so that they are deleted together. For temporary data, use a generic ephemeral volume, which is deleted with its pod.",
  };
}

function explainHelmLeftover(claim: Claim, release: string): Origin {
  const cause = "Left by Helm release";
  if (isStatefulSetClaim(claim))
    return {
      cause,
      story: `${release} left the PVC, as an uninstall does not remove a StatefulSet's PVCs`,
      prevention: `Set ${DELETE_WITH_SET} in the chart's StatefulSet (many charts have a value for it), or delete the release's PVCs after helm uninstall.`,
    };
  return {
    cause,
    story: `${release} made the PVC, and has no workload that uses it`,
    prevention:
      "If the Helm release still exists, remove the PVC from the release's chart or values. Otherwise the next helm upgrade will make the PVC again.",
  };
}
