import { type Finding, isWaste } from "../audit/report.ts";

const RULES_OF_RETAINED_VOLUMES: readonly string[] = ["released-volume", "unclaimed-volume"];

/**
 * Whether a waste finding's data may still be there once its PV has gone. Only a cloud's list can show that data is
 * gone, and deleting a PV with Retain removes none. Earlier releases saved no policy, so there the rule must tell.
 */
export const mayOutliveItsVolume = ({
  verdict,
  rule,
  volume,
  disk,
  reclaimPolicy,
}: Pick<Finding, "verdict" | "rule" | "volume" | "disk"> & { reclaimPolicy?: string | null }): boolean =>
  isWaste(verdict) &&
  volume !== null &&
  disk === null &&
  (rule === "failed-reclaim" ||
    (reclaimPolicy ? reclaimPolicy === "Retain" : RULES_OF_RETAINED_VOLUMES.includes(rule)));
