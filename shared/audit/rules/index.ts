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

/**
 * The rules that look for wasted storage. Each piece of storage (a PVC with its PV and disk) gets at most one waste
 * finding, from the first rule that matches. These rules are not run on storage that a live pod uses.
 */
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

/**
 * The rules that look for storage that is at risk or broken. If several rules match the same storage, each gives a
 * separate finding.
 */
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
