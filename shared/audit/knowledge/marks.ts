import type { Labels } from "../inventory.ts";

export const KEEP = "pv-auditor/keep";

/** A label, annotation or tag, and the software that writes it. With no `value`, any will do. */
export interface Mark {
  by: string;
  key: string | RegExp;
  value?: string | RegExp;
}

/** On a claim or volume: software that leaves storage without a pod on purpose. */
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
  { by: "Helm", key: "helm.sh/resource-policy", value: /^\s*keep\s*$/i },
  { by: "Argo CD", key: "argocd.argoproj.io/sync-options", value: /(^|,)\s*(Delete|Prune)=false\s*(,|$)/ },
  { by: "the ClickHouse operator", key: /^clickhouse(-keeper)?\.altinity\.com\/reclaimPolicy$/, value: "Retain" },
];

/** On a disk: live data that never has a volume, and is detached while a node is replaced. */
export const DISK_HELD_BY: readonly Mark[] = [
  { by: "kops, for etcd", key: /^k8s\.io\/etcd\// },
  { by: "Portworx", key: /^(pwx_cluster_id|pxtype)$/i },
  { by: "Portworx", key: "Name", value: /^PX-DO-NOT-DELETE/ },
];

/** On a snapshot: backup tools with a retention of their own. */
export const SNAPSHOT_HELD_BY: readonly Mark[] = [
  { by: "Velero", key: "velero.io/backup" },
  { by: "Data Lifecycle Manager", key: /^(aws:dlm:|dlm:managed$)/ },
  { by: "AWS Backup", key: /^aws:backup:/ },
];

/** On a claim or volume: a tool that would make the object again. */
export const SYNCED_BY: readonly Mark[] = [
  { by: "Argo CD", key: /^argocd\.argoproj\.io\/(tracking-id|instance)$/ },
  { by: "Flux", key: /^(kustomize|helm)\.toolkit\.fluxcd\.io\/name$/ },
];

const matches = (text: string, pattern: string | RegExp): boolean =>
  typeof pattern === "string" ? text === pattern : pattern.test(text);

/** The first of `marks` that is present, with the `key=value` that shows it. */
export function findMark<Kind extends Mark>(
  marks: readonly Kind[],
  ...sources: Labels[]
): { mark: Kind; text: string } | undefined {
  for (const mark of marks) {
    const found: string[] = [];
    for (const labels of sources)
      for (const key in labels) {
        const value = labels[key] ?? "";
        if (matches(key, mark.key) && matches(value, mark.value ?? value)) found.push(value ? `${key}=${value}` : key);
      }
    const [text] = found.sort();
    if (text) return { mark, text };
  }
  return undefined;
}
