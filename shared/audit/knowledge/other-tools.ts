import type { Resource } from "../../model/inventory.ts";

// Software that labels or touches PVCs without having created them. If such a tool is missing from these lists, the
// audit assumes that it created the PVC and may still want it. A leaked PVC is then reported as idle, which is safe.

/**
 * Values of `managed-by` or `created-by` that name no creator, because these tools only install what a person wrote.
 */
export const DEPLOY_TOOLS: readonly RegExp[] = [
  /^(helm|tiller|helmfile|kubectl|kustomize(-v?[\d.]+)?|kapp|skaffold|tilt|tanka|werf|timoni|spinnaker)$/i,
  /^(argo-?cd|flux(cd)?|fleet|ansible|cdk8s)$/i,
];

/**
 * These tools count as creators: they delete what they no longer declare, so a PVC of theirs is still wanted. The
 * exception is a StatefulSet's PVC, which only inherits their label and which they do not track.
 */
export const STATE_TOOLS: readonly RegExp[] = [/^(terraform|opentofu|pulumi)$/i];

/** The field managers of Kubernetes' own controllers, which small distributions build into one program. */
export const CONTROLLER_MANAGERS: readonly RegExp[] = [/^(kube-controller-manager|k3s|kubelite)$/];

/**
 * The field managers of deploy, backup and command-line tools, other than `STATE_TOOLS`. They do not count as creators.
 */
export const TOOL_MANAGERS: readonly RegExp[] = [
  /^(kubectl(-.+|\.exe)?|before-first-apply|oc|helm(\.exe)?|terraform-provider-helm.*|kapp|fleetagent|tanka|werf)$/,
  /^(argocd(-application)?-controller|kustomize-controller|helm-controller|velero(-server)?|pv-auditor)$/,
];

/** The label domains of backup, storage, deploy and monitoring tools. Each entry covers its subdomains too. */
export const UNRELATED_DOMAINS: readonly string[] = [
  "velero.io",
  "kasten.io",
  "kanister.io",
  "k8up.io",
  "stash.appscode.com",
  "kubestash.com",
  "trilio.io",
  "ebs.csi.aws.com",
  "ebs.csi.eks.amazonaws.com",
  "storage.gke.io",
  "csi.azure.com",
  "cns.vmware.com",
  "longhorn.io",
  "openebs.io",
  "topolvm.io",
  "trident.netapp.io",
  "csiaddons.openshift.io",
  "nfs.io",
  "libopenstorage.org",
  "px",
  "local.path.provisioner",
  "k8s-pvc-tagger",
  "aws-ebs-tagger",
  "meta.helm.sh",
  "checksum",
  "kapp.k14s.io",
  "skaffold.dev",
  "tanka.dev",
  "werf.io",
  "spinnaker.io",
  "kompose.io",
  "field.cattle.io",
  "reloader.stakater.com",
  "policies.kyverno.io",
  "tags.datadoghq.com",
  "prometheus.io",
  "sidecar.istio.io",
];

/**
 * Keys that name no creator. They are listed singly, because other keys under the same domain do show that a PVC is
 * wanted.
 */
export const UNRELATED_KEYS: readonly RegExp[] = [
  /^helm\.sh\/(chart|hook.*)$/,
  /^argocd\.argoproj\.io\/(sync-options|sync-wave|compare-options)$/,
];

/** Matches, as `Kind.group`, the kinds whose objects often share an app's name but never make a PVC. */
export const UNRELATED_KINDS: readonly RegExp[] = [
  /^(ServiceMonitor|PodMonitor|PrometheusRule|Probe|ScrapeConfig|AlertmanagerConfig)\.monitoring\.coreos\.com$/,
  /^VM(\w*Scrape\w*|Rule|Probe|User)\.operator\.victoriametrics\.com$/,
  /\.(cert-manager\.io|external-secrets\.io|bitnami\.com|secrets-store\.csi\.x-k8s\.io)$/,
  /\.(gateway\.networking\.k8s\.io|istio\.io|linkerd\.io|traefik\.io|cilium\.io|projectcalico\.org|route\.openshift\.io)$/,
  /\.(k8s\.aws|k8s\.amazonaws\.com|karpenter\.sh|autoscaling\.k8s\.io|keda\.sh|k3s\.cattle\.io)$/,
  /\.(wgpolicyk8s\.io|kyverno\.io|gatekeeper\.sh|aquasecurity\.github\.io|velero\.io|(storage|externaldns)\.k8s\.io)$/,
];

/** The kinds that record one backup. They name a PVC without needing it, unlike a schedule that may write to it. */
export const BACKUP_RECORDS = /(Backup|Snapshot|RestorePoint)(Content|Session)?$/;

export const isUnrelatedKind = ({ kind, group }: Pick<Resource, "kind" | "group">): boolean =>
  UNRELATED_KINDS.some((known) => known.test(`${kind}.${group}`));

/** The annotations in which deploy and backup tools keep a copy of the PVC itself, which shows nothing of its use. */
export const APPLIED_COPY_KEYS = /last-applied|^kapp\.k14s\.io\/original$|^objectset\.rio\.cattle\.io\/applied$/;
