import { type Chain, diskIdOf, isBeingDeleted, regionOf, subjectOf } from "./chain.ts";
import type { Estate } from "./estate.ts";
import type { ClusterList } from "./inventory.ts";
import { keepersOf } from "./keepers.ts";
import { KEEP } from "./knowledge/marks.ts";
import { PRUNING } from "./knowledge/origins.ts";
import { referrersOf } from "./referrers.ts";
import { WASTE_RULES } from "./rules/index.ts";
import type { Diagnosis, Suspicion } from "./rules/rule.ts";
import { isLive } from "./site.ts";
import { compare, listed, path, sentence, some } from "./words.ts";

/** Whatever the rule, these can hold a mark or a referrer. */
const ALWAYS_NEEDED: readonly ClusterList[] = ["volumes", "namespaces", "attachments"];
/** These seldom refer to a volume with no claim, so a dump may leave them out; a read of them may not fail. */
const NEEDED_UNLESS_OMITTED: readonly ClusterList[] = ["pods", "workloads", "snapshotContents"];
const MOST_REFERRERS_SHOWN = 50;
const WITHHELD = "Delete is withheld for now";

export const whyNotOffered = ({ evidence, summary }: Pick<Diagnosis, "evidence" | "summary">): string =>
  evidence.find((fact) => fact.startsWith(WITHHELD)) ?? summary;

/** The chain's waste finding, if it has one. Data under several volumes gets one between them. */
export function wasteIn(chain: Chain, estate: Estate): Diagnosis | undefined {
  const suspicion = suspect(chain, estate);
  if (!suspicion) return undefined;
  const name = ({ site, volume }: Chain): string => `${site?.name} ${volume?.name}`;
  const spokenFor = estate
    .sharers(chain)
    .some((other) => compare(name(other), name(chain)) < 0 && suspect(other, estate) !== undefined);
  return spokenFor ? undefined : weigh(suspicion, chain, estate);
}

function suspect(chain: Chain, estate: Estate): Suspicion | undefined {
  if (chain.pods.some(isLive) || isBeingDeleted(chain) || estate.coverage.isDiskMissing(chain)) return undefined;
  for (const rule of WASTE_RULES) {
    const suspicion = rule(chain, estate);
    if (suspicion) return suspicion;
  }
  return undefined;
}

/** Kept beats idle, idle beats unknown, and only what is left is a leak. */
function weigh(suspicion: Suspicion, chain: Chain, estate: Estate): Diagnosis {
  const marks = some(keepersOf(chain, estate), MOST_REFERRERS_SHOWN);
  const referrers = some(referrersOf(chain, estate), MOST_REFERRERS_SHOWN);
  const subject = subjectOf(chain);
  const milder = (change: Partial<Diagnosis>, facts: readonly string[]): Diagnosis => ({
    ...suspicion,
    rule: chain.claim && referrers.length > 0 ? "idle-claim" : suspicion.rule,
    evidence: [...suspicion.evidence, ...facts.map(sentence)],
    actions: [...suspicion.actions.filter((action) => action !== "delete"), "keep"],
    ...change,
  });

  if (marks.length > 0)
    return milder(
      {
        verdict: "kept",
        cause: "Kept on purpose",
        summary: `${subject} is unused, and kept on purpose: ${marks[0]}.`,
        remedy:
          "Nothing to do. If it is no longer wanted, remove the mark, or delete it through the software that set it.",
        prevention: "",
      },
      [...marks, ...referrers],
    );
  if (referrers.length > 0 && suspicion.verdict !== "kept")
    return milder(
      {
        verdict: "idle",
        cause: "Still referred to",
        summary: `${subject} is unused now, but ${referrers[0]}.`,
        remedy: `Leave it while it is referred to. If that has ended for good, remove the referrer; if it is to stay, mark it ${KEEP}.`,
        prevention: chain.claim?.owners.map(({ kind }) => PRUNING.get(kind)).find(Boolean) ?? "",
      },
      referrers,
    );
  if (suspicion.verdict !== "leak") return milder({}, referrers);

  const doubts = some([...suspicion.doubts, ...doubtsOfAnyLeak(chain, estate)], Number.POSITIVE_INFINITY);
  estate.coverage.note(doubts);
  if (doubts.length > 0)
    return milder(
      {
        verdict: "unknown",
        cause: "Not read",
        summary: `${subject} looks unused, but something that could refer to it was not read.`,
        remedy: "Do not delete it. Close the coverage gap, and audit again.",
        prevention: "",
      },
      some(doubts, 10).map((doubt) => `Coverage gap: ${doubt}`),
    );
  return confirmed(suspicion, chain, estate);
}

function doubtsOfAnyLeak(chain: Chain, { coverage }: Estate): string[] {
  const { site, disk } = chain;
  return [
    ...(site ? coverage.inCluster(site, ALWAYS_NEEDED) : coverage.inAnyCluster(ALWAYS_NEEDED)),
    ...coverage.failures(site, NEEDED_UNLESS_OMITTED),
    // The nodes would have given the region, and so shown whether the disk exists at all.
    ...(diskIdOf(chain) && !regionOf(chain) ? coverage.failures(site, ["nodes"]) : []),
    ...(diskIdOf(chain) ? coverage.inCloud(regionOf(chain), disk ? ["snapshots"] : ["snapshots", "disks"]) : []),
  ];
}

/** A chain with a volume is judged by the clusters that were read, and says which were not. */
function confirmed(suspicion: Suspicion, chain: Chain, estate: Estate): Diagnosis {
  const { coverage } = estate;
  const caveats =
    chain.volume && diskIdOf(chain)
      ? [...coverage.unseenUsers(regionOf(chain)), ...coverage.inAnyCluster(["volumes", "pods", "workloads"])]
      : [];
  const obstacles = suspicion.actions.includes("delete") ? obstaclesToDelete(estate) : [];
  return {
    ...suspicion,
    evidence: [
      ...suspicion.evidence,
      ...some(caveats, 10).map((gap) => `Judged by the clusters and lists that were read; ${gap}.`),
      ...(obstacles.length > 0 ? [`${WITHHELD}: ${listed(obstacles)}.`] : []),
    ],
    actions: [...suspicion.actions.filter((action) => action !== "delete" || obstacles.length === 0), "keep"],
  };
}

/** An unread volume may name the same data, and a restore makes claims long before the workloads that use them. */
const obstaclesToDelete = ({ sites, coverage }: Estate): string[] => [
  ...sites.flatMap(({ cluster }) =>
    cluster.restores.map((restore) => `Velero Restore ${path(restore)} is running in cluster ${cluster.name}`),
  ),
  ...coverage.inAnyCluster(["volumes", "restores"]),
  ...coverage.failures(undefined, ["pods", "workloads"]),
];
