import { createHash } from "node:crypto";
import { isArgoApplication, isFluxObject } from "../../audit/evidence/gitops.ts";
import { argoOption } from "../../audit/knowledge/deploy-tools.ts";
import type { Deployer, ObjectName, Tracking } from "../../model/deployers.ts";
import type { Labels, Named, Resource } from "../../model/inventory.ts";
import { isRecord } from "../../util/documents.ts";
import { LAST_APPLIED, type Manifest, nameOf } from "./metadata.ts";
import { creatorsOf } from "./storage.ts";

// Reads Argo CD's Applications, Flux's Kustomizations and HelmReleases, and the marks that they leave on objects.

type KindInGroup = Pick<Resource, "group" | "kind">;

export interface RawDeployer extends Manifest {
  spec?: {
    destination?: { server?: string; name?: string; namespace?: string };
    syncPolicy?: { automated?: { enabled?: boolean; prune?: boolean } | null; syncOptions?: unknown };
    ignoreDifferences?: unknown;
    prune?: boolean;
    force?: boolean;
    deletionPolicy?: string;
    suspend?: boolean;
    kubeConfig?: object;
    releaseName?: string;
    targetNamespace?: string;
    storageNamespace?: string;
    uninstall?: { deletionPropagation?: string };
  };
  status?: {
    resources?: (Partial<ObjectName> & { hook?: boolean; requiresPruning?: boolean })[];
    inventory?: { entries?: { id?: string }[] };
    history?: Partial<Named>[];
  } | null;
}

export const CASCADE_FINALIZER = /^resources-finalizer\.argocd\.argoproj\.io(\/(fore|back)ground)?$/;

export const isDeployerKind = (kind: KindInGroup): boolean => isArgoApplication(kind) || isFluxObject(kind);

/** Flux's sources, such as a GitRepository, have a finalizer that removes only Flux's own cache. */
export const isFluxSource = ({ group }: KindInGroup): boolean => group === "source.toolkit.fluxcd.io";

/**
 * Lists the objects that the status of an Argo CD or Flux object says it has applied. `requiresPruning` marks an object
 * that has left Argo CD's source but still exists.
 */
export function listedIn({ status }: RawDeployer): (ObjectName & { requiresPruning?: boolean })[] | undefined {
  const { inventory, resources } = status ?? {};
  if (Array.isArray(inventory?.entries))
    return inventory.entries.map((entry) => {
      // Flux writes each id as `namespace_name_group_Kind`, and a colon in a name as two underscores.
      const [namespace = "", ...rest] = String(entry?.id).split("_");
      const [group = "", kind = ""] = rest.splice(-2);
      return { group, kind, namespace, name: rest.join("_").replaceAll("__", ":") };
    });
  if (!Array.isArray(resources)) return undefined;
  return resources
    .filter((resource) => resource && !resource.hook)
    .map(({ group = "", kind = "", namespace = "", name = "", requiresPruning }) => ({
      group,
      kind,
      namespace,
      name,
      requiresPruning,
    }));
}

export function toDeployer(object: RawDeployer, kind: KindInGroup): Deployer | undefined {
  if (!isDeployerKind(kind)) return undefined;
  const spec = object.spec ?? {};
  const common = {
    objects: listedIn(object),
    forces: false,
    orphans: false,
    isSuspended: spec.suspend === true,
    isRemote: Boolean(spec.kubeConfig),
    defaultMarks: [],
  };
  if (kind.kind === "Kustomization") {
    const policy = spec.deletionPolicy ?? "MirrorPrune";
    return {
      ...common,
      kind: "Kustomization",
      prunes: spec.prune === true,
      cascades: policy === "MirrorPrune" ? spec.prune === true : policy !== "Orphan",
      forces: spec.force === true,
    };
  }
  if (kind.kind === "HelmRelease") {
    const { name, namespace } = object.status?.history?.[0] ?? {};
    return {
      ...common,
      kind: "HelmRelease",
      prunes: true,
      cascades: true,
      orphans: spec.uninstall?.deletionPropagation === "orphan",
      release: name && namespace ? { namespace, name } : releaseInSpec(object),
    };
  }
  const { automated, syncOptions } = spec.syncPolicy ?? {};
  const { server, name } = spec.destination ?? {};
  const options = Array.isArray(syncOptions) ? syncOptions.map(String) : [];
  return {
    ...common,
    kind: "Application",
    prunes: automated?.prune === true && automated.enabled !== false,
    cascades: object.metadata?.finalizers?.some((finalizer) => CASCADE_FINALIZER.test(finalizer)) ?? false,
    orphans: options.includes("PrunePropagationPolicy=orphan"),
    isRemote: server ? !/^https:\/\/kubernetes\.default\.svc\b/.test(server) : Boolean(name && name !== "in-cluster"),
    defaultMarks: options.map(argoOption),
    ignored: options.includes("RespectIgnoreDifferences=true") ? ignoredIn(spec.ignoreDifferences) : undefined,
  };
}

const ignoredIn = (entries: unknown): Deployer["ignored"] =>
  [entries ?? []]
    .flat()
    .filter(isRecord)
    .map(({ kind, name, jsonPointers, jqPathExpressions, managedFieldsManagers }) => ({
      kind: String(kind),
      name: name ? String(name) : undefined,
      // Field managers are listed so that a sync leaves an autoscaler's count of replicas alone.
      paths: [jsonPointers, jqPathExpressions, managedFieldsManagers && "replicas"].flat().join(" "),
    }));

/** Helm's limit on the length of a release's name. Flux shortens a longer name, and ends it with a hash. */
const LONGEST_RELEASE_NAME = 53;

/** The Helm release that a HelmRelease's spec asks for. */
export function releaseInSpec(object: RawDeployer): Named {
  const own = nameOf(object);
  const { releaseName, targetNamespace } = object.spec ?? {};
  const name = String(releaseName || (targetNamespace ? `${targetNamespace}-${own.name}` : own.name));
  const hash = createHash("sha256").update(name).digest("hex").slice(0, 12);
  return {
    namespace: String(targetNamespace || own.namespace),
    name: name.length > LONGEST_RELEASE_NAME ? `${name.slice(0, LONGEST_RELEASE_NAME - 13)}-${hash}` : name,
  };
}

function fluxOwnerIn(labels: Labels, domain: string): Named | undefined {
  const name = labels[`${domain}/name`];
  return name ? { namespace: String(labels[`${domain}/namespace`] ?? ""), name: String(name) } : undefined;
}

/** An Argo CD tracking id has the form `[namespace_]application:group/Kind:namespace/name`. */
function parseTrackingId(id: string, object: ObjectName): Tracking["application"] {
  const [application = "", kind, ...rest] = id.split(":");
  const [name = "", namespace] = application.split("_").reverse();
  const [trackedNamespace, trackedName] = rest.join(":").split("/");
  const isOwn =
    kind === `${object.group}/${object.kind}` &&
    trackedName === object.name &&
    (object.namespace === "" || trackedNamespace === object.namespace);
  return { name, namespace, isCopy: !isOwn };
}

export function trackingOf(object: Manifest, name: ObjectName): Tracking | undefined {
  const { labels, annotations } = object.metadata ?? {};
  const id = annotations?.["argocd.argoproj.io/tracking-id"];
  const instance = labels?.["app.kubernetes.io/instance"];
  // `managedFields` is read only on PVCs and PVs. On other kinds it makes up most of the object's size.
  const creators = (name.kind.startsWith("PersistentVolume") && creatorsOf(object)) || [];
  const isApplied = annotations?.[LAST_APPLIED] !== undefined || creators.includes("kubectl");
  const tracking: Tracking = {
    application: id ? parseTrackingId(String(id), name) : undefined,
    applicationLabel:
      labels?.["argocd.argoproj.io/instance"] ??
      (creators.some((manager) => manager.startsWith("argocd-")) ? instance : undefined),
    instance,
    kustomization: labels && fluxOwnerIn(labels, "kustomize.toolkit.fluxcd.io"),
    helmRelease: labels && fluxOwnerIn(labels, "helm.toolkit.fluxcd.io"),
    kubectl: labels?.["applyset.kubernetes.io/part-of"] ? "prunes" : isApplied ? "applies" : undefined,
  };
  return Object.values(tracking).some(Boolean) ? tracking : undefined;
}
