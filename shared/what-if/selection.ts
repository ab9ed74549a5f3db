import type { Member, Named, Replicas } from "../model/inventory.ts";
import { path } from "../model/names.ts";
import { excerpt } from "../util/text.ts";

/** Says that an object is deleted or, if `sure` is false, that it may be. `why` is a clause that gives the reason. */
export interface Going {
  sure: boolean;
  why: string;
  /** How to keep this very object, where the tool that deletes it has a way. */
  advice?: string;
  /** True if the delete is told to leave the objects that this one owns. */
  orphans?: boolean;
}

/** Says that a tool considers an object for deletion, and leaves it. `why` is a clause that gives the reason. */
export interface Kept {
  kept: true;
  why: string;
}

export type Effect = Going | Kept;

export const isGoing = (effect: Effect | undefined): effect is Going => effect !== undefined && "sure" in effect;

export const nameOf = (member: Pick<Member, "kind" | "namespace" | "name">): string =>
  excerpt(`${member.kind} ${path(member)}`, 400);

const gravityOf = (effect: Effect | undefined): number => (isGoing(effect) ? 2 + Number(effect.sure) : effect ? 1 : 0);

/** The replicas that a StatefulSet will have, and whether it will delete the PVCs of the others. */
export type Resize = Pick<Replicas, "start" | "count" | "deletesWhenScaled">;

/**
 * What a person or a deploy tool does to objects directly. `Removal` works out what follows from that through
 * namespaces, owners and controllers.
 */
export class Selection {
  readonly effects = new Map<Member, Effect>();
  /** The StatefulSets whose replicas change, by `namespace/name`. */
  readonly resized = new Map<string, Resize>();
  /** For each workload that stays, the names of the PVCs that it stops mounting. */
  readonly droppedMounts = new Map<Member, ReadonlySet<string>>();
  /** The Helm releases that are uninstalled, and whose contents are known only from the live objects' annotations. */
  readonly estimatedReleases: Named[] = [];
  readonly notes = new Set<string>();
  /** What could not be checked, and may delete storage. */
  readonly gaps = new Set<string>();
  /** Names the workloads in a change's new manifests that want a PVC. */
  newUsersOf: (claim: Named) => string[] = () => [];

  constructor(effects: Iterable<readonly [Member, Effect]> = []) {
    for (const [member, effect] of effects) this.add(member, effect);
  }

  /** Records an effect, unless the object already has one that is as grave. Returns whether it was recorded. */
  add(member: Member, effect: Effect): boolean {
    const isGraver = gravityOf(effect) > gravityOf(this.effects.get(member));
    if (isGraver) this.effects.set(member, effect);
    return isGraver;
  }
}
