import type { Claim } from "../../model/inventory.ts";
import { excerpt } from "../../util/text.ts";
import { findMark, HELM_RELEASE } from "../knowledge/marks.ts";
import { DELETE_WITH_SET, LEAVERS, type Leaver, MANAGED_BY, PART_OF } from "../knowledge/operators.ts";
import { CONTROLLER_MANAGERS } from "../knowledge/other-tools.ts";
import type { Cause } from "../verdict/causes.ts";

/** Why storage outlived its workload, and the setting that stops it. */
export interface Origin {
  cause: Cause;
  /** Completes "Claim X is bound, but nothing refers to it: …". */
  story: string;
  prevention: string;
}

export const isController = (manager: string): boolean => CONTROLLER_MANAGERS.some((known) => known.test(manager));

/** Whether the claim is named `<template>-<set>-<ordinal>`, and no field manager shows that something else made it. */
export const isStatefulSetClaim = ({ name, creators = [] }: Claim): boolean =>
  /^.+-.+-(0|[1-9]\d*)$/.test(name) && (creators.length === 0 || creators.some(isController));

const LEAVERS_MARKS = LEAVERS.flatMap((leaver) => leaver.marks.map((mark) => ({ ...mark, by: leaver.by, leaver })));

/** The known software that left the claim, and the name of the object that it was made for. */
export function leaverOf({
  labels,
  annotations,
}: Pick<Claim, "labels" | "annotations">): { leaver: Leaver; object?: string } | undefined {
  const both = { ...annotations, ...labels };
  const mark = findMark(LEAVERS_MARKS, both)?.mark;
  if (!mark) return undefined;
  const { leaver, key } = mark;
  const named = leaver.nameKeys.map((nameKey) => both[nameKey]).find(Boolean);
  // A chart of the same software may use the same plain labels as its operator.
  if (key === PART_OF && both[MANAGED_BY] === "Helm") return undefined;
  if (!named && typeof key === "string" && !key.includes("/")) return undefined;
  return { leaver, object: leaver.suffix ? named?.replace(leaver.suffix, "") : named };
}

/** The name of the claim's Helm release. Undefined if Helm did not make the claim, and empty if the name is unknown. */
export function helmReleaseOf({ labels, annotations }: Pick<Claim, "labels" | "annotations">): string | undefined {
  const isHelms = [labels[MANAGED_BY], labels.heritage].includes("Helm") || "helm.sh/chart" in labels;
  const release = annotations[HELM_RELEASE];
  return release ?? (isHelms ? (labels["app.kubernetes.io/instance"] ?? labels.release ?? "") : undefined);
}

export function originOf(claim: Claim): Origin {
  const { leaver, object } = leaverOf(claim) ?? {};
  if (leaver)
    return {
      cause: `Left by ${leaver.by}`,
      story: leaver.story(excerpt(object ?? "that made it")),
      prevention: leaver.prevention,
    };
  const release = helmReleaseOf(claim);
  if (release !== undefined) return leftByHelm(claim, `the Helm release ${excerpt(release || "that made it")}`);
  if (isStatefulSetClaim(claim)) {
    const app = claim.labels["app.kubernetes.io/instance"] ?? claim.labels.release;
    return {
      cause: "StatefulSet deleted",
      story: `by its name it belonged to a StatefulSet${app ? ` of the Helm release or app ${excerpt(app)}` : ""}, and those keep their claims when they are deleted`,
      prevention: `Set spec.${DELETE_WITH_SET} on StatefulSets whose data need not outlive them.`,
    };
  }
  return {
    cause: "Workload deleted",
    story: "its workload was probably deleted without it",
    prevention:
      "Keep the claim in the same manifest or release as its workload, or use a generic ephemeral volume for scratch data.",
  };
}

function leftByHelm(claim: Claim, release: string): Origin {
  const cause = "Left by Helm release";
  if (isStatefulSetClaim(claim))
    return {
      cause,
      story: `${release} left it, as an uninstall does not remove a StatefulSet's claims`,
      prevention: `Set ${DELETE_WITH_SET} in the chart's StatefulSet (many charts have a value for it), or delete the release's claims after helm uninstall.`,
    };
  return {
    cause,
    story: `${release} made it, and has no workload that uses it`,
    prevention:
      "If the release still exists, take the claim out of its chart or values, or its next upgrade makes the claim again.",
  };
}
