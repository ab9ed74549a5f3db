import { abandonedClaim, claimLeftOut, scaledDownClaim } from "./claims.ts";
import { deletedButWanted } from "./deleted.ts";
import { orphanedVolume } from "./driver-volumes.ts";
import { replaceableNode } from "./local-volumes.ts";
import { orphanedDisk } from "./orphans.ts";
import {
  deletedOnScaleDown,
  misplacedPolicy,
  policyMismatch,
  recyclePolicy,
  sharedDisk,
  terminatingInUse,
} from "./risks.ts";
import type { Rule, WasteRule } from "./rule.ts";
import { oldSnapshot, oldVeleroSnapshot, orphanedContent, orphanedSnapshot, unusedSnapshot } from "./snapshots.ts";
import {
  backingDataLeft,
  blockedRebind,
  missingDisk,
  staleAttachment,
  staleOwner,
  strandedVolume,
  stuckTerminating,
} from "./stuck.ts";
import { failedReclaim, releasedVolume, unclaimedVolume } from "./volumes.ts";

/** The first rule that matches gives the chain's one waste finding. They are not run on a chain with a live pod. */
export const WASTE_RULES: readonly WasteRule[] = [
  scaledDownClaim,
  abandonedClaim,
  claimLeftOut,
  releasedVolume,
  failedReclaim,
  unclaimedVolume,
  orphanedDisk,
  orphanedVolume,
  oldVeleroSnapshot,
  orphanedSnapshot,
  orphanedContent,
  unusedSnapshot,
  oldSnapshot,
];

/** Every rule here that matches gives a finding of its own. */
export const HAZARD_RULES: readonly Rule[] = [
  recyclePolicy,
  policyMismatch,
  misplacedPolicy,
  deletedOnScaleDown,
  terminatingInUse,
  sharedDisk,
  replaceableNode,
  deletedButWanted,
  staleOwner,
  blockedRebind,
  missingDisk,
  strandedVolume,
  staleAttachment,
  stuckTerminating,
  backingDataLeft,
];
