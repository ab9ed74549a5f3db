import type { Volume } from "../../model/inventory.ts";
import { command } from "../../util/shell.ts";

export const setPolicy = (volume: string, policy: string): string =>
  command`kubectl patch pv ${volume} -p ${JSON.stringify({ spec: { persistentVolumeReclaimPolicy: policy } })}`;

/**
 * Returns a warning that the next apply or sync would undo setting a PV's reclaim policy to Retain, or an empty string
 * if nothing would. The warning starts with a space, so that it can be appended to other advice.
 */
export const ifRetainIsUndone = ({ policyComesFrom, policy }: Volume): string =>
  policyComesFrom
    ? ` The next ${policyComesFrom} would set the reclaim policy to ${policy} again, so write Retain in the PV's manifest too (spec.persistentVolumeReclaimPolicy).`
    : "";
