import { allows, type Condition } from "../shared/history/filter.ts";
import { describeGaps, type Gap, isUnreadList } from "../shared/model/gaps.ts";
import type { Cluster, Inventory } from "../shared/model/inventory.ts";
import type { Verdict } from "../shared/model/report.ts";
import { VERDICTS } from "../shared/model/report.ts";
import type { View } from "../shared/report/view.ts";
import { InputError } from "../shared/util/errors.ts";
import { formatList } from "../shared/util/lists.ts";

// Checks for `--fail-on`. An audit that read nothing has no findings, and these checks keep that from looking like a
// clean result.

export type Gate = Verdict | "new";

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
  // Only idle and kept findings have an `outlook` (such as `likely-waste`), so a filter that requires an outlook hides
  // every other verdict.
  const verdicts = VERDICTS.filter(
    (verdict) =>
      allows(where, "verdict", verdict) && (verdict === "idle" || verdict === "kept" || allows(where, "outlook", null)),
  );
  if (gates.length > 0 && !gates.some((gate) => gate === "new" || verdicts.includes(gate)))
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
  const gaps = coverage.codes.filter((gap) => !("cluster" in gap) || allows(where, "cluster", gap.cluster));
  return gates.length > 0 ? describeGaps(gaps.filter(blinds)) : [];
}
