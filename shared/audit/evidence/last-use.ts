import type { Sighting } from "../../model/inventory.ts";
import { formatDay } from "../../util/time.ts";
import { type Chain, storageKeyOf } from "../join/chain.ts";
import type { StorageGraph } from "../join/storage-graph.ts";
import type { Referrer } from "./referrers.ts";

// Works out when unused storage was last used, from sources such as PVC conditions, disk detach times and metrics. If a
// source has no data, the last use is unknown. Missing data never counts as proof that the storage was unused.

export interface LastUse extends Sighting {
  /**
   * A sentence that gives the evidence for the storage's last use, such as "The disk was last detached on 2027-01-06."
   */
  text: string;
  /**
   * Whether the storage was watched throughout the quiet period (the wait before unused storage is called a leak), so
   * that any later use would have been noticed.
   */
  isWatched?: boolean;
}

interface Unused {
  chain: Chain;
  graph: StorageGraph;
  referrers: readonly Referrer[];
}

type Source = (unused: Unused) => LastUse | undefined;

const seenAt = (source: string, at: number | undefined, say: (day: string) => string): LastUse | undefined =>
  at === undefined ? undefined : { source, at, text: say(formatDay(at)) };

const unusedCondition: Source = ({ chain: { claim } }) =>
  seenAt(
    "unused-condition",
    claim?.usage?.unused ? claim.usage.since : undefined,
    (day) => `Kubernetes has reported the PVC unused since ${day}.`,
  );

const phaseChange: Source = ({ chain: { volume } }) => {
  if (!volume || volume.phase === "Bound") return undefined;
  return volume.unfinishedDelete
    ? seenAt(
        "earlier-audit",
        volume.unfinishedDelete.lastUsedAt,
        (day) => `Before pv-auditor began to delete the storage, it had been unused since ${day}.`,
      )
    : seenAt(
        "phase-change",
        volume.phaseSince,
        (day) => `The storage has been unused since at least ${day}, when its PV's status last changed.`,
      );
};

const detachTime: Source = ({ chain: { disk } }) =>
  seenAt(
    "detach-time",
    disk?.status === "detached" ? disk.detachedAt : undefined,
    (day) => `The disk was last detached on ${day}.`,
  );

const storageSystem: Source = ({ chain: { driverVolume } }) =>
  seenAt(
    "longhorn",
    driverVolume?.lastPodAt,
    (day) => `${driverVolume?.system} records that its last pod ended on ${day}.`,
  );

const MONITOR_NAMES: Record<string, string> = { cloudwatch: "CloudWatch", prometheus: "Prometheus" };

function fromMonitoring(key: string | undefined, { monitoring }: StorageGraph): LastUse | undefined {
  const sighting = monitoring?.sightings.get(key ?? "");
  if (!sighting) return undefined;
  const monitor = MONITOR_NAMES[sighting.source] ?? sighting.source;
  const text = sighting.sawNoUse
    ? `${monitor} has watched the storage since ${formatDay(sighting.at)}, and has seen no use.`
    : `${monitor} last saw the storage in use on ${formatDay(sighting.notBefore ?? sighting.at)}.`;
  return { ...sighting, text };
}

const diskMetrics: Source = ({ chain, graph }) => fromMonitoring(chain.disk?.id, graph);

const claimMetrics: Source = ({ chain, graph }) => fromMonitoring(chain.claim?.uid, graph);

const finishedRun: Source = ({ referrers }) => {
  const at = referrers.reduce(
    (latest, { finished, lastRunAt = 0 }) => Math.max(latest, lastRunAt, finished?.at ?? 0),
    0,
  );
  return seenAt(
    "finished-run",
    at || undefined,
    (day) => `The last pod or run that names the PVC was active on ${day}.`,
  );
};

const earlierAudit: Source = ({ chain, graph }) => {
  const sighting = graph.memory?.sightings?.get(storageKeyOf(chain) ?? "");
  return (
    sighting && {
      ...sighting,
      text: `Earlier audits show that the storage was in use until ${formatDay(sighting.at)}.`,
    }
  );
};

/** Any change updates a StatefulSet's status time, so that time is only an upper bound on when the replica stopped. */
const statefulSetStatus: Source = ({ chain: { clusterIndex, claim } }) => {
  const members = (claim && clusterIndex?.memberships(claim)) ?? [];
  const at = Math.max(0, ...members.map(({ set }) => set.statusChangedAt ?? 0));
  return seenAt(
    "statefulset-status",
    at || undefined,
    (day) => `The StatefulSet last changed on ${day}, so this PVC's replica may have run until then.`,
  );
};

/** The sources of last-use times that watch storage continuously, and so would have noticed any use. */
const WATCHING_SOURCES = [unusedCondition, phaseChange, detachTime, storageSystem, diskMetrics, claimMetrics];
/** The sources of last-use times that each record a single use of the storage, and could have missed a later use. */
const GLIMPSING_SOURCES = [finishedRun, earlierAudit];

export function findLastUse(unused: Unused): LastUse | undefined {
  const ask = (sources: readonly Source[]): LastUse[] => sources.flatMap((source) => source(unused) ?? []);
  const watched = ask(WATCHING_SOURCES);
  const isWatched = watched.some((sighting) => !sighting.isGlimpse && coversQuietPeriod(sighting, unused.graph));
  const all = [...watched, ...ask(GLIMPSING_SOURCES), ...(isWatched ? [] : ask([statefulSetStatus]))];
  const uses = all.filter(({ sawNoUse }) => !sawNoUse);
  // If one source dates the last use only to a day or an hour, and another has an exact time within it, use that time.
  const earliest = Math.max(...uses.map(({ at, notBefore = at }) => notBefore));
  const [last = all[0]] = uses.filter(({ at }) => at >= earliest).sort((a, b) => a.at - b.at);
  return last && { ...last, isWatched, at: Math.min(last.at, unused.graph.options.asOf.getTime()) };
}

/**
 * Whether a last-use record covers the whole quiet period. It does not if a monitoring system saw no use but began to
 * watch during that period, because the storage may have been used just before.
 */
const coversQuietPeriod = ({ at, sawNoUse }: Sighting, { options, quietPeriodMs }: StorageGraph): boolean =>
  !sawNoUse || options.asOf.getTime() - at >= quietPeriodMs;
