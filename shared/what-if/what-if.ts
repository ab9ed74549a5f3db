import { monthlyCost, toCents } from "../audit/cost.ts";
import { belongsToOperator } from "../audit/evidence/creators.ts";
import { keepMarksOn } from "../audit/evidence/keep-marks.ts";
import { type Chain, claimPathOf, diskIdOf } from "../audit/join/chain.ts";
import { type ClusterIndex, isLive } from "../audit/join/cluster-index.ts";
import { StorageGraph } from "../audit/join/storage-graph.ts";
import { KNOWN_OPERATORS } from "../audit/knowledge/operators.ts";
import { isUnrelatedKind } from "../audit/knowledge/other-tools.ts";
import { describeGaps } from "../model/gaps.ts";
import type { ClusterList, Graph, Inventory, Member, Pod } from "../model/inventory.ts";
import { path, shortName } from "../model/names.ts";
import type { AuditOptions } from "../model/options.ts";
import { CLOUDS } from "../providers/registry.ts";
import { InputError } from "../util/errors.ts";
import { formatList } from "../util/lists.ts";
import { compare, excerpt, plural, sentence } from "../util/text.ts";
import { type ClaimFate, fateOfClaim } from "./claims.ts";
import { FATES, type Forecast, type Outcome, type Prediction, type Target } from "./forecast.ts";
import { adviceToGiveManifest, UnmarkedClaims } from "./release.ts";
import { gapsFromHooks } from "./release-manifest.ts";
import { nameOf, operatorFinalizers, Removal } from "./removal.ts";
import { findLostServers } from "./servers.ts";
import { shareFates } from "./sharing.ts";
import { Snapshots } from "./snapshots.ts";
import { describeTarget, select } from "./target.ts";
import { despiteMissingDisk, fateAtTeardown, fateOfVolume, isAtStake, type VolumeChain } from "./volumes.ts";

/**
 * The lists of Kubernetes objects that a forecast depends on. If a dump lacks one of those lists, the forecast reports
 * that it is incomplete.
 */
const NEEDED: readonly ClusterList[] = ["volumes", "claims", "pods", "workloads"];

/**
 * Predicts what a removal does to the storage of the inventory's first cluster. The other clusters are used only to
 * find who shares that storage. This function does no I/O.
 */
export function whatIf(inventory: Inventory, target: Target, options: AuditOptions): Forecast {
  const graph = new StorageGraph(inventory, options, CLOUDS);
  const [own] = graph.clusterIndexes;
  if (!own?.inventory.graph)
    throw new InputError(own?.inventory.unread[0]?.reason ?? "what-if needs a cluster. Add --cluster-file.");
  const objects = own.inventory.graph;
  const selection = select(target, own.inventory, objects);
  const named = [...selection.keys()];
  const removal = target.type === "cluster" ? undefined : new Removal(target, selection, objects, own);
  const isEstimate = target.type === "release" && !target.manifest;
  const unmarked = isEstimate && removal ? new UnmarkedClaims(target, own, removal) : undefined;
  const notes: string[] = [];
  const missingDisks: string[] = [];

  const lostServer = removal && findLostServers(objects, removal);
  const predictions = new Map<Chain, Prediction>();
  for (const chain of graph.chains) {
    if (chain.clusterIndex !== own) continue;
    const prediction = removal
      ? predict(chain, { own, removal, unmarked }, graph, notes)
      : chain.volume && fateAtTeardown(chain as VolumeChain, graph);
    const worst =
      prediction?.fate === "destroyed" ? prediction : ((chain.volume && lostServer?.(chain.volume)) ?? prediction);
    if (!worst) continue;
    const isDiskMissing = chain.volume && graph.coverage.isDiskMissing(chain);
    if (isDiskMissing) missingDisks.push(shortName(diskIdOf(chain) ?? ""));
    const isMounted = chain.claim !== undefined && own.podsByClaim.get(chain.claim).some(isRunning);
    predictions.set(chain, isDiskMissing ? despiteMissingDisk(worst, chain as VolumeChain, isMounted) : worst);
  }
  shareFates(predictions, graph, { own, removal }, notes);

  const snapshots = new Snapshots(graph, own, inventory, removal);
  const outcomes = [...predictions].map(([chain, prediction]) => toOutcome(chain, prediction, snapshots, graph));
  const gaps = [
    ...describeGaps(
      graph.coverage.gaps.filter(
        ({ code }) => code === "cluster-unread" || code === "cloud-unread" || code === "foreign-disk-list",
      ),
    ),
    ...own.inventory.unread
      .filter(({ why, list }) => why === "omitted" && (removal ? NEEDED : ["volumes", "nodes"]).includes(list))
      .map(({ reason }) => reason),
    ...(removal ? [...removal.gaps, ...unseenIn(objects, named, target, removal)] : []),
    ...(unmarked?.gaps(untouchedClaimsAtStake(graph, own, predictions)) ?? []),
    ...(missingDisks.length > 0
      ? [`the list of disks lacks ${formatList(missingDisks)}; it may be outdated, filtered or from another account`]
      : []),
  ];
  return {
    schemaVersion: 1,
    asOf: options.asOf.toISOString(),
    cluster: own.name,
    removal: describeTarget(target, own.name, named),
    coverage: { complete: gaps.length === 0, gaps: [...new Set(gaps)] },
    totals: totalsOf(outcomes, [...predictions.keys()]),
    outcomes: outcomes.toSorted(
      (a, b) => byWeight(a, b) || compare(a.claim ?? "", b.claim ?? "") || compare(a.volume ?? "", b.volume ?? ""),
    ),
    snapshots: snapshots.outcomes.sort((a, b) => byWeight(a, b) || compare(a.name, b.name)),
    notes: [
      ...notes.sort(),
      ...(target.type === "scale" ? notesOnScaling(named, target.replicas, own) : []),
      ...(isEstimate
        ? [
            "This forecast is an estimate from the Helm annotations on objects in the cluster. It cannot see " +
              "Jobs that the chart runs during an uninstall, which may delete storage. " +
              `${adviceToGiveManifest(target)}`,
          ]
        : []),
    ],
  };
}

const isRunning = (pod: Pod): boolean => isLive(pod) && pod.phase === "Running";

/**
 * The `namespace/name` of each PVC whose deletion would destroy data, and that is not already predicted to be
 * `destroyed` or `unknown`.
 */
function untouchedClaimsAtStake(
  graph: StorageGraph,
  own: ClusterIndex,
  predictions: Map<Chain, Prediction>,
): Set<string> {
  const isSettled = (chain: Chain): boolean => (predictions.get(chain)?.fate ?? "left") !== "left";
  return new Set(
    graph.chains
      .filter((chain) => chain.clusterIndex === own && chain.volume && isAtStake(chain.volume) && !isSettled(chain))
      .flatMap(({ claim }) => (claim ? path(claim) : [])),
  );
}

function predict(
  chain: Chain,
  { own, removal, unmarked }: { own: ClusterIndex; removal: Removal; unmarked?: UnmarkedClaims },
  graph: StorageGraph,
  notes: string[],
): Prediction | undefined {
  const { volume } = chain;
  const claim = chain.claim ? fateOfClaim(chain.claim, own, removal, unmarked) : fateOfUnreadClaim(chain, removal);
  if (claim?.state === "still-used") notes.push(`PVC ${claimPathOf(chain)} stays in use, by ${formatList(claim.by)}.`);
  if (!volume) {
    if (!claim || claim.state === "still-used" || chain.claim?.phase !== "Bound") return undefined;
    const why =
      `${sentence(claim.why)} The PV was not read, so its reclaim policy, ` +
      "which decides whether the data is deleted with the PVC, is not known.";
    return {
      fate: claim.state === "unused" ? "left" : "unknown",
      why,
      advice: "Add pv to the kubectl dump, or get permission to list PVs, and run what-if again.",
    };
  }
  const member = removal.find("PersistentVolume", { namespace: "", name: volume.name });
  const going = removal.going(member);
  if (!claim && !going && !removal.isNamed(member)) return undefined;
  const prediction = fateOfVolume({ ...chain, volume }, { claim, going, source: member?.source }, graph);
  if (going && volume.phase === "Bound" && !prediction)
    notes.push(
      `PV ${volume.name} is not removed (its status stays Terminating) for as long as PVC ` +
        `${claimPathOf(chain)} exists. After that, its storage is left behind unused.`,
    );
  if (!prediction && volume.phase !== "Bound" && removal.isNamed(member))
    return {
      fate: "left",
      why:
        "Helm does not delete the PV, because the PV has the annotation helm.sh/resource-policy: keep. " +
        "No PVC uses the PV.",
      advice: "Run pv-auditor audit to see how to remove the PV.",
    };
  return prediction;
}

/** Predicts what happens to a Bound PV's PVC when PVCs were not read, using the PVC's name from the PV's claimRef. */
function fateOfUnreadClaim({ volume }: Chain, removal: Removal): ClaimFate | undefined {
  const claim = volume?.phase === "Bound" ? volume.claimRef : undefined;
  if (!claim || !removal.reaches(claim.namespace)) return undefined;
  const going = removal.namespaceGoing(claim.namespace);
  return going?.sure
    ? { state: "deleted", why: going.why, heldBy: [] }
    : { state: "unknown", why: `PVC ${path(claim)} was not read` };
}

/**
 * Describes what a forecast could not check: the ways in which the removal may delete storage that cannot be seen in
 * the objects that were read.
 */
function unseenIn(
  { members, unlisted, listed: read }: Graph,
  named: readonly Member[],
  target: Target,
  removal: Removal,
): string[] {
  const operated = members.filter(
    (it) =>
      it.isCustom &&
      !isUnrelatedKind(it) &&
      !KNOWN_OPERATORS.some((operator) => operator.onDelete && belongsToOperator(it, operator)) &&
      operatorFinalizers(it).length > 0 &&
      removal.going(it),
  );
  const isDumpWithout =
    members.some(({ isCustom }) => isCustom) && !read.some(({ kind }) => kind === "CustomResourceDefinition");
  const definitions =
    unlisted["CustomResourceDefinition.apiextensions.k8s.io"] ?? (isDumpWithout && "add crd to the kubectl dump");
  const mayOwnNamespace =
    (target.type === "release" && !target.manifest) ||
    ((target.type === "release" || target.type === "object") &&
      named.some(({ namespace, kind }) => namespace === "" && kind !== "Node" && kind !== "PersistentVolume"));
  return [
    ...(mayOwnNamespace && !read.some(({ kind }) => kind === "Namespace")
      ? [
          "no Namespace objects were read, and the removal may delete a namespace with all its PVCs: " +
            "add ns to the kubectl get command that made the dump",
        ]
      : []),
    ...(operated.length > 0
      ? [
          `deleting ${formatList(operated.map((it) => excerpt(nameOf(it))))} runs an operator's clean-up step ` +
            "(a finalizer), which may delete storage that is not listed here",
        ]
      : []),
    ...named
      .filter(
        (it) => it.isUnread && (target.type === "object" || (it.isCustom && !isUnrelatedKind(it) && removal.going(it))),
      )
      .map(
        (it) =>
          `${excerpt(nameOf(it))} was not read, so it is not known whether its deletion runs a ` +
          "clean-up step (a finalizer) that deletes storage",
      ),
    ...(target.type === "release" && target.manifest ? gapsFromHooks(target.manifest) : []),
    ...(target.type === "release" && !target.manifest && definitions
      ? [`the release may hold CustomResourceDefinitions, whose objects would be deleted too: ${definitions}`]
      : []),
  ];
}

function notesOnScaling([set]: readonly Member[], replicas: number, { inventory }: ClusterIndex): string[] {
  const count = inventory.workloads.find((it) => set && it.set && path(it) === path(set))?.set?.count;
  if (count !== undefined && replicas >= count)
    return [`The StatefulSet has ${plural(count, "replica")} now, so this change removes no replica and no PVC.`];
  const scalers = inventory.autoscalers.filter(
    ({ namespace, target }) => namespace === set?.namespace && target.kind === set.kind && target.name === set.name,
  );
  return [...scalers, ...(set?.owners ?? [])].map(
    ({ kind, name }) => `${kind} ${name} may scale the StatefulSet up again.`,
  );
}

function toOutcome(
  chain: Chain,
  { fate, why, advice }: Prediction,
  snapshots: Snapshots,
  graph: StorageGraph,
): Outcome {
  const { clusterIndex, claim, volume, disk } = chain;
  const diskId = diskIdOf(chain);
  const despite =
    fate === "destroyed" && keepMarksOn(chain).length > 0
      ? " The storage is marked to be kept, but Kubernetes ignores that mark, so it does not protect the data."
      : "";
  return {
    fate,
    cluster: clusterIndex?.name ?? "",
    claim: claimPathOf(chain) ?? null,
    volume: volume?.name ?? claim?.volumeName ?? null,
    disk: diskId && !CLOUDS.isVague(diskId) ? diskId : null,
    sizeGiB: (disk ?? volume ?? claim)?.sizeGiB ?? null,
    monthlyCost: monthlyCost(chain, graph.options),
    snapshots: snapshots.of(chain),
    why: why + despite,
    advice,
  };
}

type Weighed = Pick<Outcome, "fate" | "sizeGiB" | "monthlyCost">;

/**
 * Sorts a forecast's rows by fate. Within a fate, storage that is left behind is sorted by cost, and other storage by
 * size, with the largest first.
 */
const byWeight = (a: Weighed, b: Weighed): number =>
  FATES.indexOf(a.fate) - FATES.indexOf(b.fate) ||
  (a.fate === "left" ? (b.monthlyCost ?? 0) - (a.monthlyCost ?? 0) : 0) ||
  (b.sizeGiB ?? 0) - (a.sizeGiB ?? 0);

/** Sums the outcomes. `chains` must be in the same order as `outcomes`. */
function totalsOf(outcomes: readonly Outcome[], chains: readonly Chain[]): Forecast["totals"] {
  const storageOf = (at: number): unknown => {
    const backing = chains[at]?.volume?.backing;
    return !backing || backing.type === "other" ? at : (outcomes[at]?.disk ?? JSON.stringify(backing));
  };
  const totals = FATES.map((fate) => {
    const own = outcomes.flatMap((outcome, at) => (outcome.fate === fate ? [[storageOf(at), outcome] as const] : []));
    const stores = [...new Map(own).values()];
    const sum = (field: "sizeGiB" | "monthlyCost"): number =>
      toCents(stores.reduce((total, it) => total + (it[field] ?? 0), 0));
    return [fate, { count: own.length, sizeGiB: sum("sizeGiB"), monthlyCost: sum("monthlyCost") }];
  });
  return Object.fromEntries(totals);
}
