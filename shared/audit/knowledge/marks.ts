import type { Labels } from "../../model/inventory.ts";
import type { Mark } from "../../model/marks.ts";
import { markText } from "../../model/names.ts";

export const KEEP = "pv-auditor/keep";
/**
 * The key of a note that gives the end date and the reason for keeping storage. pv-auditor adds this note whenever it
 * sets `pv-auditor/keep` on an object. In AWS, pv-auditor's IAM role for actions may remove the `pv-auditor/keep` tag
 * only from a resource that also has this note.
 */
export const KEEP_NOTE = "pv-auditor/keep-note";
export const DISPOSABLE = "pv-auditor/disposable";
export const HELM_RELEASE = "meta.helm.sh/release-name";
export const HELM_POLICY = "helm.sh/resource-policy";
export const HELM_HOOK = "helm.sh/hook";

/** Helm ignores case and surrounding space in the value of `helm.sh/resource-policy`. */
const HELM_KEEP = /^\s*keep\s*$/i;
export const isHelmKeep = (policy = ""): boolean => HELM_KEEP.test(policy);

/** Splits a Helm hook annotation, such as `pre-install, post-delete`, into its words in the same way that Helm does. */
export const hookEvents = (annotation: string | undefined): string[] | undefined =>
  annotation?.split(",").map((word) => word.trim().toLowerCase());

/**
 * The labels and annotations which show that some software, such as JupyterHub, deliberately keeps a PVC or PV while no
 * pod uses it.
 */
export const PARKED_BY: readonly Mark[] = [
  { by: "CloudNativePG", key: /^cnpg\.io\/(cluster|pvcRole|instanceName)$/ },
  { by: "Strimzi", key: "strimzi.io/delete-claim", value: "false" },
  { by: "JupyterHub", key: "component", value: "singleuser-storage" },
  { by: "JupyterHub", key: "hub.jupyter.org/username" },
  { by: "Coder", key: /^com\.coder\.(resource$|workspace\.|user\.)/ },
  { by: "KubeVirt CDI", key: "app", value: "containerized-data-importer" },
  { by: "KubeVirt CDI", key: /^cdi\.kubevirt\.io\/(createdForDataVolume|storage\.populatedFor)$/ },
  { by: "vcluster", key: /^vcluster\.loft\.sh\/(managed-by|object-name|object-namespace)$/ },
  { by: "vcluster", key: "app", value: "vcluster" },
  { by: "Helm", key: HELM_POLICY, value: HELM_KEEP },
  { by: "Argo CD", key: "argocd.argoproj.io/sync-options", value: /(^|,)\s*(Delete|Prune)=false\s*(,|$)/ },
  { by: "the ClickHouse operator", key: /^clickhouse(-keeper)?\.altinity\.com\/reclaimPolicy$/, value: "Retain" },
];

const matches = (text: string, pattern: string | RegExp): boolean =>
  typeof pattern === "string" ? text === pattern : pattern.test(text);

/**
 * Searches the given labels, annotations or tags for each of the patterns in `marks`, in order. Returns the first
 * pattern that matches, along with the `key=value` text that it matched.
 */
export function findMark<Kind extends Mark>(
  marks: readonly Kind[],
  ...sources: Labels[]
): { mark: Kind; text: string } | undefined {
  for (const mark of marks) {
    const found: string[] = [];
    for (const labels of sources)
      for (const key in labels) {
        const value = labels[key] ?? "";
        if (matches(key, mark.key) && matches(value, mark.value ?? value)) found.push(markText(key, value));
      }
    const [text] = found.sort();
    if (text) return { mark, text };
  }
  return undefined;
}
