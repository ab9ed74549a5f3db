import type { Cluster } from "../model/inventory.ts";
import { resourceName } from "../model/names.ts";
import { DEFAULT_RETENTION_MS } from "../model/options.ts";
import { isWaste, type Report } from "../model/report.ts";
import { VOLUME_KINDS, type VolumeKind } from "../model/volume-kinds.ts";
import { compare } from "../util/text.ts";
import { DAY, formatDay } from "../util/time.ts";
import type { Examined } from "./audit.ts";
import { monthlyCost } from "./cost.ts";
import { marksOn } from "./evidence/keep-marks.ts";
import type { Chain } from "./join/chain.ts";
import type { StorageGraph } from "./join/storage-graph.ts";
import { safetyNoteOf } from "./join/ways-back.ts";
import { isMadeByKubernetes } from "./rules/orphans.ts";
import { totalOf } from "./totals.ts";

// Lists the storage that an audit did not judge and the evidence that it lacked, so that the report can state both.

/**
 * Totals the storage that the audit does not judge. That storage is pv-auditor's own safety snapshots, plus any
 * detached disk or snapshot that Kubernetes did not create. The `judged` parameter holds the storage that has a
 * finding.
 */
export function totalUnjudged(graph: StorageGraph, judged: ReadonlySet<Chain>): Report["notJudged"] {
  const items: Record<keyof Report["notJudged"], { monthlyCost: number | null }[]> = {
    disks: [],
    snapshots: [],
    safetySnapshots: [],
  };
  for (const chain of graph.chains) {
    const kind = safetyNoteOf(chain)
      ? "safetySnapshots"
      : !(chain.clusterIndex || judged.has(chain)) && kindOfUnjudged(chain, graph);
    if (kind) items[kind].push({ monthlyCost: monthlyCost(chain, graph.options) });
  }
  return {
    disks: totalOf(items.disks),
    snapshots: totalOf(items.snapshots),
    safetySnapshots: totalOf(items.safetySnapshots),
  };
}

function kindOfUnjudged({ disk, snapshot }: Chain, { memory }: StorageGraph): keyof Report["notJudged"] | undefined {
  if (disk) return disk.status === "detached" && !isMadeByKubernetes(disk, memory) ? "disks" : undefined;
  const origin = snapshot?.cloud.snapshotOrigin(snapshot);
  return origin && origin.takenAs === undefined ? "snapshots" : undefined;
}

export function findOverdueSnapshots(graph: StorageGraph): Report["overdueSnapshots"] {
  const { asOf, keepMarks, snapshotRetentionMs = DEFAULT_RETENTION_MS } = graph.options;
  return graph.chains
    .flatMap((chain) => {
      const { snapshot } = chain;
      const note = safetyNoteOf(chain);
      if (!snapshot || !note || asOf.getTime() - snapshot.createdAt <= snapshotRetentionMs + DAY) return [];
      if (marksOn({ namespaces: [], snapshot }, keepMarks).length > 0) return [];
      const takenOn = formatDay(snapshot.createdAt);
      return {
        snapshot: snapshot.id,
        claim: note.claim ?? null,
        takenOn,
        monthlyCost: monthlyCost(chain, graph.options),
      };
    })
    .sort((a, b) => compare(a.takenOn, b.takenOn) || compare(a.snapshot, b.snapshot));
}

/**
 * Returns a sentence for each source of evidence that the audit lacked and could have used, such as a monitoring server
 * that failed or a kind of object that a dump left out.
 */
export function describeUnseen(graph: StorageGraph, examined: readonly Examined[]): string[] {
  const withUnusedClaims = new Set(
    examined.flatMap(({ chain, finding }) => (chain.claim && isWaste(finding.verdict) ? chain.clusterIndex : [])),
  );
  return [
    ...(graph.monitoring?.failures ?? []),
    ...graph.clusterIndexes.flatMap((clusterIndex) =>
      [
        ...(withUnusedClaims.has(clusterIndex) ? findUndumpedFields(clusterIndex.inventory) : []),
        ...findUnlistedSystems(clusterIndex.inventory),
      ].map((clause) => `Cluster ${clusterIndex.name}: ${clause}.`),
    ),
  ];
}

function* findUndumpedFields({ claims, isDump, definedKinds }: Cluster): Generator<string> {
  if (!isDump) return;
  if (!claims.some(({ creators }) => creators))
    yield "the dump has no managed fields, which show what made each PVC and when a StatefulSet changed; add --show-managed-fields to the kubectl get command";
  if (!definedKinds)
    yield "the dump has no CustomResourceDefinitions, which show the operators that are installed; add crd to the kubectl get command";
}

function findUnlistedSystems({ isDump, classes, definedKinds = [], driverVolumes = [] }: Cluster): string[] {
  const isInstalled = ({ driver, group }: VolumeKind): boolean =>
    classes.some(({ provisioner }) => provisioner === driver) || definedKinds.some((kind) => kind.group === group);
  const isDumped = (kind: VolumeKind): boolean => driverVolumes.some(({ resource }) => resource === resourceName(kind));
  return VOLUME_KINDS.filter((kind) => isDump && isInstalled(kind) && !isDumped(kind)).map(
    (kind) =>
      `the dump has none of ${kind.system}'s own volumes, so any that have lost their PV were not looked at; add ${resourceName(kind)} to the kubectl get command`,
  );
}
