import { toCustomObject } from "../../kubernetes/objects/custom.ts";
import { addTo, emptyCluster, isCustomGroup, type Kind, reduce } from "../../kubernetes/objects/kinds.ts";
import { emptyGraph, toMember } from "../../kubernetes/objects/members.ts";
import { groupOf, type Manifest } from "../../kubernetes/objects/metadata.ts";
import { showsVelero, toWorkload } from "../../kubernetes/objects/workloads.ts";
import type { Cluster, ClusterList, Graph, Resource } from "../../model/inventory.ts";
import { path } from "../../model/names.ts";
import { badFile, isRecord, nameOfFile } from "../../util/documents.ts";
import { listingIn } from "./cloud.ts";
import { Distinct } from "./distinct.ts";
import { omissionsIn } from "./omissions.ts";

export const WHOLE_DUMP =
  "kubectl get pv,pvc,sc,pods,nodes,ns,sts,deploy,ds,rs,rc,jobs,cronjobs,hpa,volumeattachments,crd -A -o json --show-managed-fields";

const SHORT_NAMES = new Map([
  ["pvs", "persistentvolumes"],
  ["pvcs", "persistentvolumeclaims"],
]);

/**
 * Whether an object came from a cluster, rather than from an unapplied manifest. The API server sets a uid, a
 * creationTimestamp and a resourceVersion on everything that it stores.
 */
const wasApplied = ({ metadata }: Manifest): boolean =>
  Boolean(metadata?.creationTimestamp || metadata?.uid || metadata?.resourceVersion);

/** Builds one cluster's inventory from its dump files, as they are added. */
export class Dump {
  readonly #cluster: Cluster;
  readonly #kinds: readonly Kind[];
  readonly #distinct = new Distinct();
  readonly #present = new Set<Kind>();
  readonly #owning = new Set<Kind>();
  readonly #namespacesOf = { pods: new Set<string>(), workloads: new Set<string>(), ownedPods: new Set<string>() };
  readonly #podFiles = new Map<string, Set<string>>();

  constructor(name: string, kinds: readonly Kind[], withGraph = false) {
    this.#cluster = { ...emptyCluster(name), isDump: true };
    if (withGraph) this.#cluster.graph = emptyGraph();
    this.#kinds = kinds;
  }

  /**
   * Whether a document found in a folder holds objects dumped from the cluster. A support bundle also contains
   * unrelated documents, such as the bundle's own spec.
   */
  belongs(document: unknown): boolean {
    if (!isRecord(document)) return false;
    const { items, kind } = document;
    if (kind === "List" || this.#kindOf({ ...document, kind: String(kind).replace(/List$/, "") })) return true;
    // kubectl writes a list's `kind` field after its `items`, so a truncated list has items but no `kind`.
    if (Array.isArray(items))
      return "apiVersion" in document || items.some((item) => isRecord(item) && wasApplied(item));
    return kind !== "Status" && wasApplied(document);
  }

  /** Maps a file or folder name, such as `pvcs` or `pods`, to the list of Kubernetes objects that it should contain. */
  listCalled(name: string): ClusterList | undefined {
    const plural = SHORT_NAMES.get(name) ?? name.replaceAll("-", "");
    return name === "custom-resources" ? "customObjects" : this.#kinds.find((kind) => kind.plural === plural)?.list;
  }

  addUnread(list: ClusterList, reason: string): void {
    this.#cluster.unread.push({ list, why: "omitted", reason });
  }

  /**
   * Returns the set of namespaces whose pods were found in a file. Calling this method also records the file as a pod
   * list, even if it has no pods.
   */
  podsIn(file: string): Set<string> {
    const namespaces = this.#podFiles.get(file) ?? new Set();
    this.#podFiles.set(file, namespaces);
    return namespaces;
  }

  /**
   * Adds the Kubernetes objects in a parsed document to the inventory. `implied` supplies the kind and apiVersion for
   * the items of a raw API list, which have none of their own.
   */
  add(file: string, document: unknown, implied: Manifest = {}): void {
    if (Array.isArray(document)) {
      for (const item of document) this.add(file, item, implied);
      return;
    }
    if (!isRecord(document)) throw badFile(file, `it does not hold Kubernetes objects. Make it with: ${WHOLE_DUMP}`);
    const object: Manifest = document.kind ? document : { ...document, ...implied };
    if (typeof object.kind !== "string") throw badFile(file, whyNoKind(document));
    const isCustom = isCustomGroup(groupOf(object.apiVersion)) && groupOf(object.apiVersion) !== "meta.k8s.io";
    if (!isCustom && ["Status", "Table", "PartialObjectMetadataList"].includes(object.kind))
      throw badFile(file, `it is a ${object.kind} from the API server, not whole objects. Make it with: ${WHOLE_DUMP}`);
    if (object.kind === "Config" && "contexts" in document)
      throw badFile(
        file,
        "it is a kubeconfig. To audit the live cluster, set KUBECONFIG to this file and leave out --cluster-file.",
      );
    if (object.kind.endsWith("List") && "items" in document) this.#addList(file, object, document);
    else this.#addObject(file, object);
  }

  #addList(file: string, { kind = "", apiVersion }: Manifest, list: Record<string, unknown>): void {
    const implied = kind === "List" ? {} : { kind: kind.slice(0, -"List".length), apiVersion };
    this.add(file, list.items ?? [], implied);
    const known = this.#kindOf(implied);
    // PVs have no namespace, so an empty list of PVs proves that the cluster has no PVs. An empty list of pods proves
    // less, because it may cover just one namespace.
    if (known?.list === "volumes") this.#present.add(known);
    if (!isRecord(list.metadata) || !list.metadata.continue) return;
    const reason = `${nameOfFile(file)} is one page of a longer list (it has a continue token); dump the whole list`;
    const other = isCustomGroup(groupOf(apiVersion)) ? [{ list: "customObjects" } as const] : [];
    for (const { list } of implied.kind ? (known ? [known] : other) : this.#kinds)
      this.#cluster.unread.push({ list, why: "partial", reason });
  }

  #addObject(file: string, object: Manifest): void {
    const kind = this.#kindOf(object);
    const group = groupOf(object.apiVersion);
    const { namespace = "", name = "(unnamed)" } = object.metadata ?? {};
    const label = `${object.kind} ${path({ namespace, name })}`;
    if (!wasApplied(object) && object.kind !== "ComponentStatus")
      throw badFile(
        file,
        `${label} has no uid or creationTimestamp, so it is cut off, or is a manifest that was never applied. Check manifests with pv-auditor lint; to audit a cluster, dump it with: ${WHOLE_DUMP}`,
      );
    this.#cluster.runsVelero ||= group === "velero.io";
    const admit = <Item>(make: () => Item): Item | undefined =>
      this.#distinct.admit(file, kind?.version ? label : `${label} (${object.apiVersion})`, make);

    if (kind?.list === "pods") this.podsIn(file).add(namespace);
    if (kind) {
      const item = admit(() => {
        this.#noteWhatItImplies(kind, object);
        return reduce(kind, object);
      });
      addTo(this.#cluster, kind, item);
    } else if (isCustomGroup(group) || object.kind === "PodTemplate") {
      const { kind = "" } = object;
      const found = admit(() => ({ custom: toCustomObject(object, kind, group), workload: toWorkload(object, kind) }));
      if (group) addTo(this.#cluster, { list: "customObjects" }, found?.custom);
      addTo(this.#cluster, { list: "workloads" }, found?.workload);
    }
    if (object.kind === "CustomResourceDefinition") this.#addDefinition(object);
    if (this.#cluster.graph) this.#addMember(this.#cluster.graph, object, kind ?? { group, kind: object.kind ?? "" });
  }

  #addDefinition({ spec }: Manifest & { spec?: { group?: string; names?: Partial<Resource> } }): void {
    const { kind, plural } = spec?.names ?? {};
    this.#cluster.definedKinds ??= [];
    this.#cluster.definedKinds.push({ group: String(spec?.group), kind: String(kind), plural: String(plural) });
  }

  /**
   * Adds an object to the cluster's object graph. Also records the object's kind as listed, because a dump that has one
   * object of a kind is assumed to have all of them.
   */
  #addMember(
    { members, listed }: Graph,
    object: Manifest,
    { group, kind, plural }: Omit<Resource, "plural"> & { plural?: string },
  ): void {
    members.push(toMember(object, { group, kind }));
    if (!listed.some((it) => it.kind === kind && it.group === group))
      listed.push({
        group,
        kind,
        plural:
          plural ??
          kind
            .toLowerCase()
            .replace(/s$/, "se")
            .replace(/(?<![aeiou])y$/, "ie")
            .concat("s"),
      });
  }

  /**
   * Records what an object shows about the rest of the cluster, so that the audit can tell which kinds the dump left
   * out. For example, a pod that a ReplicaSet owns shows that the cluster has ReplicaSets.
   */
  #noteWhatItImplies(kind: Kind, object: Manifest): void {
    const { namespace = "", ownerReferences } = object.metadata ?? {};
    const isWorkload = (other?: Kind): other is Kind => other?.list === "workloads" && other.version !== undefined;
    this.#present.add(kind);
    this.#cluster.runsVelero ||= kind.list !== "claims" && kind.list !== "volumes" && showsVelero(object);
    const owners = (ownerReferences ?? []).map((owner) => this.#kindOf(owner)).filter(isWorkload);
    for (const owner of owners) this.#owning.add(owner);
    if (kind.list === "pods") this.#namespacesOf.pods.add(namespace);
    if (kind.list === "pods" && owners.length > 0) this.#namespacesOf.ownedPods.add(namespace);
    if (isWorkload(kind)) this.#namespacesOf.workloads.add(namespace);
  }

  #kindOf({ kind, apiVersion }: Manifest): Kind | undefined {
    return this.#kinds.find((known) => known.kind === kind && (!apiVersion || known.group === groupOf(apiVersion)));
  }

  finish(): Cluster {
    const contents = {
      kinds: this.#kinds,
      present: this.#present,
      owning: this.#owning,
      namespacesOf: this.#namespacesOf,
      podFiles: this.#podFiles,
    };
    this.#cluster.unread.push(...omissionsIn(this.#cluster, contents));
    return this.#cluster;
  }
}

function whyNoKind(document: Record<string, unknown>): string {
  const listing = listingIn(document);
  if (listing) return `it is a list of ${listing.of}. Pass this file with ${listing.flag} instead.`;
  const [first = document] = Array.isArray(document.items) ? document.items : [];
  if (isRecord(first) && wasApplied(first) && !first.kind && !first.apiVersion)
    return `its objects have no kind, as when a client library or an older support bundle saves them. Make it with: ${WHOLE_DUMP}`;
  // kubectl writes a list's `kind` field after its `items`, so a list with no `kind` has been truncated.
  if ("items" in document || "apiVersion" in document)
    return 'it seems to be cut off, because a list or object in it has no "kind" field. Save the whole output again.';
  return `it does not hold Kubernetes objects. Make it with: ${WHOLE_DUMP}`;
}
