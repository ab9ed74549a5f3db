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

/** A StatefulSet whose naming scheme a PVC fits. */
export interface Membership {
  workload: Workload;
  set: Replicas;
  template: Replicas["templates"][number];
  ordinal: number;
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
  /** The PVCs that name a PV without being bound to it, by PV name. `StorageGraph` fills this as it builds chains. */
  readonly unjoinedClaims = new Multimap<Claim>();
  readonly attachmentsByVolume: Multimap<Attachment>;
  /** The region of the cluster's nodes, if they all agree on one. */
  readonly region?: string;
  /** The project or subscription of the cluster's nodes, if they all agree on one. */
  readonly location?: string;
  /** Whether any PVC template was applied with a Retain that Kubernetes dropped. */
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

  /** The label and annotation keys that any namespace carries. */
  get namespaceKeys(): ReadonlySet<string> {
    this.#namespaceKeys ??= new Set(
      this.inventory.namespaces.flatMap(({ labels, annotations }) => Object.keys({ ...labels, ...annotations })),
    );
    return this.#namespaceKeys;
  }

  /** Worked out on first use, because only unused PVCs need it. */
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
   * The StatefulSets that a PVC's name fits. Names may hold dashes, so several can fit `<template>-<set>-<ordinal>`.
   */
  memberships(claim: Named): Membership[] {
    const [, prefix, ordinal] = claim.name.match(/^(.+)-(0|[1-9]\d*)$/) ?? [];
    if (!prefix) return [];
    return this.#setsByPrefix
      .get({ namespace: claim.namespace, name: prefix })
      .map(({ workload, set, template }) => ({ workload, set, template, ordinal: Number(ordinal) }));
  }

  /** The pods and workloads that want a PVC of this name, even if no such PVC exists, as `Kind namespace/name`. */
  usersOf(claim: Named): string[] {
    const sets = this.memberships(claim)
      .filter(isWanted)
      .map(({ workload }) => workload);
    return [
      ...this.podsByClaim.get(claim).map((pod) => `Pod ${path(pod)}`),
      ...[...this.workloadsNaming(claim), ...sets].map((workload) => `${workload.kind} ${path(workload)}`),
    ];
  }

  /** As `usersOf`, less the pods and runs that have finished, and so no longer ask for the PVC. */
  activeUsersOf(claim: Named): string[] {
    const finished = [
      ...this.podsByClaim.get(claim).flatMap((pod) => (isLive(pod) ? [] : `Pod ${path(pod)}`)),
      ...this.workloadsNaming(claim).flatMap((run) => (run.finished ? `${run.kind} ${path(run)}` : [])),
    ];
    const over = new Set(finished);
    return this.usersOf(claim).filter((user) => !over.has(user));
  }

  /** An autoscaler may drive the set itself, or the operator's object that owns it. */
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
   * The PVCs that may be waiting for the PV: any that names it without being bound to it, and a Pending PVC
   * that has the name in its `claimRef` and names no PV.
   */
  claimsFor(volume: Volume): Claim[] {
    const namesake = this.namesake(volume);
    const waitsByName = namesake?.phase === "Pending" && !namesake.volumeName;
    return [...this.unjoinedClaims.get(volume.name), ...(waitsByName ? [namesake] : [])];
  }

  /** The new PV that this PV's PVC was given after the PVC was deleted and made again. */
  successor(volume: Volume): Volume | undefined {
    const name = this.namesake(volume)?.volumeName;
    return name && name !== volume.name ? this.volumes.get(name) : undefined;
  }
}
