import { randomBytes } from "node:crypto";
import type { DrillNames } from "../providers/provider.ts";

/** The label on the drill's namespace, PVC and PV. Its value is the drill's id. */
export const DRILL_LABEL = "pv-auditor/drill";

export const newDrillId = (): string => `drill-${randomBytes(6).toString("hex")}`;

export const isDrillId = (text: string | undefined): text is string => /^drill-[0-9a-f]{12}$/.test(text ?? "");

export const drillNames = (id: string): DrillNames => ({
  id,
  namespace: `pv-auditor-${id}`,
  claim: "data",
  volume: `pv-auditor-${id}`,
});
