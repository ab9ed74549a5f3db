import type { Examination } from "../shared/audit/audit.ts";
import { ownerOn } from "../shared/audit/evidence/owners.ts";
import { namespaceOf } from "../shared/audit/join/chain.ts";
import { type Condition, isSameValue } from "../shared/history/filter.ts";
import { describeGaps, type Gap, isUnreadList } from "../shared/model/gaps.ts";
import type { Cluster, Inventory } from "../shared/model/inventory.ts";
import type { AuditOptions } from "../shared/model/options.ts";
import type { Verdict } from "../shared/model/report.ts";
import { NONE } from "../shared/report/breakdown.ts";
import type { Gone, View } from "../shared/report/view.ts";
import { InputError } from "../shared/util/errors.ts";
import { formatList } from "../shared/util/lists.ts";
import { didYouMean } from "../shared/util/suggest.ts";

// Validates the `--where` and `--fail-on` flags. A filter that can never match gives no findings, and so does an audit
// that could read nothing. The checks in this file keep either case from looking like a clean audit.

export type Gate = Verdict | "new";

export interface Audited {
  inventory: Inventory;
  examination: Examination;
  options: Pick<AuditOptions, "ignore" | "ownerKeys">;
  /**
   * The findings in the earlier report given with --baseline. They may name a namespace or an owner that no longer
   * exists.
   */
  earlier: readonly Gone[];
}

const RULES_ABOUT_DISKS: readonly string[] = ["orphaned-disk", "missing-disk"];

const valuesOf = (where: readonly Condition[], wanted: Condition[0]): string[] =>
  where.flatMap(([key, value]) => (key === wanted && value !== NONE ? [value] : []));

export function checkClusterFilter(where: readonly Condition[], { clusters }: Inventory): void {
  const names = clusters.map(({ name }) => name);
  for (const name of valuesOf(where, "cluster"))
    if (!names.includes(name))
      throw new InputError(`no cluster named ${name} was read. Those read are: ${formatList(names) || "none"}.`);
}

/**
 * Throws if a --where filter names a rule, namespace or owner that no finding of this audit could have, for example
 * because of a typo or because the config ignores it.
 */
export function checkFilter(where: readonly Condition[], audited: Audited): void {
  const { ignore } = audited.options;
  for (const rule of valuesOf(where, "rule"))
    if (ignore?.rules?.some((ignored) => ignored === rule))
      throw new InputError(
        `the config's audit.ignore.rules leaves out ${rule}, so a filter on it cannot match any finding.`,
      );

  const { cloud } = audited.inventory;
  const rules = valuesOf(where, "rule");
  if (rules.length > 0 && rules.every((rule) => RULES_ABOUT_DISKS.includes(rule)) && (!cloud || cloud.withoutDisks))
    throw new InputError(`no list of disks was read, so the filter rule=${rules[0]} cannot match any finding.`);

  for (const name of valuesOf(where, "namespace")) {
    if (ignore?.namespaces?.includes(name))
      throw new InputError(
        `the config's audit.ignore.namespaces leaves out ${name}, so a filter on it cannot match any finding.`,
      );
    const known = knownNamespaces(audited);
    if (!known.has(name))
      throw new InputError(`no namespace "${name}" was read, and no PV or disk names it.${didYouMean(name, known)}`);
  }

  if (clustersWithoutNamespaces(where, audited.inventory).length > 0) return;
  for (const name of valuesOf(where, "owner")) {
    const known = knownOwners(audited);
    if (!known.some((owner) => isSameValue("owner", owner, name)))
      throw new InputError(`no namespace, PVC, PV or disk has the owner "${name}".${didYouMean(name, known)}`);
  }
}

/**
 * The namespaces that a --where filter may name. A deleted namespace is included as long as a PV, a disk or the
 * --baseline report still refers to it.
 */
function knownNamespaces({ inventory, examination, earlier }: Audited): Set<string> {
  const inClusters = inventory.clusters.flatMap(({ namespaces, pods, workloads }) => [
    ...namespaces.map(({ name }) => name),
    ...[...pods, ...workloads].map(({ namespace }) => namespace),
  ]);
  const namedByStorage = examination.chains.flatMap((chain) => namespaceOf(chain) ?? []);
  return new Set([...inClusters, ...namedByStorage, ...earlier.flatMap(({ namespace }) => namespace ?? [])]);
}

function knownOwners({ inventory: { clusters, cloud }, examination, options, earlier }: Audited): string[] {
  const objects = [
    ...clusters.flatMap(({ namespaces, claims, volumes }) => [...namespaces, ...claims, ...volumes]),
    ...(cloud?.disks ?? []),
    ...(cloud?.snapshots ?? []),
  ];
  const owners = [
    ...objects.map((object) => ownerOn(object, options.ownerKeys)),
    ...[...examination.report.findings, ...earlier].map(({ owner }) => owner),
  ];
  return [...new Set(owners.flatMap((owner) => owner ?? []))];
}

/**
 * Returns the clusters whose Namespace objects were not read, if --where filters by owner. The filter is unreliable in
 * those clusters, because most owners are set on the namespace.
 */
export function clustersWithoutNamespaces(where: readonly Condition[], { clusters }: Inventory): string[] {
  if (!where.some(([key]) => key === "owner")) return [];
  return clusters
    .filter(({ namespaces, volumes, claims }) => namespaces.length === 0 && volumes.length + claims.length > 0)
    .map(({ name }) => name)
    .filter((name) => isChosenCluster(where, name));
}

function isChosenCluster(where: readonly Condition[], cluster: string): boolean {
  const chosen = valuesOf(where, "cluster");
  return chosen.length === 0 || chosen.includes(cluster);
}

/**
 * Whether any finding matches this `--fail-on` value. A new finding whose verdict is `idle` or `kept` needs no fix, so
 * it does not match `--fail-on new`.
 */
export function isMet(gate: Gate, { totals, findings, changes }: View): boolean {
  if (gate !== "new") return totals[gate].count > 0;
  const fresh = new Set(changes?.new);
  return findings.some(({ id, verdict }) => fresh.has(id) && verdict !== "idle" && verdict !== "kept");
}

export const isStorageUnread = ({ volumes, unread }: Cluster): boolean =>
  volumes.length === 0 && unread.some(({ list }) => list === "volumes");

/** Throws if `--where` hides every verdict that `--fail-on` looks for. */
export function checkGates(gates: readonly Gate[], where: readonly Condition[]): void {
  const verdicts = valuesOf(where, "verdict");
  if (gates.length > 0 && verdicts.length > 0 && !gates.some((gate) => gate === "new" || verdicts.includes(gate)))
    throw new InputError(
      `--where shows only the verdict ${formatList(verdicts)}, so --fail-on ${gates} could never fail.`,
    );
}

/**
 * Returns the reasons why `--fail-on` must fail although no finding matched. `--fail-on unknown` fails if any list of
 * Kubernetes objects or cloud resources was not read. The other values fail only if no cluster was read, or if a
 * cluster's PVs could not be read at all.
 */
export function whyGatesAreBlind(
  gates: readonly Gate[],
  where: readonly Condition[],
  { coverage }: View,
  { clusters }: Inventory,
): string[] {
  const hidesAllStorage = (gap: Gap): boolean =>
    gap.code === "no-cluster" ||
    (gap.code === "cluster-unread" &&
      gap.list === "volumes" &&
      clusters.some((cluster) => cluster.name === gap.cluster && isStorageUnread(cluster)));
  const blinds = (gap: Gap): boolean =>
    hidesAllStorage(gap) || (gates.includes("unknown") && (isUnreadList(gap) || gap.code === "foreign-disk-list"));
  const gaps = coverage.codes.filter((gap) => !("cluster" in gap) || isChosenCluster(where, gap.cluster));
  return gates.length > 0 ? describeGaps(gaps.filter(blinds)) : [];
}
