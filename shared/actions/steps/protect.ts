import { ifRetainIsUndone } from "../../audit/rules/advice.ts";
import { cloudOf } from "../../providers/registry.ts";
import { markInCloud } from "./keep.ts";
import { readPlannedClaim, readPlannedDisk, readPlannedVolume, retain, type Step } from "./step.ts";

// Protect needs no dry run, because each of its writes only makes data safer.

export const PROTECT_STEPS: readonly Step[] = [
  {
    name: "retain",
    describe: ({ target }) => `Set the reclaim policy of PV ${target.volume?.name} to Retain`,
    changes: "PVs set to Retain",
    async run(context) {
      const [volume, claim] = await Promise.all([readPlannedVolume(context), readPlannedClaim(context)]);
      // A delete is under way, so save the manifests before the objects go.
      if ((volume.deletedAt ?? claim?.deletedAt) !== undefined)
        Object.assign(context.saved, { volume: volume.manifest, claim: claim?.manifest ?? context.saved.claim });
      // The outcome is set before the write, because a retry would find Retain already set, and could not say what
      // would undo it.
      context.action.outcome ??= `PV ${volume.name} will outlive its PVC.${ifRetainIsUndone(volume)}`;
      return retain(context, volume);
    },
  },
  {
    name: "mark-disk",
    describe: ({ target }) =>
      target.disk &&
      `If it is being deleted, also save the manifests and tag disk ${target.disk.id} with ${cloudOf(target.disk.id).keep.key}`,
    changes: "disks marked",
    async run(context) {
      const { action, target, saved } = context;
      if (!saved.volume || !target.disk) return undefined;
      saved.disk = (await readPlannedDisk(context))?.recipe;
      action.outcome =
        "The data will outlive the delete that is under way. Once the objects have gone, restore from this action.";
      return markInCloud(context);
    },
  },
];
