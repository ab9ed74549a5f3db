import type { RegionDisks } from "../../aws/disks.ts";
import type { ClusterObjects, LiveClaim, LiveVolume } from "../../kubernetes/objects.ts";
import type { Action, Saved } from "../action.ts";
import type { Plan, Target } from "../plan.ts";
import type { World } from "../world.ts";

/** A guard says no. The action ends, and a person is told why. */
export class Stop extends Error {
  override name = "Stop";
}

export interface Wait {
  /** Completes "Waiting for …". */
  for: string;
  /** A wait with a known end has no need of the step's deadline. */
  until?: number;
}

export interface StepContext {
  action: Action;
  plan: Plan;
  target: Target;
  saved: Saved;
  world: World;
  now(): number;
  /** The target's cluster and region. */
  cluster(): ClusterObjects;
  disks(): RegionDisks;
  /** Saves the intent before it writes, so that a second runner loses the race and a crash leaves a trace. */
  write<Result>(change: string, perform: () => Promise<Result>): Promise<Result>;
  /** The action that a restore undoes. */
  undone(): Promise<Action | undefined>;
  takeAllowance(): Promise<Wait | undefined>;
}

/** Looks at the world, makes at most one write, and may be run again at any time. */
export interface Step {
  name: string;
  /** What the plan says of it. Falsy where the plan has no object for it, and the step is skipped. */
  describe(plan: Plan): string | false | undefined;
  /** Undefined when the step is complete. */
  run(context: StepContext): Promise<Wait | undefined>;
  deadlineMs?: number;
  /** It reads the whole scope, so a batch gathers here and shares one read. */
  readsScope?: boolean;
  /** It only watches what is already under way, so no cancel, pause or expiry applies. */
  watchesOnly?: boolean;
  /** Makes things safe if the action stops here. */
  retreat?(context: StepContext): Promise<void>;
}

/** The plan's volume, or a stop if it is gone or another has its name. */
export async function pinnedVolume(context: StepContext, pin = context.target.volume): Promise<LiveVolume> {
  const volume = pin && (await context.cluster().volume(pin.name));
  if (!volume) throw new Stop(`volume ${pin?.name} no longer exists`);
  if (volume.uid !== pin?.uid) throw new Stop(`volume ${volume.name} was replaced by another of the same name`);
  return volume;
}

/** The plan's claim, unless it is gone or another has its name. */
export async function pinnedClaim({ target, cluster }: StepContext): Promise<LiveClaim | undefined> {
  const claim = target.claim && (await cluster().claim(target.claim));
  return claim?.uid === target.claim?.uid ? claim : undefined;
}

export async function retain(context: StepContext, volume: LiveVolume): Promise<undefined> {
  if (volume.policy === "Retain") return;
  await context.write(`Set volume ${volume.name} to Retain (it was ${volume.policy})`, () =>
    context.cluster().changeVolume(volume, { policy: "Retain" }),
  );
}
