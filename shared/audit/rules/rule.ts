import type { Gap } from "../../model/gaps.ts";
import type { OverrideReview } from "../../model/override.ts";
import type { Finding, Outlook, Signal } from "../../model/report.ts";
import type { LastUse } from "../evidence/last-use.ts";
import type { Chain } from "../join/chain.ts";
import type { StorageGraph } from "../join/storage-graph.ts";
import type { Cause } from "../verdict/causes.ts";

/** A rule's result for one chain (a PVC, its PV and its disk), from which a finding is built. */
export type Diagnosis = Pick<
  Finding,
  "rule" | "verdict" | "summary" | "evidence" | "remedy" | "prevention" | "actions"
> & {
  cause: Cause;
  /**
   * Set if a delete will not free the PV's space, because the provisioner will not remove the data. The text says why.
   */
  freesNothing?: string;
  lastUse?: LastUse;
  /**
   * The time at which the storage will become a leak. Set only if the storage is idle because it was created or used
   * recently.
   */
  leakAt?: number;
  outlook?: Outlook | null;
  signals?: Signal[];
  /** Whether a person, and not software, marked the storage or its namespace to be kept. */
  isKeptByPerson?: boolean;
  overrideReview?: OverrideReview;
  withheld?: Finding["withheld"];
  /** The live pods that mount a folder above the storage. */
  parentMounts?: string[];
};

export type Rule = (chain: Chain, graph: StorageGraph) => Diagnosis | undefined;

/**
 * A waste rule's provisional result. Keep marks, objects that refer to the storage, and coverage gaps may still change
 * its verdict.
 */
export type Suspicion = Diagnosis & {
  /** The coverage gaps that would turn the verdict from `leak` into `unknown`. */
  doubts: Gap[];
  /**
   * A warning that is shown before the finding's advice. It is shown whatever the final verdict is, because a keep mark
   * or a reference to the storage does not remove the danger.
   */
  warning?: string;
  /**
   * Storage that was created or used recently is normally not called a leak until the quiet period has passed. `always`
   * skips that wait. `unless-used` skips the wait after creation, but not the wait after a use.
   */
  skipsQuietPeriod?: "always" | "unless-used";
};

export type WasteRule = (chain: Chain, graph: StorageGraph) => Suspicion | undefined;
