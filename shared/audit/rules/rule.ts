import type { Gap } from "../../model/gaps.ts";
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
  /** Why a delete, which hands the PV to its provisioner, will not free the space. */
  freesNothing?: string;
  lastUse?: LastUse;
  /** For storage that is idle only because of the quiet period: when that ends. */
  leakAt?: number;
  outlook?: Outlook | null;
  signals?: Signal[];
  withheld?: Finding["withheld"];
  /** The live pods that mount a folder above the storage. */
  parentMounts?: string[];
};

export type Rule = (chain: Chain, graph: StorageGraph) => Diagnosis | undefined;

/** A waste rule's diagnosis, before marks, referrers and coverage gaps are weighed. */
export type Suspicion = Diagnosis & {
  /** The coverage gaps that would turn the verdict from `leak` into `unknown`. */
  doubts: Gap[];
  /** A warning that is put before the remedy whatever the verdict, since no mark or referrer makes it untrue. */
  warning?: string;
  /**
   * Storage that was made or used lately is normally not called a leak until the quiet period has passed. `always` skips
   * that wait. `unless-used` skips it for storage that is only new, and still waits after a use.
   */
  skipsQuietPeriod?: "always" | "unless-used";
};

export type WasteRule = (chain: Chain, graph: StorageGraph) => Suspicion | undefined;
