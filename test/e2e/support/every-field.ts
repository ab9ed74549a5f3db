import { LAST_APPLIED } from "../../../shared/kubernetes/objects/metadata.ts";
import { RELEASED_FROM } from "../../../shared/kubernetes/objects/storage.ts";

// Objects that a real API server accepts, and that between them set every field that a reducer reads.

const AZURE_DISK =
  "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/g/providers/Microsoft.Compute/disks/d";
const TIME = "2026-03-04T05:06:07Z";

const IN_BOTH = [
  { awsElasticBlockStore: { volumeID: "aws://us-east-1a/vol-0123456789abcdef0" } },
  { azureDisk: { diskName: "d", diskURI: AZURE_DISK, kind: "Managed" } },
  { azureDisk: { diskName: "d", diskURI: "https://account.blob.example/vhds/d.vhd" } },
  { azureFile: { secretName: "key", shareName: "share" } },
  { cephfs: { monitors: ["ceph.example"], path: "/data" } },
  { cephfs: { monitors: ["ceph.example"] } },
  { cinder: { volumeID: "cinder-1" } },
  { fc: { targetWWNs: ["500a0982991b8dc5", "500a0982891b8dc5"], lun: 0 } },
  { fc: { wwids: ["3600508b400105e210000900000490000"] } },
  { flexVolume: { driver: "example/flex", options: { claimName: "named-by-flex" } } },
  { flocker: { datasetName: "set" } },
  { gcePersistentDisk: { pdName: "pd-1" } },
  { glusterfs: { endpoints: "gluster", path: "bricks" } },
  { hostPath: { path: "/mnt/données" } },
  { iscsi: { targetPortal: "10.0.0.1:3260", iqn: "iqn.2001-04.com.example:storage", lun: 0 } },
  { nfs: { server: "files.example", path: "/export" } },
  { photonPersistentDisk: { pdID: "photon-1" } },
  { portworxVolume: { volumeID: "px-1" } },
  { quobyte: { registry: "quobyte.example:7861", volume: "q" } },
  { rbd: { monitors: ["ceph.example"], pool: "pool", image: "image" } },
  { scaleIO: { gateway: "https://gateway.example", system: "s", volumeName: "v", secretRef: { name: "key" } } },
  { storageos: { volumeName: "v" } },
  { vsphereVolume: { volumePath: "[store] disk.vmdk" } },
];

const REQUESTS = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1536Mi" } } };
const SHARE = { driver: "nfs.csi.k8s.io", volumeAttributes: { server: "files.example", share: "/csi", subDir: "" } };

export const VOLUME_SOURCES = [
  ...IN_BOTH,
  { local: { path: "/mnt/disk" } },
  { csi: { driver: "ebs.csi.aws.com", volumeHandle: "vol-0123456789abcdef1" } },
  { csi: { ...SHARE, volumeHandle: "share" } },
  { csi: { driver: "efs.csi.aws.com", volumeHandle: "fs-0123abcd" }, mountOptions: ["tls", "accesspoint=fsap-1"] },
];

export const POD_SOURCES = [
  ...IN_BOTH,
  { configMap: { name: "settings" } },
  { csi: SHARE },
  { downwardAPI: {} },
  { emptyDir: {} },
  { ephemeral: { volumeClaimTemplate: { spec: REQUESTS } } },
  { gitRepo: { repository: "https://git.example/repository" } },
  { image: { reference: "data:1" } },
  { persistentVolumeClaim: { claimName: "data" } },
  { projected: {} },
  { secret: { secretName: "key" } },
];

const MARKED = {
  labels: { team: "shop", empty: "", "app.kubernetes.io/name": "app", component: "db" },
  annotations: { note: "naïve 🙂\n", "meta.helm.sh/release-name": "shop" },
  finalizers: ["example.com/held"],
  ownerReferences: [{ apiVersion: "example.com/v1", kind: "Shop", name: "shop", uid: "u-1", controller: false }],
};

const object = (apiVersion, kind, namespace, name, spec, status, metadata = {}) => ({
  apiVersion,
  kind,
  spec,
  status,
  metadata: { namespace, name, ...metadata },
});

const TERM = {
  matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: ["node-1"] }],
  matchFields: [{ key: "metadata.name", operator: "NotIn", values: ["node-2"] }],
};
const SIZED = { accessModes: ["ReadWriteOnce"], capacity: { storage: "10G" } };
const volume = (name, spec, ...rest) =>
  object("v1", "PersistentVolume", undefined, name, { ...SIZED, ...spec }, ...rest);
const claim = (name, spec, ...rest) =>
  object("v1", "PersistentVolumeClaim", "shop", name, { ...REQUESTS, ...spec }, ...rest);

const podSpec = (sources) => {
  const volumes = sources.map((source, at) => ({ name: `v${at}`, ...source }));
  const mounting = (name, folder) => ({
    name,
    image: "app:1",
    volumeMounts: volumes.map((it) => ({ name: it.name, mountPath: `/${it.name}`, ...folder })),
  });
  return {
    volumes,
    nodeName: "node-1",
    containers: [
      mounting("main", { subPath: "folder" }),
      mounting("logs", { subPathExpr: "logs/$(POD)" }),
      mounting("whole", {}),
    ],
    initContainers: [mounting("init", { subPath: "seed" }), mounting("setup", { subPathExpr: "$(POD)" })],
  };
};

const selector = { matchLabels: { app: "db" } };
const template = (more) => ({ metadata: { labels: { app: "db" } }, spec: { ...podSpec(POD_SOURCES), ...more } });
const attachment = (name, source, ...rest) =>
  object(
    "storage.k8s.io/v1",
    "VolumeAttachment",
    undefined,
    name,
    { attacher: "a", nodeName: "node-1", source },
    ...rest,
  );

/** One with a finalizer is to be deleted, which gives it a deletionTimestamp. */
export const EVERY_FIELD = [
  object("v1", "Namespace", undefined, "shop"),
  ...VOLUME_SOURCES.map((source, at) =>
    volume(`source-${at}`, { ...source, nodeAffinity: { required: { nodeSelectorTerms: [TERM] } } }),
  ),
  volume(
    "marked",
    { ...IN_BOTH[0], storageClassName: "gp3", claimRef: { namespace: "shop", name: "data", uid: "u-2" } },
    { phase: "Failed", message: "no deleter", lastPhaseTransitionTime: TIME },
    MARKED,
  ),
  volume("reserved", {
    ...IN_BOTH[0],
    persistentVolumeReclaimPolicy: "Delete",
    claimRef: { namespace: "shop", name: "old", fieldPath: `${RELEASED_FROM}u-3` },
  }),
  claim("bare", {}),
  claim("no-class", { storageClassName: "" }, undefined, {
    annotations: { [LAST_APPLIED]: '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}' },
  }),
  claim("clone", { dataSource: { kind: "PersistentVolumeClaim", name: "data" } }),
  claim("far-clone", { dataSourceRef: { kind: "PersistentVolumeClaim", namespace: "lake", name: "data" } }),
  claim(
    "data",
    { storageClassName: "gp3", volumeName: "marked" },
    { phase: "Bound", conditions: [{ type: "Unused", status: "True", lastTransitionTime: TIME }] },
    MARKED,
  ),
  ...POD_SOURCES.map((source, at) => object("v1", "Pod", "shop", `source-${at}`, podSpec([source]))),
  object("v1", "Pod", "shop", "marked", podSpec(POD_SOURCES), { phase: "Running" }, MARKED),
  object("v1", "Pod", "shop", "backup", { containers: [{ name: "main", image: "example/velero:1" }] }),
  object("v1", "Node", undefined, "node-1", { providerID: "aws:///us-east-1a/i-0123456789abcdef0" }, undefined, MARKED),
  object("v1", "Node", undefined, "node-2", {}),
  attachment("by-name", { persistentVolumeName: "marked" }, { attached: true }, MARKED),
  attachment("inline", { inlineVolumeSpec: { accessModes: ["ReadWriteOnce"], ...VOLUME_SOURCES.at(-3) } }),
  object("apps/v1", "Deployment", "shop", "web", { selector, template: template() }, undefined, MARKED),
  object("apps/v1", "ReplicaSet", "shop", "web", { selector, template: template() }),
  object("batch/v1", "Job", "shop", "export", { template: template({ restartPolicy: "Never" }) }),
];
