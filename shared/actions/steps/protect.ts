import { KEEP } from "../../audit/knowledge/marks.ts";
import { path } from "../../audit/words.ts";
import type { LiveClaim, LiveVolume } from "../../kubernetes/objects.ts";
import { pinnedClaim, pinnedVolume, retain, type Step, type StepContext, Stop } from "./step.ts";

// Protect and keep only ever make data safer, and their writes stand alone, so they need no rehearsal.

async function markInCloud({ target, disks, write }: StepContext): Promise<undefined> {
  const { id = "" } = target.disk ?? target.snapshot ?? {};
  const found = await (target.disk ? disks().disk(id) : disks().snapshot(id));
  if (!found) throw new Stop(`${id} no longer exists`);
  if (!(KEEP in found.tags)) await write(`Tagged ${id} with ${KEEP}`, () => disks().markKept(id));
}

async function markInCluster(
  { cluster, write }: StepContext,
  what: string,
  object?: LiveClaim | LiveVolume,
): Promise<undefined> {
  if (!object) throw new Stop(`${what} no longer exists`);
  if (!(KEEP in object.labels)) await write(`Labelled ${what} with ${KEEP}`, () => cluster().markKept(object));
}

export const PROTECT_STEPS: readonly Step[] = [
  {
    name: "retain",
    describe: ({ target }) => `Set volume ${target.volume?.name} to Retain`,
    async run(context) {
      const [volume, claim] = await Promise.all([pinnedVolume(context), pinnedClaim(context)]);
      // The objects may be gone by the next step.
      if ((volume.deletedAt ?? claim?.deletedAt) !== undefined)
        Object.assign(context.saved, { volume: volume.manifest, claim: claim?.manifest ?? context.saved.claim });
      context.action.outcome = `Volume ${volume.name} will outlive its claim.`;
      return retain(context, volume);
    },
  },
  {
    name: "mark-disk",
    describe: ({ target }) =>
      target.disk && `If it is being deleted, also save the manifests and tag disk ${target.disk.id} with ${KEEP}`,
    async run(context) {
      const { action, target, saved, disks } = context;
      if (!saved.volume || !target.disk) return undefined;
      saved.disk = (await disks().disk(target.disk.id))?.recipe;
      action.outcome =
        "The data will outlive the delete that is under way. Once the objects have gone, restore from this action.";
      return markInCloud(context);
    },
  },
];

/** The disk comes first, because that mark is the one that IAM enforces. */
export const KEEP_STEPS: readonly Step[] = [
  {
    name: "mark-disk",
    describe: ({ target }) =>
      (target.disk ?? target.snapshot) && `Tag ${(target.disk ?? target.snapshot)?.id} with ${KEEP}`,
    run: markInCloud,
  },
  {
    name: "mark-volume",
    describe: ({ target }) => target.volume && `Label volume ${target.volume.name} with ${KEEP}`,
    run: async (context) =>
      markInCluster(context, `volume ${context.target.volume?.name}`, await pinnedVolume(context)),
  },
  {
    name: "mark-claim",
    describe: ({ target }) => target.claim && `Label claim ${path(target.claim)} with ${KEEP}`,
    run: async (context) => markInCluster(context, `claim ${context.target.claim?.name}`, await pinnedClaim(context)),
  },
];
