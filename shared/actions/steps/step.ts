import type { ClusterObjects, LiveClaim, LiveVolume } from "../../kubernetes/client/cluster-objects.ts";
import type { Disks, LiveDisk } from "../../providers/provider.ts";
import type { Action, Saved } from "../action.ts";
import type { LiveScope } from "../live-scope.ts";
import type { Plan, Target } from "../plan.ts";
import { Stop } from "../stops.ts";

export interface Wait {
  /** What the step waits for, worded to complete the sentence "Waiting for …". */
  for: string;
  /** When the wait ends, if that is known. Such a wait does not count against the step's deadline. */
  until?: number;
}

export interface StepContext {
  action: Action;
  plan: Plan;
  /** The plan's target, with its cluster's current name. */
  target: Target;
  saved: Saved;
  liveScope: LiveScope;
  now(): number;
  /** The target's cluster. Throws unless a cluster with the same uid was found. */
  cluster(): ClusterObjects;
  disks(): Disks;
  /**
   * Saves the intended change on the action, and then performs it. The save fails if another runner got there first,
   * and leaves a record if the process crashes during the write.
   */
  write<Result>(change: string, perform: () => Promise<Result>): Promise<Result>;
  /** The action that a restore undoes. */
  undone(): Promise<Action | undefined>;
  takeAllowance(): Promise<Wait | undefined>;
  /** Locks more objects for this action. If another action holds one of them, returns that action's id. */
  lock(keys: readonly string[]): Promise<string | undefined>;
}

/** One step of an action. It reads the live scope, makes at most one write, and may be run again at any time. */
export interface Step {
  name: string;
  /** The step's line in the printed plan. Falsy if the step does not apply to this plan, which skips it. */
  describe(plan: Plan): string | false | undefined;
  /** Returns what to wait for, or undefined when the step is complete. */
  run(context: StepContext): Promise<Wait | undefined>;
  deadlineMs?: number;
  /** True if the step reads the whole scope. A batch's actions wait here for the next round, and share one read. */
  readsScope?: boolean;
  /**
   * True if the step only waits for a write that has already been made, so that no cancel, pause or expiry applies to
   * it.
   */
  watchesOnly?: boolean;
  /**
   * A label for counting the step's writes, such as "PVCs deleted". A step that has this label and wrote nothing is
   * shown as "not needed".
   */
  changes?: string;
  /**
   * Checks whether a write that got no response took effect. If it did, the step completes even after a cancel or a
   * pause, because the write cannot be taken back.
   */
  hasHappened?(context: StepContext): Promise<boolean>;
  /**
   * True if the step begins a delete or destroys something. Before such a step, the runner checks that no later audit
   * or snooze has made the approval void.
   */
  needsStandingApproval?: boolean;
  /** Called if the action stops at this step, to leave the data safe, such as by setting the PV back to Retain. */
  onStop?(context: StepContext): Promise<void>;
}

/** Returns a part of the plan, or of an earlier step's result, that the step's own `describe` guarantees is there. */
export function planned<Value>(value: Value | undefined): Value {
  if (value === undefined)
    throw new Error(
      "the action's saved record lacks the PV, PVC, disk or snapshot that this step works on; approve the action again, and report a pv-auditor bug if this error recurs",
    );
  return value;
}

/** Reads the plan's PV. Throws Stop if the PV is gone, or has been replaced by another of the same name. */
export async function readPlannedVolume(context: StepContext, pin = context.target.volume): Promise<LiveVolume> {
  const volume = pin && (await context.cluster().volume(pin.name));
  if (!volume) throw new Stop({ code: "gone", object: `PV ${pin?.name}` });
  if (volume.uid !== pin?.uid) throw new Stop({ code: "volume-replaced", volume: volume.name });
  return volume;
}

/** Reads the plan's PVC. Undefined if the PVC is gone, or has been replaced by another of the same name. */
export async function readPlannedClaim({ target, cluster }: StepContext): Promise<LiveClaim | undefined> {
  const claim = target.claim && (await cluster().claim(target.claim));
  return claim?.uid === target.claim?.uid ? claim : undefined;
}

/** The plan's disk, unless it is gone or a later disk has its id. */
export const readPlannedDisk = async ({ target: { disk }, disks }: StepContext): Promise<LiveDisk | undefined> =>
  disk && disks().disk(disk.id, disk.uid);

export async function retain(context: StepContext, volume: LiveVolume, policyWas?: string): Promise<undefined> {
  if (volume.policy === "Retain") return;
  await context.write(`Set the reclaim policy of PV ${volume.name} to Retain (it was ${volume.policy})`, () =>
    context.cluster().changeVolume(volume, { policy: "Retain", policyWas }),
  );
}
