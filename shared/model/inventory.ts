/** What an audit is given: clusters and cloud, cut down to the fields that rules use. Times are epoch milliseconds. */
export interface Inventory {
  clusters: Cluster[];
  /** Absent when nobody asked for the cloud to be read. */
  cloud?: Cloud;
  /** What earlier audits saw. Present only where pv-auditor runs as a service, which stores its audits. */
  memory?: Memory;
  /** What monitoring systems say of the unused storage. Absent if none was asked. */
  monitoring?: Monitoring;
}

/** When some storage was last in use, according to one source, such as Prometheus. */
export interface Sighting {
  /** The source's name in a report, such as `prometheus`. */
  source: string;
  /** The latest moment at which the use can have ended. */
  at: number;
  /** For a source that knows only a period, such as a day: the earliest moment at which the use can have ended. */
  notBefore?: number;
  /** The source saw no use at all. `at` is then when it began to watch, and any use ended before that. */
  sawNoUse?: boolean;
  /** The source saw this use, and has not watched ever since, so it could have missed a later one. */
  isGlimpse?: boolean;
}

export interface Monitoring {
  /** By disk id or PVC uid. Storage with no entry has an unknown last use, and may well have been used. */
  sightings: ReadonlyMap<string, Sighting>;
  /** One sentence for each monitoring system that did not answer. */
  failures: readonly string[];
}

export type Labels = Readonly<Record<string, string>>;

/** A list that was not read, or not in full. It must not be mistaken for an empty list. */
export interface Unread<List extends string> {
  list: List;
  /** What went wrong and what to supply, as one sentence. */
  reason: string;
  /** `failed` is a live read, `partial` a dump with more pages, `omitted` a kind that a dump left out. */
  why: "failed" | "partial" | "omitted";
  /** The namespaces for which the list is complete all the same. */
  exceptIn?: readonly string[];
}

export interface ClusterLists {
  volumes: Volume[];
  claims: Claim[];
  classes: StorageClass[];
  /** Only the pods that name some storage. */
  pods: Pod[];
  nodes: Node[];
  namespaces: Namespace[];
  workloads: Workload[];
  autoscalers: Autoscaler[];
  attachments: Attachment[];
  snapshotContents: SnapshotContent[];
  /** Absent if VolumeSnapshots were not read, or if a dump has none. */
  volumeSnapshots?: VolumeSnapshot[];
  /** Objects of the other custom kinds. A live audit reads them only if some PVC looks abandoned. */
  customObjects?: CustomObject[];
  /** Velero restores that have not finished. */
  restores: Named[];
  /** Velero's Backups. Absent if they were not read. */
  backups?: Named[];
  /** The objects in which storage systems, such as Longhorn, record their own volumes. */
  driverVolumes?: DriverVolume[];
}

export type ClusterList = keyof ClusterLists;

export interface Cluster extends ClusterLists {
  name: string;
  runsVelero: boolean;
  unread: Unread<ClusterList>[];
  /** The custom kinds that the cluster serves. Present only if a live audit searched the custom objects. */
  customKinds?: Resource[];
  /** Whether the cluster was read from files. */
  isDump?: boolean;
  /** The custom kinds that a dump's CustomResourceDefinitions define. Absent if it has none, and in a live audit. */
  definedKinds?: Resource[];
  /** Kinds that an audit does not require, and that RBAC did not let it list. */
  forbidden?: Resource[];
  /**
   * Whether the cloud lists this cluster. If it does, a later absence from that list shows that the cluster is gone.
   */
  managed?: boolean;
  /** The config says that the cluster runs outside the cloud, and so uses none of its disks. */
  outsideCloud?: boolean;
  /** Who owns what in the cluster. It is read only for what-if. */
  graph?: Graph;
}

/** Every object that was read, of any kind, with the fields that decide whether it is deleted along with another. */
export interface Graph {
  members: Member[];
  /** The kinds that were listed. An owner of such a kind that is not among the members no longer exists. */
  listed: Resource[];
  /** Why a kind that could own storage was not listed, by `Kind.group`. */
  unlisted: Record<string, string>;
}

export interface Member extends Pick<CustomObject, "group" | "kind" | "namespace" | "name"> {
  uid: string;
  owners: readonly (Owner & { group: string; controller?: boolean })[];
  finalizers: readonly string[];
  isCustom: boolean;
  /** The object is known only from another object's ownerReference, so its finalizers are not known. */
  isUnread?: boolean;
  helm?: HelmMarks;
  /** The names of the Argo CD or Flux objects that track it. */
  syncedBy?: readonly string[];
  /** For a PV: the field of its spec that names the storage, if that is `nfs`, `hostPath` or `csi`. */
  source?: string;
}

/** What a live object shows of its place in a Helm release. Only the release's stored manifest can confirm it. */
export interface HelmMarks {
  /** The release that its annotations name, as `namespace/name`. A hook has none. */
  release?: string;
  /** If it is a hook, the events at which Helm runs it. */
  hooks?: readonly string[];
  /** Set if it has `helm.sh/resource-policy: keep`. It is `by-hand` if only kubectl wrote that. */
  keep?: "by-hand" | "unverified";
  /** A clause that says why the release's Helm annotations may be only a copy, such as "a controller owns it". */
  conflict?: string;
  /** Whether its field managers prove that the controller that made it also copied the marks onto it. */
  isCopy?: boolean;
}

export interface Resource {
  group: string;
  kind: string;
  plural: string;
}

/** What a workload or a custom object says of storage, other than by mounting it. */
export interface Traits {
  /** Set if the object is a run that has finished, such as a completed Job. `at` is when, if the object says. */
  finished?: { at?: number };
  /** For a custom object: each word or path segment in its spec that could be a PVC's name. */
  specWords?: readonly string[];
}

export interface CustomObject extends Named, Traits {
  group: string;
  kind: string;
  uid?: string;
  /**
   * For an Argo CD or Flux object that lists what it applies: the PVCs, PVs and StatefulSets in that list, as
   * `Kind namespace/name`.
   */
  applies?: readonly string[];
}

/** A storage system's own object for one volume, such as a Longhorn Volume. */
export interface DriverVolume extends Metadata {
  namespace: string;
  /** The storage system's name, such as "Longhorn". */
  system: string;
  /** The object's kind, as `plural.group`. */
  resource: string;
  /** The `volumeHandle` of the PV that stands for this volume. */
  handle: string;
  sizeGiB: number | null;
  isAttached: boolean;
  /** Why the volume needs no PV, if it does not. It completes the sentence "The volume …". */
  needsNoVolume?: string;
  /** The PVC that it was made for, if the system records that. */
  formerClaim?: Named;
  /** The name of the volume that this one is a clone or a snapshot of. */
  source?: string;
  /** When its last pod let go of it, if the system records that. */
  lastPodAt?: number;
}

export interface Named {
  namespace: string;
  name: string;
}

export interface Owner {
  kind: string;
  name: string;
  uid: string;
}

export interface Metadata {
  name: string;
  uid: string;
  createdAt: number;
  deletedAt?: number;
  labels: Labels;
  annotations: Labels;
  finalizers: readonly string[];
  owners: readonly Owner[];
}

/** A cloud disk. The id may be vague, leaving out a project or a zone. */
export interface DiskBacking {
  type: "disk";
  id: string;
  zone?: string;
}

/** Where a PV's data is. */
export type Backing =
  | DiskBacking
  | { type: "node-path"; node?: string; path: string }
  | { type: "nfs"; server: string; path: string }
  /** The storage of any other driver, whether CSI or built in. */
  | { type: "csi"; driver: string; handle: string }
  | { type: "other" };

export interface NodeRequirement {
  key: string;
  operator: string;
  values?: readonly string[];
}

export interface Volume extends Metadata {
  phase: string;
  phaseSince?: number;
  message?: string;
  policy: string;
  className?: string;
  sizeGiB: number | null;
  backing: Backing;
  /** A CSI PV's attributes, or the fields of an in-tree source. Absent for a cloud disk. They may hold secrets. */
  attributes?: Labels;
  /** Absent on a PV made by hand. */
  provisioner?: string;
  /** For a policy other than Retain: what would write it again, such as "kubectl apply". */
  policyComesFrom?: string;
  /** The field manager that set the reclaim policy to Retain, if that is not the one that made the PV. */
  retainSetBy?: string;
  /**
   * Set if the PV's last change of phase is the work of a pv-auditor delete that did not finish. `lastUsedAt` is what
   * that delete knew of the last use.
   */
  unfinishedDelete?: { lastUsedAt?: number };
  /** Set while a pv-auditor delete holds the PV in quarantine, so that the delete can still be undone. */
  quarantine?: { actionId: string; since: number; lastDay: string };
  claimRef?: Named & { uid?: string };
  /** The uid of the PV's former PVC. It is set only while a pv-auditor delete has the PV reserved. */
  releasedFrom?: string;
  /** A node fits if it meets every requirement of any one term. */
  affinity: readonly (readonly NodeRequirement[])[];
}

export interface Claim extends Metadata {
  namespace: string;
  phase: string;
  volumeName?: string;
  className?: string;
  sizeGiB: number | null;
  /** Whether its access modes include ReadWriteMany. */
  isShare?: boolean;
  /** The `Unused` condition, on clusters that report it. */
  usage?: { unused: boolean; since: number };
  /** The PVC that this one is cloned from. */
  source?: Named;
  /** The field managers of `spec.accessModes`. That field is set only once, so they show what made the PVC. */
  creators?: readonly string[];
  /** A Retain field in the applied manifest that Kubernetes dropped. */
  ignoredRetain?: string;
}

export interface StorageClass {
  name: string;
  policy: string;
  bindingMode?: string;
  provisioner?: string;
  parameters?: Labels;
  isDefault?: boolean;
}

export interface Mounter extends Named {
  claims: readonly string[];
  /** The ids of the disks that are named inline, without a PVC or PV. */
  disks: readonly string[];
  /** Any other storage that is named inline. */
  inline?: readonly Backing[];
  /** The folders that are mounted by `subPath` from within a PVC. They may hold other PVs' data. */
  subPaths?: readonly { claim: string; path: string }[];
}

export interface Pod extends Mounter {
  phase: string;
  node?: string;
  createdAt: number;
  deletedAt?: number;
  /** For a pod that has finished: when its last container ended, if that is recorded. */
  endedAt?: number;
  owner?: Owner;
}

/** Anything that can make a pod. An empty namespace means that it may do so in any. */
export interface Workload extends Mounter, Traits {
  kind: string;
  set?: Replicas;
  /** For a CronJob: when it last started a run. */
  lastRunAt?: number;
}

/** The part of a StatefulSet that decides which PVCs are its own. */
export interface Replicas {
  start: number;
  count: number;
  templates: readonly { name: string; ignoredRetain?: string }[];
  owner?: Owner;
  /** Whether the StatefulSet's PVC retention policy has `whenScaled: Delete`. */
  deletesWhenScaled?: boolean;
  /** Whether the StatefulSet's PVC retention policy has `whenDeleted: Delete`. */
  deletesWithSet?: boolean;
  /** When the StatefulSet's status last changed. No replica can have been removed later than that. */
  statusChangedAt?: number;
}

export interface Autoscaler extends Named {
  kind: string;
  target: { kind: string; name: string };
  max: number;
}

export interface Node {
  name: string;
  uid: string;
  labels: Labels;
  instanceId?: string;
  region?: string;
  /** The node's project or subscription. Absent in a cloud whose disks are listed by region. */
  location?: string;
}

export interface Namespace {
  name: string;
  uid: string;
  labels: Labels;
  annotations: Labels;
  deletedAt?: number;
  /** For a namespace that is being deleted: the messages of its conditions, which say what blocks the deletion. */
  obstacles?: readonly string[];
}

export interface Attachment {
  name: string;
  createdAt: number;
  node: string;
  attached: boolean;
  volumeName?: string;
  diskId?: string;
}

export interface SnapshotContent {
  name: string;
  snapshotIds: readonly string[];
  /** The volume handle being snapshotted, until the snapshot is ready. */
  reading?: string;
  createdAt?: number;
  deletedAt?: number;
  labels?: Labels;
  annotations?: Labels;
  policy?: string;
  sizeGiB?: number | null;
  /** The VolumeSnapshot that it is bound to. Absent on an imported snapshot that has not been bound yet. */
  snapshotRef?: Named & { uid?: string };
}

export interface VolumeSnapshot extends Metadata {
  namespace: string;
  /** The name of the PVC that the snapshot was taken of. Absent on an imported snapshot. */
  source?: string;
}

export type CloudList = "disks" | "snapshots" | "clusters";

/** What was read of the clouds. One list of disks covers a location: a region, a project or a subscription. */
export interface Cloud {
  /** The locations whose disks were asked for. */
  locations: string[];
  disks: Disk[];
  /** True if only snapshots were asked for, so an empty `disks` does not mean that there are none. */
  withoutDisks?: boolean;
  snapshots: Snapshot[];
  /** True if only disks were asked for, so an empty `snapshots` does not mean that there are none. */
  withoutSnapshots?: boolean;
  /** Managed clusters that are not among the audited ones. */
  otherClusters: { name: string; location: string }[];
  /** The names of clusters that the cloud lists with no endpoint yet. They are not audited, and hold no disks. */
  unstartedClusters?: string[];
  /** The lists that were not read. An entry with no location applies to every location. */
  unread: (Unread<CloudList> & { location?: string })[];
}

export interface Disk {
  id: string;
  region: string;
  zone: string;
  type: string;
  sizeGiB: number;
  iops?: number;
  throughput?: number;
  state: string;
  createdAt: number;
  /** The ids of the instances that the disk is attached to. Null stands for a resource that the cloud manages. */
  attachedTo: readonly (string | null)[];
  /** Owned by a cloud service, not by the account's users. */
  managed: boolean;
  encrypted?: boolean;
  /** In a cloud where a later disk can have the same id: what tells the two apart. */
  uid?: string;
  /** When it was last detached, if the cloud says. */
  detachedAt?: number;
  /** The cloud records that the disk was made empty and has never been attached. */
  isBlank?: boolean;
  /** The id of the snapshot that the disk was made from. */
  sourceSnapshot?: string;
  /** A performance tier that it pays for, where that is not decided by its size. */
  tier?: string;
  description?: string;
  /** What keeps the disk, other than a tag. It completes the sentence "The disk …". */
  keptBecause?: string;
  /** Why the disk cannot be deleted and then restored. It completes the sentence "Its disk …". */
  undeletable?: string;
  /** A sentence about what the disk's listing could not show. */
  caveat?: string;
  tags: Labels;
}

export interface Snapshot {
  id: string;
  region?: string;
  diskId?: string;
  diskUid?: string;
  sizeGiB: number;
  state: string;
  archived: boolean;
  /** The snapshot's key in the price table, if that is not `snapshot` or `snapshot-archive`. */
  type?: string;
  description?: string;
  /** What keeps the snapshot, other than a tag. It completes the sentence "The snapshot …". */
  keptBecause?: string;
  caveat?: string;
  createdAt: number;
  tags: Labels;
}

export interface Memory {
  /** By disk id, the last cluster and PVC that had it. */
  owners: ReadonlyMap<string, { cluster: string; claim: string | null } & RememberedOwner>;
  /** The PVs seen earlier whose data would stay behind if their PersistentVolume were deleted. */
  volumes: readonly RememberedVolume[];
  /** Clusters that were audited once and are not now, and that nothing shows to be gone. */
  droppedClusters?: readonly string[];
  /** The last use that earlier audits knew of, by the key that `storageKeyOf` gives. */
  sightings?: ReadonlyMap<string, Sighting>;
}

export interface RememberedOwner {
  /** The team or person. */
  owner?: string;
  /** Whether the owner was named on the PVC itself, and not on its namespace. */
  isClaims?: boolean;
}

export interface RememberedVolume extends RememberedOwner {
  cluster: string;
  name: string;
  uid: string;
  claim: string | null;
  sizeGiB: number | null;
  backing: Backing;
}
