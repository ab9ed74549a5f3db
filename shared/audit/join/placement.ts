import type { CloudRules } from "../../model/cloud-rules.ts";
import type { Node, NodeRequirement, Volume } from "../../model/inventory.ts";
import { Multimap } from "../../util/multimap.ts";

/**
 * Returns every node label that can hold a node's zone. The label differs between CSI drivers and Kubernetes versions.
 */
export const zoneKeysOf = (dialects: readonly CloudRules[]): string[] => [
  "topology.kubernetes.io/zone",
  ...dialects.flatMap(({ zoneKeys }) => zoneKeys),
  "failure-domain.beta.kubernetes.io/zone",
];

/**
 * Whether a label key is a CSI driver's own zone label. A node has such a label only if that driver runs on the node.
 */
export const isDriverZoneKey = (key: string): boolean => /^topology\.(?!kubernetes\.io\/).+\/zone$/.test(key);

export function fits(node: Node, volume: Volume, zoneKeys: readonly string[]): boolean {
  return (
    volume.affinity.length === 0 ||
    volume.affinity.some((term) => term.every((need) => meets(labelOf(node, need.key, zoneKeys), need)))
  );
}

/** Indexes a cluster's nodes by label, so that checking a PV's node affinity does not have to try every node. */
export class NodeIndex {
  readonly #nodes: readonly Node[];
  readonly #zoneKeys: readonly string[];
  readonly #byLabel = new Map<string, Multimap<Node>>();
  #labelKeys?: Set<string>;

  constructor(nodes: readonly Node[], zoneKeys: readonly string[]) {
    this.#nodes = nodes;
    this.#zoneKeys = zoneKeys;
  }

  hasLabel(key: string): boolean {
    this.#labelKeys ??= new Set(this.#nodes.flatMap(({ labels }) => Object.keys(labels)));
    return this.#labelKeys.has(key);
  }

  /** Whether any node satisfies the PV's node affinity. Call this only for a PV that has a node affinity. */
  canReach(volume: Volume): boolean {
    return volume.affinity.some((term) =>
      this.#candidates(term).some((group) => group.some((node) => fits(node, volume, this.#zoneKeys))),
    );
  }

  /** Returns the nodes that satisfy the PV's node affinity. Call this only for a PV that has a node affinity. */
  findReaching(volume: Volume): Node[] {
    const candidates = new Set(volume.affinity.flatMap((term) => this.#candidates(term).flat()));
    return [...candidates].filter((node) => fits(node, volume, this.#zoneKeys));
  }

  /**
   * Narrows down the nodes that could satisfy a node affinity term. Picks the term's `In` requirement that matches the
   * fewest nodes, and returns those nodes, grouped by label value.
   */
  #candidates(term: readonly NodeRequirement[]): (readonly Node[])[] {
    const count = (groups: (readonly Node[])[]): number => groups.reduce((sum, { length }) => sum + length, 0);
    return term
      .filter(({ operator }) => operator === "In")
      .map(({ key, values = [] }) => values.map((value) => this.#labelled(key).get(value)))
      .reduce((fewest, groups) => (count(groups) < count(fewest) ? groups : fewest), [this.#nodes]);
  }

  #labelled(key: string): Multimap<Node> {
    const byValue = this.#byLabel.get(key) ?? Multimap.of(this.#nodes, (node) => labelOf(node, key, this.#zoneKeys));
    this.#byLabel.set(key, byValue);
    return byValue;
  }
}

function meets(value: string | undefined, { operator, values = [] }: NodeRequirement): boolean {
  switch (operator) {
    case "In":
      return value !== undefined && values.includes(value);
    case "NotIn":
      return value === undefined || !values.includes(value);
    case "Exists":
      return value !== undefined;
    case "DoesNotExist":
      return value === undefined;
    case "Gt":
      return Number(value) > Number(values[0]);
    case "Lt":
      return Number(value) < Number(values[0]);
    default:
      return true;
  }
}

function labelOf(node: Node, key: string, zoneKeys: readonly string[]): string | undefined {
  if (key === "metadata.name") return node.name;
  const runsAnotherDriver = isDriverZoneKey(key) && Object.keys(node.labels).some(isDriverZoneKey);
  if (!zoneKeys.includes(key) || runsAnotherDriver) return node.labels[key];
  return node.labels[key] ?? zoneKeys.map((alias) => node.labels[alias]).find(Boolean);
}
