import type {
  Attachment,
  Autoscaler,
  Claim,
  Cluster,
  CustomObject,
  Named,
  Namespace,
  Node,
  Pod,
  Replicas,
  StorageClass,
  Volume,
  Workload,
} from "../../model/inventory.ts";
import { path } from "../../model/names.ts";
import { ByName, Multimap } from "../../util/multimap.ts";
import { TraitIndex } from "./traits.ts";

/** A StatefulSet that a PVC may belong to, because the PVC's name matches `<template>-<set>-<ordinal>`. */
export interface Membership {
  workload: Workload;
  set: Replicas;
  template: Replicas["templates"][number];
  ordinal: number;
}

/**
 * A pod or workload that needs a PVC. If neither the `pod` field nor the `workload` field is set, the entry stands for
 * a StatefulSet that needs the PVC for one of its current replicas.
 */
export interface ClaimUser {
  /** The kind and name of the pod or workload that wants the PVC, such as `Deployment shop/web`. */
  name: string;
  pod?: Pod;
  /** A workload whose pod template names the PVC. */
  workload?: Workload;
}

export const isLive = (pod: Pod): boolean => pod.phase !== "Succeeded" && pod.phase !== "Failed";

export const isWanted = ({ set, ordinal }: Membership): boolean =>
  ordinal >= set.start && ordinal < set.start + set.count;

function byName<Item extends { name: string }>(items: readonly Item[]): Map<string, Item> {
  const map = new Map<string, Item>();
  for (const item of items) map.set(item.name, item);
  return map;
}

/** One cluster's inventory, with the look-ups that rules need. */
export class ClusterIndex {
  readonly name: string;
  readonly inventory: Cluster;

  readonly classes: Map<string, StorageClass>;
  readonly nodes: Map<string, Node>;
  readonly namespaces: Map<string, Namespace>;
  readonly podsByClaim = new ByName<Pod>();
  readonly clonesByClaim = new ByName<Claim>();
  readonly customObjects = new ByName<CustomObject>();
  /**
   * The PVCs that name a PV in `spec.volumeName` but are not bound to it, indexed by that PV's name. `StorageGraph`
   * fills this index while it links PVCs to PVs.
   */
  readonly unjoinedClaims = new Multimap<Claim>();
  readonly attachmentsByVolume: Multimap<Attachment>;
  /** The region of the cluster's nodes, if they all agree on one. */
  readonly region?: string;
  /** The project or subscription of the cluster's nodes, if they all agree on one. */
  readonly location?: string;
  /**
   * Whether any StatefulSet's volumeClaimTemplates were applied with a reclaim policy of Retain. PVCs have no such
   * field, so Kubernetes dropped the setting.
   */
  readonly hasIgnoredRetain: boolean;
  /** Whether any StatefulSet deletes PVCs when it is scaled down. */
  readonly deletesWhenScaled: boolean;
  readonly #claims = new ByName<Claim>();
  readonly #workloadsByClaim = new ByName<Workload>();
  readonly #setsByPrefix = new ByName<Omit<Membership, "ordinal">>();
  #volumes?: Map<string, Volume>;
  #namespaceKeys?: Set<string>;
  #traits?: TraitIndex;
  readonly #autoscalersByTarget: Multimap<Autoscaler>;

  constructor(cluster: Cluster) {
    this.name = cluster.name;
    this.inventory = cluster;

    this.classes = byName(cluster.classes);
    this.nodes = byName(cluster.nodes);
    this.namespaces = byName(cluster.namespaces);

    this.attachmentsByVolume = Multimap.of(cluster.attachments, ({ volumeName }) => volumeName);
    this.hasIgnoredRetain = cluster.workloads.some(({ set }) => set?.templates.some((it) => it.ignoredRetain));
    this.deletesWhenScaled = cluster.workloads.some(({ set }) => set?.deletesWhenScaled);
    for (const claim of cluster.claims) {
      this.#claims.add(claim.namespace, claim.name, claim);

      if (claim.source) this.clonesByClaim.add(claim.source.namespace, claim.source.name, claim);
    }
    this.#autoscalersByTarget = Multimap.of(
      cluster.autoscalers,
      ({ namespace, target }) => `${namespace}/${target.kind}/${target.name}`,
    );
    for (const pod of cluster.pods) for (const name of pod.claims) this.podsByClaim.add(pod.namespace, name, pod);
    for (const workload of cluster.workloads) this.#index(workload);
    for (const object of cluster.customObjects ?? []) this.customObjects.add(object.namespace, object.name, object);
    const regions = new Set(cluster.nodes.flatMap((node) => node.region ?? []));
    if (regions.size === 1) [this.region] = regions;
    const locations = new Set(cluster.nodes.flatMap((node) => node.location ?? []));
    if (locations.size === 1) [this.location] = locations;
  }

  #index(workload: Workload): void {
    const { namespace, name, set } = workload;
    for (const claim of workload.claims) this.#workloadsByClaim.add(namespace, claim, workload);
    if (!set) return;
    for (const template of set.templates)
      this.#setsByPrefix.add(namespace, `${template.name}-${name}`, { workload, set, template });
  }

  get volumes(): ReadonlyMap<string, Volume> {
    this.#volumes ??= byName(this.inventory.volumes);
    return this.#volumes;
  }

  /** Every label key and annotation key that appears on at least one of the cluster's namespaces. */
  get namespaceKeys(): ReadonlySet<string> {
    this.#namespaceKeys ??= new Set(
      this.inventory.namespaces.flatMap(({ labels, annotations }) => Object.keys({ ...labels, ...annotations })),
    );
    return this.#namespaceKeys;
  }

  /**
   * The index of workloads and custom objects is built on first use, because it is needed only to judge unused PVCs.
   */
  get traits(): TraitIndex {
    this.#traits ??= new TraitIndex(this.inventory);
    return this.#traits;
  }

  claim(named: Named | undefined): Claim | undefined {
    return this.#claims.get(named)[0];
  }

  workloadsNaming(claim: Named): Workload[] {
    return [...this.#workloadsByClaim.get(claim), ...this.#workloadsByClaim.get({ namespace: "", name: claim.name })];
  }

  /**
   * Returns the StatefulSets that a PVC could belong to, judging by its name, `<template>-<set>-<ordinal>`. Template
   * and StatefulSet names may contain dashes, so several StatefulSets can match.
   */
  memberships(claim: Named): Membership[] {
    const [, prefix, ordinal] = claim.name.match(/^(.+)-(0|[1-9]\d*)$/) ?? [];
    if (!prefix) return [];
    return this.#setsByPrefix
      .get({ namespace: claim.namespace, name: prefix })
      .map(({ workload, set, template }) => ({ workload, set, template, ordinal: Number(ordinal) }));
  }

  /** The pods and workloads that want a PVC of this name, even if no such PVC exists. */
  usersOf(claim: Named): ClaimUser[] {
    const nameOf = (workload: Workload): string => `${workload.kind} ${path(workload)}`;
    return [
      ...this.podsByClaim.get(claim).map((pod) => ({ name: `Pod ${path(pod)}`, pod })),
      ...this.workloadsNaming(claim).map((workload) => ({ name: nameOf(workload), workload })),
      ...this.memberships(claim)
        .filter(isWanted)
        .map(({ workload }) => ({ name: nameOf(workload) })),
    ];
  }

  /**
   * Returns the names of the pods and workloads that still need a PVC which pv-auditor deleted. Finished pods and jobs
   * do not count. Nor do stopped workloads that existed before the deletion, because whoever approved the deletion
   * chose to ignore them.
   */
  whoAsksFor(claim: Named, deletedAt: number): string[] {
    const asks = ({ pod, workload }: ClaimUser): boolean =>
      pod ? isLive(pod) : !workload?.finished && !(workload?.stopped && workload.stopped.madeAt < deletedAt);
    return this.usersOf(claim)
      .filter(asks)
      .map(({ name }) => name);
  }

  /**
   * Returns the autoscalers of a StatefulSet. An autoscaler may target the StatefulSet itself, or the operator's custom
   * object that owns the StatefulSet.
   */
  autoscalersOf({ workload, set }: Membership): Autoscaler[] {
    return [workload, ...(set.owner ? [set.owner] : [])].flatMap(({ kind, name }) =>
      this.#autoscalersByTarget.get(`${workload.namespace}/${kind}/${name}`),
    );
  }

  /** The PVC named in the PV's `claimRef`. It may be a newer PVC than the one that the PV was bound to. */
  namesake(volume: Volume): Claim | undefined {
    return this.claim(volume.claimRef);
  }

  /**
   * Returns the PVCs that may be waiting to bind to this PV:
   * - any PVC that asks for this PV in `spec.volumeName` but is not bound to it
   * - the PVC in this PV's `claimRef`, if that PVC is Pending and has no `spec.volumeName`
   */
  claimsFor(volume: Volume): Claim[] {
    const namesake = this.namesake(volume);
    const waitsByName = namesake?.phase === "Pending" && !namesake.volumeName;
    return [...this.unjoinedClaims.get(volume.name), ...(waitsByName ? [namesake] : [])];
  }

  /** If a PV's PVC was deleted and then created again, returns the new PV that the new PVC is bound to. */
  successor(volume: Volume): Volume | undefined {
    const name = this.namesake(volume)?.volumeName;
    return name && name !== volume.name ? this.volumes.get(name) : undefined;
  }
}
