import type { Cluster, ClusterList } from "../audit/inventory.ts";
import { listed, path } from "../audit/words.ts";
import { addTo, emptyCluster, KINDS, type Kind, reduce } from "../kubernetes/kinds.ts";
import type { Manifest } from "../kubernetes/metadata.ts";
import { showsVelero } from "../kubernetes/workloads.ts";
import { Distinct } from "./distinct.ts";
import { badFile, isRecord, nameOfFile, readDocuments } from "./documents.ts";

export const WHOLE_DUMP =
  "kubectl get pv,pvc,sc,pods,nodes,ns,sts,deploy,ds,rs,jobs,cronjobs,hpa,volumeattachments -A -o json";

const groupOf = (apiVersion = ""): string => apiVersion.slice(0, Math.max(apiVersion.indexOf("/"), 0));

/** One cluster, from any number of dumps. */
export async function readClusterFiles(name: string, files: readonly string[], kinds = KINDS): Promise<Cluster> {
  const dump = new Dump(name, kinds);
  for (const file of files) {
    const documents = await readDocuments(file);
    if (documents.length === 0) throw badFile(file, "it is empty. Did the command that made it fail?");
    for (const document of documents) dump.add(file, document);
  }
  return dump.finish();
}

class Dump {
  readonly #cluster: Cluster;
  readonly #kinds: readonly Kind[];
  readonly #distinct = new Distinct();
  readonly #present = new Set<Kind>();
  readonly #owning = new Set<Kind>();

  constructor(name: string, kinds: readonly Kind[]) {
    this.#cluster = emptyCluster(name);
    this.#kinds = kinds;
  }

  /** `implied` is what a raw API list says of its items, which carry no kind of their own. */
  add(file: string, document: unknown, implied: Manifest = {}): void {
    if (Array.isArray(document)) {
      for (const item of document) this.add(file, item, implied);
      return;
    }
    if (!isRecord(document)) throw badFile(file, `it does not hold Kubernetes objects. Make it with: ${WHOLE_DUMP}`);
    const object: Manifest = document.kind ? document : { ...document, ...implied };
    if (typeof object.kind !== "string") throw badFile(file, whyNoKind(document));
    if (object.kind === "Status" || object.kind === "Table" || object.kind === "PartialObjectMetadataList")
      throw badFile(file, `it is a ${object.kind} from the API server, not whole objects. Make it with: ${WHOLE_DUMP}`);
    if (object.kind === "Config" && "contexts" in document)
      throw badFile(
        file,
        "it is a kubeconfig. To audit that cluster live, set KUBECONFIG and leave out --cluster-file.",
      );
    if (object.kind.endsWith("List") && "items" in document) this.#addList(file, object, document);
    else this.#addObject(file, object);
  }

  #addList(file: string, { kind = "", apiVersion }: Manifest, list: Record<string, unknown>): void {
    const implied = kind === "List" ? {} : { kind: kind.slice(0, -"List".length), apiVersion };
    const items = list.items ?? [];
    this.add(file, items, implied);
    if (!isRecord(list.metadata) || !list.metadata.continue) return;

    const known = this.#kindOf(implied);
    const reason = `${nameOfFile(file)} is one page of a longer list (it has a continue token); dump the whole list`;
    for (const { list } of implied.kind ? (known ? [known] : []) : this.#kinds)
      this.#cluster.unread.push({ list, why: "partial", reason });
  }

  #addObject(file: string, object: Manifest): void {
    const kind = this.#kindOf(object);
    const { namespace = "", name = "(unnamed)" } = object.metadata ?? {};
    const item = this.#distinct.admit(
      file,
      `${object.kind} ${path({ namespace, name })}${kind?.version ? "" : ` (${object.apiVersion})`}`,
      () => {
        if (!kind) return undefined;
        this.#cluster.runsVelero ||= kind.list !== "claims" && kind.list !== "volumes" && showsVelero(object);
        for (const owner of object.metadata?.ownerReferences ?? []) {
          const owning = this.#kindOf(owner);
          if (owning?.version && owning.list === "workloads") this.#owning.add(owning);
        }
        return reduce(kind, object);
      },
    );
    this.#cluster.runsVelero ||= groupOf(String(object.apiVersion)) === "velero.io";
    if (kind) this.#present.add(kind);
    if (kind && item) addTo(this.#cluster, kind, item);
  }

  #kindOf({ kind, apiVersion }: Manifest): Kind | undefined {
    return this.#kinds.find(
      (known) => known.kind === kind && (!apiVersion || known.group === groupOf(String(apiVersion))),
    );
  }

  /** An absent kind is an empty list, unless the rest of the dump shows that it was left out. */
  finish(): Cluster {
    const cluster = this.#cluster;
    const omit = (reason: string, ...lists: ClusterList[]): void => {
      for (const list of lists) cluster.unread.push({ list, why: "omitted", reason });
    };
    for (const { list, plural } of this.#kinds.filter((kind) => !this.#present.has(kind)))
      if (list === "pods" || list === "nodes" || list === "snapshotContents")
        omit(`the dump has no ${plural}; add them to the kubectl get`, list);

    const absentOwners = [...this.#owning].filter((kind) => !this.#present.has(kind)).map(({ plural }) => plural);
    if (absentOwners.length > 0)
      omit(
        `the dump leaves out ${listed(absentOwners)}, which own other objects; add sts,deploy,ds,rs,jobs,cronjobs`,
        "workloads",
      );

    const claims = new Set(cluster.claims.map(path));
    if (cluster.volumes.some(({ phase, claimRef }) => phase === "Bound" && claimRef && !claims.has(path(claimRef))))
      omit(
        "a Bound volume's claim is not in the dump, so claims or namespaces were left out; dump pvc with -A",
        "claims",
      );

    const volumes = new Set(cluster.volumes.map(({ name }) => name));
    if (cluster.claims.some(({ phase, volumeName }) => phase === "Bound" && !volumes.has(volumeName ?? "")))
      omit("a Bound claim's volume is not in the dump, so volumes were left out; add pv", "volumes");

    const mountsUnseen = cluster.pods.some(
      (pod) => pod.phase === "Running" && pod.claims.some((name) => !claims.has(`${pod.namespace}/${name}`)),
    );
    if (mountsUnseen && volumes.size === 0)
      omit("running pods mount claims, but the dump has no volumes; add pv,pvc", "volumes", "claims");
    return cluster;
  }
}

function whyNoKind(document: Record<string, unknown>): string {
  if ("Volumes" in document) return "it is a list of EBS volumes. Give it to --volumes-file.";
  if ("Snapshots" in document) return "it is a list of EBS snapshots. Give it to --snapshots-file.";
  // kubectl writes a list's kind after its items.
  if ("items" in document || "apiVersion" in document)
    return "it is cut off: a list or object has no kind. Save it again.";
  return `it does not hold Kubernetes objects. Make it with: ${WHOLE_DUMP}`;
}
