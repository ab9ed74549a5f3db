import type { Plan } from "../plan.ts";
import { KEEP_STEPS, PROTECT_STEPS } from "./protect.ts";
import { REBIND_STEPS } from "./rebind.ts";
import { RELEASE_STEPS } from "./release.ts";
import { REMOVE_STEPS } from "./remove.ts";
import { RESTORE_STEPS } from "./restore.ts";
import { SNAPSHOT_STEPS } from "./snapshot.ts";
import type { Step } from "./step.ts";

/** Stored actions name their step, so a name is never changed or dropped. */
const STEPS: Record<Plan["kind"], readonly Step[]> = {
  // The claim goes before the snapshot, so that no write can follow the snapshot.
  delete: [...RELEASE_STEPS, ...SNAPSHOT_STEPS, ...REMOVE_STEPS],
  restore: RESTORE_STEPS,
  rebind: REBIND_STEPS,
  protect: PROTECT_STEPS,
  keep: KEEP_STEPS,
};

export const stepsOf = (plan: Plan): Step[] => STEPS[plan.kind].filter((step) => step.describe(plan));

export const describePlan = (plan: Plan): string[] => stepsOf(plan).map((step) => String(step.describe(plan)));
