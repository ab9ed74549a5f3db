/** The provisioners that keep each PV on one node's own disk. */
export const NODE_LOCAL_PROVISIONERS =
  /^(rancher\.io\/local-path|cluster\.local\/.*local-path.*|openebs\.io\/local|(local|zfs)\.csi\.openebs\.io|topolvm\.(io|cybozu\.com)|(microk8s|docker)\.io\/hostpath|k8s\.io\/minikube-hostpath|hostpath\.csi\.k8s\.io|directpv-min-io)$/;

/**
 * Matches the storage drivers that keep data in a service outside the cluster. Any other driver may keep its data on
 * the cluster's nodes.
 */
export const EXTERNAL_DRIVERS =
  /^((efs|s3|fsx(\.openzfs)?)\.csi\.aws\.com|(filestore|gcsfuse)\.csi\.storage\.gke\.io|cinder(\.csi\.openstack\.org)?|csi\.vsphere\.vmware\.com|vsphereVolume)$/;

/** If a PV has one of these finalizers, its storage is deleted even if the PV is deleted before its PVC. */
export const RECLAIM_FINALIZERS = [
  "external-provisioner.volume.kubernetes.io/finalizer",
  "kubernetes.io/pv-controller",
];

/**
 * These labels show that a node pool or an autoscaler created a node, and may replace the node during an upgrade, a
 * repair or a scale-in.
 */
export const NODE_POOL_LABELS: readonly string[] = [
  "karpenter.sh/nodepool",
  "karpenter.sh/provisioner-name",
  "eks.amazonaws.com/nodegroup",
  "alpha.eksctl.io/nodegroup-name",
  "cloud.google.com/gke-nodepool",
  "kubernetes.azure.com/agentpool",
  "kops.k8s.io/instancegroup",
  "doks.digitalocean.com/node-pool",
  "lke.linode.com/pool-id",
];

/** The provisioners that, by default, rename a deleted PV's folder instead of removing it. */
export const ARCHIVING_PROVISIONERS = /nfs-(subdir|client)/;
