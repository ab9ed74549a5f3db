import type { Signal } from "../../model/report.ts";
import { truncateSortedSets } from "../../util/lists.ts";
import { excerpt, sentence } from "../../util/text.ts";
import { DAY, formatDuration } from "../../util/time.ts";
import type { Chain } from "../join/chain.ts";
import type { StorageGraph } from "../join/storage-graph.ts";
import { APPLIED_COPY_KEYS } from "../knowledge/other-tools.ts";
import type { Suspicion } from "../rules/rule.ts";
import type { QuietPeriod } from "../verdict/quiet-period.ts";
import { findCreatorMarks } from "./creator-marks.ts";
import { type CreatorVerdict, liveObjectsNamedBy, markDisposable } from "./creators.ts";
import type { MarksOfData } from "./keep-marks.ts";
import { findVanishedKeeper } from "./keepers.ts";
import type { LastUse } from "./last-use.ts";
import { clausesOf, type Referrer } from "./referrers.ts";

// A signal is a fact that suggests that unused storage is either waste or still wanted. One small function finds each
// kind of signal.

/** Everything that the audit knows about one piece of unused storage. */
export interface Evidence {
  chain: Chain;
  graph: StorageGraph;
  suspicion: Suspicion;
  marks: MarksOfData;
  referrers: readonly Referrer[];
  creator: CreatorVerdict;
  lastUse?: LastUse;
  quiet?: QuietPeriod;
  /** The label or annotation with which a person marked the storage as disposable. */
  disposable?: string;
}

export interface WeighedSignal extends Signal {
  /**
   * Set if this evidence that the storage is wanted is enough by itself to change the verdict from `leak` to `idle`.
   */
  hold?: { clause: string; remedy: string };
  /**
   * Set if this evidence that the storage is waste is strong enough to mark an idle or kept finding as `likely-waste`.
   */
  isDecisive?: boolean;
}

type SignalRule = (evidence: Evidence) => WeighedSignal | readonly WeighedSignal[] | undefined;

const MOST_OF_ONE_KIND = 10;
const LONG_UNUSED_MS = 90 * DAY;

const wanted = (code: string, clause: string): WeighedSignal => ({ code, toward: "wanted", text: sentence(clause) });

const waste = (code: string, clause: string, isDecisive = false): WeighedSignal => ({
  code,
  toward: "waste",
  text: sentence(clause),
  isDecisive,
});

/**
 * Builds a signal (a piece of evidence) that the storage is still wanted. The signal keeps the storage from being
 * reported as a leak until a person marks the storage as disposable.
 */
function holding(code: string, clause: string, advice: string, { chain, disposable }: Evidence): WeighedSignal {
  const object = chain.claim ?? chain.volume;
  const remedy = `${advice}${object ? ` If the data may be deleted, run ${markDisposable(object)}.` : ""}`;
  return { ...wanted(code, clause), hold: disposable ? undefined : { clause, remedy } };
}

const keepMarks: SignalRule = ({ marks }) =>
  truncateSortedSets(marks.clauses, MOST_OF_ONE_KIND).map((clause) => wanted("keep-mark", clause));

const referred: SignalRule = ({ referrers }) =>
  clausesOf(referrers, MOST_OF_ONE_KIND).map((clause) => wanted("referrer", clause));

const mayComeBack: SignalRule = ({ suspicion }) =>
  suspicion.verdict === "leak" ? undefined : wanted("may-be-needed", suspicion.summary);

const creatorMayWantIt: SignalRule = ({ creator }) => creator.idle && wanted("creator", creator.idle.summary);

const recent: SignalRule = ({ quiet }) => quiet && wanted("quiet-period", quiet.clause);

const retainWasSet: SignalRule = (evidence) => {
  const { clusterIndex, claim, volume } = evidence.chain;
  if (claim || !volume?.provisioner || volume.policy !== "Retain" || volume.unfinishedDelete) return undefined;
  const classSaysDelete = clusterIndex?.classes.get(volume.className ?? "")?.policy === "Delete";
  if (volume.phase === "Available" || !(classSaysDelete || volume.retainSetBy)) return undefined;
  const clause = volume.retainSetBy
    ? `"${volume.retainSetBy}" changed this PV's reclaim policy to Retain (keep the data) after the PV was made`
    : `someone set this PV's reclaim policy to Retain (keep the data), although its StorageClass "${volume.className}" says Delete`;
  // A cloud reports whether a disk is attached anywhere. For other storage, nothing shows that another site is not
  // using the data, so a Retain that was set later stops the PV from being called a leak.
  return volume.backing.type === "disk"
    ? wanted("retain-set", clause)
    : holding(
        "retain-set",
        clause,
        "Find out why the PV was set to Retain: failover and migration tools do that while another site uses the data.",
        evidence,
      );
};

const shareOfUnknownUse: SignalRule = (evidence) => {
  const { chain, lastUse } = evidence;
  // A ReadWriteMany share is used without being attached, so only a source that watches the PVC continuously could have
  // noticed a use.
  if (!chain.claim?.isShare || lastUse?.isWatched) return undefined;
  const clause =
    "it is a shared volume (ReadWriteMany), which can be in use without Kubernetes showing it, and its last use is not known";
  return holding(
    "share",
    clause,
    "Ask the PVC's owner whether it is used, or give the audit a Prometheus server (audit.prometheus in the config), whose metrics show the last use.",
    evidence,
  );
};

/** Matches a Kubernetes object in JSON or YAML. */
const isSavedObject = (text: string): boolean =>
  (/\bapiVersion\W*:/.test(text) && /\bkind\W*:/.test(text)) || /^\s*\{.*"spec"\s*:\s*\{/s.test(text);

const savedCopy: SignalRule = (evidence) => {
  const [key] = Object.entries(evidence.chain.claim?.annotations ?? {})
    .filter(([key, text]) => isSavedObject(text) && !APPLIED_COPY_KEYS.test(key))
    .map(([key]) => key)
    .sort();
  if (!key) return undefined;
  const clause = `its annotation ${excerpt(key)} holds a saved copy of an object`;
  return holding(
    "saved-copy",
    clause,
    "Some operators save an app's manifest in a PVC's annotation when they suspend the app, to bring it back later on the same data.",
    evidence,
  );
};

const nothingRefers: SignalRule = ({ suspicion, referrers, marks }) =>
  suspicion.verdict === "leak" && referrers.length === 0 && marks.clauses.every(({ size }) => size === 0)
    ? waste("no-referrer", "the audit found nothing that refers to the storage")
    : undefined;

const markedDisposable: SignalRule = ({ disposable }) =>
  disposable ? waste("disposable", `a person marked it ${disposable}`) : undefined;

/**
 * Signals that the PVC's creator has abandoned the PVC. The signal is not decisive if an annotation on the PVC holds a
 * saved manifest, because some operators suspend an app by saving its object there and then deleting the object.
 */
const creatorHasNoUse: SignalRule = (evidence) => {
  const { abandonment } = evidence.creator;
  return abandonment ? waste("creator-done", abandonment, !savedCopy(evidence)) : undefined;
};

const leftGit: SignalRule = ({ chain: { claim }, graph, referrers }) => {
  if (!referrers.some(({ hasLeftGit }) => hasLeftGit)) return undefined;
  // An operator copies its own object's labels, including GitOps tracking labels, to the PVCs that it creates. The
  // GitOps tool never applied those PVCs, so their absence from its list of objects does not prove that they are waste.
  const hasOtherCreator = (claim ? findCreatorMarks(claim, graph.options.ownDomains) : []).some(
    ({ creator }) => !/(argoproj|fluxcd)\.io$/.test(creator),
  );
  const isAll = !hasOtherCreator && referrers.every(({ hasLeftGit, finished }) => hasLeftGit || finished);
  return waste("left-git", "its GitOps tool no longer lists it among the objects that it applies", isAll);
};

const onlyFinishedRuns: SignalRule = ({ chain: { claim, clusterIndex }, suspicion, referrers }) => {
  const mayBeNeeded =
    suspicion.verdict !== "leak" || (claim && clusterIndex && liveObjectsNamedBy(claim, clusterIndex).length > 0);
  if (referrers.length === 0 || !referrers.every(({ finished }) => finished) || mayBeNeeded) return undefined;
  return waste("run-finished", "the only things that refer to the storage are pods or runs that have finished", true);
};

const neverAttached: SignalRule = ({ chain: { disk } }) =>
  disk?.isBlank ? waste("never-attached", "its disk was made empty, and has never been attached", true) : undefined;

const longUnused: SignalRule = ({ lastUse, graph, marks, suspicion, referrers }) => {
  if (!lastUse || graph.options.asOf.getTime() - lastUse.at < LONG_UNUSED_MS) return undefined;
  // If the storage is not watched continuously, a workload that still refers to it may have used it after the last
  // recorded use.
  const isCertain = lastUse.isWatched || lastUse.source === "statefulset-status";
  if (!isCertain && !referrers.every(({ finished }) => finished)) return undefined;
  const isKept = suspicion.verdict === "kept" || marks.clauses.some(({ size }) => size > 0);
  return waste("long-unused", `it has been unused for over ${formatDuration(LONG_UNUSED_MS)}`, !isKept);
};

/**
 * Signals that the Helm release or operator's object that asked to keep a PVC is gone. The signal is never decisive,
 * because the purpose of such a keep mark is to let the PVC outlive the release or object.
 */
const keeperIsGone: SignalRule = ({ chain: { clusterIndex, claim }, referrers }) => {
  const keeper = claim && clusterIndex && referrers.length === 0 && findVanishedKeeper(claim, clusterIndex);
  return keeper ? waste("keeper-gone", keeper) : undefined;
};

const SIGNAL_RULES: readonly SignalRule[] = [
  keepMarks,
  referred,
  mayComeBack,
  creatorMayWantIt,
  savedCopy,
  retainWasSet,
  shareOfUnknownUse,
  recent,
  nothingRefers,
  markedDisposable,
  creatorHasNoUse,
  leftGit,
  onlyFinishedRuns,
  neverAttached,
  longUnused,
  keeperIsGone,
];

export const findSignals = (evidence: Evidence): WeighedSignal[] =>
  SIGNAL_RULES.flatMap((rule) => rule(evidence) ?? []);
