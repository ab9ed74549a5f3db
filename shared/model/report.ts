import type { Gap } from "./gaps.ts";
import type { Withheld } from "./withheld.ts";

/** In the order that reports show them: data at risk first. */
export const VERDICTS = ["at-risk", "broken", "leak", "unknown", "idle", "kept"] as const;
export type Verdict = (typeof VERDICTS)[number];

export const isWaste = (verdict: Verdict): boolean => verdict !== "at-risk" && verdict !== "broken";

export const needsAPerson = (verdict: Verdict): boolean => verdict === "leak" || !isWaste(verdict);

export const RULES = [
  "released-volume",
  "failed-reclaim",
  "unclaimed-volume",
  "abandoned-claim",
  "scaled-down-claim",
  "idle-claim",
  "orphaned-disk",
  "orphaned-snapshot",
  "recycle-policy",
  "policy-mismatch",
  "misplaced-policy",
  "terminating-in-use",
  "shared-disk",
  "stale-owner",
  "blocked-rebind",
  "missing-disk",
  "stranded-volume",
  "stale-attachment",
  "stuck-terminating",
  "backing-data-left",
  "deleted-on-scale-down",
  "unused-snapshot",
  "orphaned-volume",
  "old-snapshot",
  "replaceable-node",
  "deleted-but-wanted",
] as const;
export type RuleName = (typeof RULES)[number];

/** The name of a cloud in shared/providers/registry.ts. */
export type ProviderName = string;

export const OFFERS = ["delete", "rebind", "protect", "keep", "unkeep"] as const;
export type Offer = (typeof OFFERS)[number];

/** In the order that reports show them. */
export const OUTLOOKS = ["likely-waste", "unclear", "likely-wanted"] as const;
export type Outlook = (typeof OUTLOOKS)[number];

/** One fact that speaks for or against unused storage being waste. */
export interface Signal {
  code: string;
  toward: "waste" | "wanted";
  text: string;
}

export interface Finding {
  /** An id that stays the same in every audit, for the same rule and objects. */
  id: string;
  rule: RuleName;
  verdict: Verdict;
  /** The cloud of its disk or snapshot. */
  provider: ProviderName | null;
  cluster: string | null;
  /** `namespace/name`. For a Released PV, the PVC that it had. */
  claim: string | null;
  volume: string | null;
  disk: string | null;
  snapshot: string | null;
  /** The PVC's namespace or, for a disk with no PV, the one in its tags. */
  namespace: string | null;
  /** The team or person that a label, annotation or tag names. */
  owner: string | null;
  /**
   * The Helm release or operator's object that the storage was for, or else its PVC's name with the numbers replaced by
   * `*`.
   */
  app: string | null;
  region: string | null;
  /** The reclaim policy of its PV. */
  reclaimPolicy: string | null;
  sizeGiB: number | null;
  /** US dollars, to the cent. Null if any rate is unknown. */
  monthlyCost: number | null;
  /** The latest time at which any source saw the storage in use. Null if that is not known. */
  unusedSince: string | null;
  /** The source of `unusedSince`, such as `unused-condition` or `prometheus`. */
  unusedSinceSource: string | null;
  /** True if the source saw no use at all, so that `unusedSince` is only when it began to watch. */
  unusedAtLeast: boolean;
  /** For storage that is idle only because of the quiet period: the day on which it would become a leak. */
  leakOn: string | null;
  /** For a PV in quarantine: the last day on which it can surely be restored. */
  quarantinedUntil: string | null;
  /** For an `idle` or `kept` finding: which way its signals point. An outlook never offers a delete. */
  outlook: Outlook | null;
  /** The facts for and against the storage being waste. Empty for an `at-risk` or `broken` finding. */
  signals: Signal[];
  /** A few words, shared by the findings that have the same cause. */
  cause: string;
  summary: string;
  evidence: string[];
  remedy: string;
  prevention: string;
  actions: Offer[];
  /** Why `delete` is not among the actions, where the verdict alone does not explain it. */
  withheld: Withheld[];
}

export interface Total {
  count: number;
  /** The sum of the known costs. */
  monthlyCost: number;
}

export interface Report {
  schemaVersion: 1;
  asOf: string;
  /** `gaps` are sentences, and `codes` the same gaps as data. */
  coverage: { complete: boolean; gaps: string[]; codes: Gap[] };
  pricing: {
    source: "bundled" | "live";
    /** The clouds whose list prices these are. Empty if no cloud was read. */
    providers?: ProviderName[];
    /** The day that the rates are from or, with several clouds, the earliest. */
    asOf: string;
    discountPercent: number;
    /** How many waste findings have no price. */
    unpriced: number;
  };
  totals: Record<Verdict, Total>;
  /** The `idle` and `kept` findings whose outlook is `likely-waste`. */
  likelyWaste: Total;
  /** The storage that has no finding, because Kubernetes did not make it. `disks` counts only detached ones. */
  notJudged: Record<"disks" | "snapshots" | "safetySnapshots", Total>;
  /** The safety snapshots that are older than their retention period, and not marked to be kept. */
  overdueSnapshots: { snapshot: string; claim: string | null; takenOn: string; monthlyCost: number | null }[];
  /** What the audit could not see, and could do without. Unlike a coverage gap, this makes no verdict `unknown`. */
  unseen: string[];
  /** How many more findings there would be with a minimum age of 0. */
  hiddenByMinAge: number;
  findings: Finding[];
}
