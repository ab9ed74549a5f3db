import { ifRetainIsUndone } from "../../audit/rules/advice.ts";
import { cloudOf } from "../../providers/registry.ts";
import { markInCloud } from "./keep.ts";
import { pinnedClaim, pinnedDisk, pinnedVolume, retain, type Step } from "./step.ts";

// Protect only ever makes data safer, and its writes stand alone, so it needs no rehearsal.

export const PROTECT_STEPS: readonly Step[] = [
  {
    name: "retain",
    describe: ({ target }) => `Set volume ${target.volume?.name} to Retain`,
    changes: "volumes set to Retain",
    async run(context) {
      const [volume, claim] = await Promise.all([pinnedVolume(context), pinnedClaim(context)]);
      // A delete is under way, so save the manifests before the objects go.
      if ((volume.deletedAt ?? claim?.deletedAt) !== undefined)
        Object.assign(context.saved, { volume: volume.manifest, claim: claim?.manifest ?? context.saved.claim });
      // A second try finds Retain already, and so could no longer say what would undo it.
      context.action.outcome ??= `Volume ${volume.name} will outlive its claim.${ifRetainIsUndone(volume)}`;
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
      saved.disk = (await pinnedDisk(context))?.recipe;
      action.outcome =
        "The data will outlive the delete that is under way. Once the objects have gone, restore from this action.";
      return markInCloud(context);
    },
  },
];
