import type { Labels } from "../../model/inventory.ts";
import { HELM_POLICY } from "./marks.ts";

// The ways in which Helm, Argo CD, Flux and kubectl delete an object, and the marks that protect against each. A mark
// is written as its annotation's line in a manifest. Each row names the function in the tool's source that it follows.

const ARGO_OPTIONS = "argocd.argoproj.io/sync-options";
const FLUX = "kustomize.toolkit.fluxcd.io";

export const argoOption = (option: string): string => `${ARGO_OPTIONS}: ${option}`;

export const MARK = {
  helmKeep: `${HELM_POLICY}: keep`,
  argoNoPrune: argoOption("Prune=false"),
  argoNoDelete: argoOption("Delete=false"),
  argoConfirmPrune: argoOption("Prune=confirm"),
  argoConfirmDelete: argoOption("Delete=confirm"),
  argoForce: argoOption("Force=true"),
  argoReplace: argoOption("Replace=true"),
  fluxNoPrune: `${FLUX}/prune: disabled`,
  fluxNoReconcile: `${FLUX}/reconcile: disabled`,
  fluxIgnore: `${FLUX}/ssa: Ignore`,
  fluxCreateOnly: `${FLUX}/ssa: IfNotPresent`,
  fluxForce: `${FLUX}/force: enabled`,
} as const;

export interface RemovalRule {
  tool: string;
  /** The removal, as it is named after "protects against". */
  name: string;
  /** The marks that make the tool leave the object. The first is the one to advise. */
  keptBy: readonly string[];
  /** The marks that make the tool wait for a person's approval before it deletes the object. */
  waitsFor?: readonly string[];
}

const FLUX_EXCLUSIONS = [MARK.fluxNoPrune, MARK.fluxNoReconcile, MARK.fluxIgnore];

export const REMOVALS = {
  // `Client.update` in Helm's pkg/kube reads the annotation on the live object.
  helmUpgrade: { tool: "Helm", name: "helm upgrade", keptBy: [MARK.helmKeep] },
  // `filterManifestsToKeep` in Helm's pkg/action reads the annotation in the release's stored manifest.
  helmUninstall: { tool: "Helm", name: "helm uninstall", keptBy: [MARK.helmKeep] },
  // `pruneObject` in Argo CD's gitops-engine.
  argoPrune: {
    tool: "Argo CD",
    name: "Argo CD's prune",
    keptBy: [MARK.argoNoPrune],
    waitsFor: [MARK.argoConfirmPrune],
  },
  // `shouldBeDeleted` and `isObjRequiresDeletionConfirmation` in Argo CD's controller.
  argoDelete: {
    tool: "Argo CD",
    name: "the deletion of its Argo CD Application",
    keptBy: [MARK.argoNoDelete, MARK.helmKeep],
    waitsFor: [MARK.argoConfirmDelete, MARK.argoConfirmPrune],
  },
  // `applyObject` in Argo CD's gitops-engine.
  argoForce: { tool: "Argo CD", name: "Argo CD's Force=true", keptBy: [] },
  // `deleteObjects` in Flux's kustomize-controller does both of these removals.
  fluxPrune: { tool: "Flux", name: "Flux's prune", keptBy: FLUX_EXCLUSIONS },
  fluxDelete: { tool: "Flux", name: "the deletion of its Flux Kustomization", keptBy: FLUX_EXCLUSIONS },
  // `shouldSkipApply` and `shouldForceApply` in Flux's pkg/ssa.
  fluxForce: {
    tool: "Flux",
    name: "Flux's force",
    keptBy: [MARK.fluxNoReconcile, MARK.fluxIgnore, MARK.fluxCreateOnly],
  },
  // `pruner.prune` in kubectl's pkg/cmd/apply.
  kubectlPrune: { tool: "kubectl apply --prune", name: "kubectl apply --prune", keptBy: [] },
} satisfies Record<string, RemovalRule>;

/** The marks that people write to keep an object, and may wrongly expect to protect it against every removal. */
export const KEEP_MARKS: readonly string[] = [MARK.helmKeep, MARK.argoNoPrune, MARK.argoNoDelete, MARK.fluxNoPrune];

/** The kinds that `kubectl apply --prune` deletes when it is given no --prune-allowlist. */
export const KUBECTL_PRUNES: readonly string[] = [
  ...["ConfigMap", "Endpoints", "Namespace", "PersistentVolume", "PersistentVolumeClaim", "Pod"],
  ...["ReplicationController", "Secret", "Service", "Job.batch", "CronJob.batch", "Ingress.networking.k8s.io"],
  ...["DaemonSet.apps", "Deployment.apps", "ReplicaSet.apps", "StatefulSet.apps"],
];

const FLUX_MARKS = [...FLUX_EXCLUSIONS, MARK.fluxCreateOnly, MARK.fluxForce].map((mark) => {
  const [key = "", value = ""] = mark.split(": ");
  return { mark, key, value: value.toLowerCase() };
});

/**
 * Lists an object's marks that a deploy tool obeys. Helm and Argo CD read only annotations, spelt exactly. Flux reads
 * labels too, in any case.
 */
export function toolMarksOf(labels: Labels = {}, annotations: Labels = {}): string[] {
  const options = annotations[ARGO_OPTIONS] ? String(annotations[ARGO_OPTIONS]).split(",") : [];
  const flux = FLUX_MARKS.filter(({ key, value }) =>
    [labels[key], annotations[key]].some((text) => text && String(text).toLowerCase() === value),
  );
  return [
    ...(annotations[HELM_POLICY] === "keep" ? [MARK.helmKeep] : []),
    ...options.map((option) => argoOption(option.trim())),
    ...flux.map(({ mark }) => mark),
  ];
}

/** Adds an Application's sync options to an object's marks. Where both set an option, the object's value wins. */
export function withDefaultMarks(marks: readonly string[], defaults: readonly string[]): string[] {
  const optionOf = (mark: string): string | undefined => mark.split("=")[0];
  return [...marks, ...defaults.filter((it) => !marks.some((mark) => optionOf(mark) === optionOf(it)))];
}
