import { KEEP_MARKS, MARK, REMOVALS, type RemovalRule, toolMarksOf } from "../audit/knowledge/deploy-tools.ts";
import { HELM_POLICY } from "../audit/knowledge/marks.ts";
import { valueAt } from "../util/fields.ts";
import type { Written } from "./manifests.ts";
import type { Check } from "./problem.ts";

// The lint check that finds a PVC which its author meant to keep, but which one of its tool's removals still deletes.

const hasKeyIn = (domain: string, { labels, annotations }: Written): boolean =>
  Object.keys({ ...labels, ...annotations }).some((key) => key.startsWith(`${domain}/`));

/** The removals that can happen to a PVC, judged by the tools whose labels and annotations it has. */
function removalsOf(object: Written, marks: readonly string[]): RemovalRule[] {
  if (hasKeyIn("argocd.argoproj.io", object)) return [REMOVALS.argoPrune, REMOVALS.argoDelete];
  // Flux installs a chart with Helm, which does not read Flux's marks.
  if (object.isFromHelm) return [REMOVALS.helmUpgrade, REMOVALS.helmUninstall];
  return marks.includes(MARK.fluxForce) ? [REMOVALS.fluxForce] : [];
}

export const ofKeepMarks: Check = function* (object, { classes }) {
  const { kind, body, file, labels, annotations, documentAnnotations } = object;
  if (kind !== "PersistentVolumeClaim") return;
  const marks = toolMarksOf(labels, annotations);
  const keeper = marks.find((mark) => KEEP_MARKS.includes(mark));
  if (!keeper || classes.get(valueAt(body, ["spec", "storageClassName"]), file)?.policy === "Retain") return;
  // An uninstall reads only the annotations of a YAML document's top-level object.
  const isInList = documentAnnotations[HELM_POLICY] !== annotations[HELM_POLICY];
  const isCovered = (rule: RemovalRule): boolean =>
    [...rule.keptBy, ...(rule.waitsFor ?? [])].some((mark) => marks.includes(mark)) &&
    !(rule === REMOVALS.helmUninstall && isInList);
  const open = removalsOf(object, marks).find((rule) => !isCovered(rule));
  if (!open) return;
  const key = keeper.split(": ")[0] ?? "";
  yield {
    rule: "partial-keep",
    severity: "warning",
    at: ["metadata", key in annotations ? "annotations" : "labels", key],
    message: `This PVC is marked ${keeper}, but that does not protect it against ${open.name}, which would delete it.`,
    ...remedyFor(open, marks),
  };
};

function remedyFor(open: RemovalRule, marks: readonly string[]): { remedy: string; corrected: string } {
  if (open === REMOVALS.fluxForce)
    return {
      remedy: "Turn force off for this PVC. With force, Flux deletes the PVC whenever an update to it is refused.",
      corrected: MARK.fluxForce.replace("enabled", "disabled"),
    };
  if (open.tool === "Helm")
    return {
      remedy: marks.includes(MARK.helmKeep)
        ? "Move the PVC out of the List, into a YAML document of its own."
        : `Add the annotation ${MARK.helmKeep} to this PVC in the chart.`,
      corrected: MARK.helmKeep,
    };
  return {
    remedy: "Give this PVC both of Argo CD's sync options, Prune=false and Delete=false.",
    corrected: `${MARK.argoNoPrune},Delete=false`,
  };
}
