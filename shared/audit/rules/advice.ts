import type { Volume } from "../../model/inventory.ts";
import { command } from "../../util/shell.ts";

export const setPolicy = (volume: string, policy: string): string =>
  command`kubectl patch pv ${volume} -p ${JSON.stringify({ spec: { persistentVolumeReclaimPolicy: policy } })}`;

/** A sentence to follow any advice to set Retain, with a space before it. Empty if nothing would undo that. */
export const ifRetainIsUndone = ({ policyComesFrom, policy }: Volume): string =>
  policyComesFrom
    ? ` The next ${policyComesFrom} would set the reclaim policy to ${policy} again, so write Retain in the PV's manifest too (spec.persistentVolumeReclaimPolicy).`
    : "";
