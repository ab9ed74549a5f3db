import type { Named, Resource } from "./inventory.ts";

/** The tools that apply manifests to a cluster, and delete the objects that the manifests no longer have. */
export const TOOLS = ["helm", "argocd", "flux", "kubectl"] as const;
export type Tool = (typeof TOOLS)[number];

export type ObjectName = Named & Pick<Resource, "group" | "kind">;

/** What an object's labels and annotations say about the Argo CD, Flux or kubectl run that applied the object. */
export interface Tracking {
  /**
   * The Application that Argo CD's tracking annotation names. `isCopy` is true if the annotation was written for
   * another object, and a controller copied it. Argo CD never deletes such an object.
   */
  application?: { name: string; namespace?: string; isCopy: boolean };
  /** The Application that a label names, where the label is known to be Argo CD's. */
  applicationLabel?: string;
  /** The value of `app.kubernetes.io/instance`, which Helm charts set and Argo CD may use for tracking. */
  instance?: string;
  kustomization?: Named;
  helmRelease?: Named;
  /** Set if `kubectl apply` wrote the object. It is `prunes` if the object is in an ApplySet, which implies --prune. */
  kubectl?: "applies" | "prunes";
}

/** The settings of an Argo CD Application, a Flux Kustomization or a HelmRelease that decide what it deletes. */
export interface Deployer {
  kind: "Application" | "Kustomization" | "HelmRelease";
  /**
   * The objects that its status says it has applied. Absent if its status has no such list. `requiresPruning` marks an
   * object that has left its source but still exists.
   */
  objects?: readonly (ObjectName & { requiresPruning?: boolean })[];
  /** Whether it deletes, with no person's help, an object that has left its source. */
  prunes: boolean;
  /** Whether deleting it also deletes the objects that it applied. */
  cascades: boolean;
  /** Whether it deletes and creates again an object that the API server refuses to update. */
  forces: boolean;
  /** Whether its deletes leave the deleted object's dependents in place. */
  orphans: boolean;
  isSuspended: boolean;
  /** Whether it applies its objects to a cluster that may not be its own. */
  isRemote: boolean;
  /** An Application's sync options, written as the annotations that they are defaults for. */
  defaultMarks: readonly string[];
  /** The fields that an Application's syncs leave as they are. Each `paths` is the text of one ignoreDifferences entry. */
  ignored?: readonly { kind: string; name?: string; paths: string }[];
  /** The Helm release that a HelmRelease has installed, or will install. */
  release?: Named;
}
