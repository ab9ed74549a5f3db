import type { CloudSnapshot, SafetyNote } from "../../model/cloud-rules.ts";
import { path } from "../../model/names.ts";
import { cloudOf } from "../../providers/registry.ts";
import { DAY, HOUR, SECOND } from "../../util/time.ts";
import type { Target } from "../plan.ts";
import { Stop } from "../stops.ts";
import type { Step, StepContext } from "./step.ts";
import { requirePresent, requireUnwanted } from "./unwanted.ts";

/** How long a new snapshot or disk may take to appear in the cloud's API. */
const SETTLE_MS = 30 * SECOND;

export const safetyNote = ({
  action,
  target,
  saved,
}: Pick<StepContext, "action" | "target" | "saved">): SafetyNote => ({
  action: action.id,
  cluster: target.cluster,
  volume: target.volume?.name,
  claim: target.claimName && path(target.claimName),
  clusterUid: saved.clusterUid,
  className: saved.volume?.spec?.storageClassName,
  volumeMode: saved.volume && (saved.volume.spec?.volumeMode ?? "Filesystem"),
  fsType: saved.volume?.spec?.csi?.fsType,
});

/**
 * Whether a snapshot was taken from the disk that the plan names. An unfinished snapshot may not yet report the uid of
 * its source disk, so a missing uid is accepted until the snapshot is complete.
 */
export const isOfPlannedDisk = ({ diskUid, status }: CloudSnapshot, { disk }: Target): boolean =>
  diskUid === disk?.uid || (diskUid === undefined && status !== "complete");

/**
 * Reads the action's safety snapshot, if it exists. Throws Stop if the snapshot has failed or is of a different disk.
 */
export async function readSafetySnapshot({ saved, target, disks }: StepContext): Promise<CloudSnapshot | undefined> {
  const snapshot = await disks().snapshot(requirePresent(saved.snapshotId, "the snapshot"));
  if (snapshot && (snapshot.diskId !== target.disk?.id || !isOfPlannedDisk(snapshot, target)))
    throw new Stop({ code: "snapshot-foreign", snapshot: snapshot.id });
  if (snapshot?.status === "failed")
    throw new Stop({ code: "snapshot-unusable", snapshot: snapshot.id, state: snapshot.state });
  return snapshot;
}

const takeSnapshot: Step = {
  name: "snapshot",
  describe: ({ target }) => target.disk && `Snapshot disk ${target.disk.id}`,
  changes: "snapshots taken",
  deadlineMs: 6 * HOUR,
  async run(context) {
    const { action, saved, disks, now } = context;
    const disk = requirePresent((await requireUnwanted(context)).disk, "the disk");
    const [taken] = await disks().safetySnapshots(disk.id, action.id);
    if (!taken && action.attempt && now() < action.attempt.at + SETTLE_MS)
      return { for: "the cloud to list the snapshot that an earlier attempt may have started" };
    saved.watchedAt = now();
    saved.snapshotId =
      taken?.id ??
      (await context.write(`Took a snapshot of disk ${disk.id}`, () =>
        disks().takeSnapshot(disk, safetyNote(context)),
      ));
    return undefined;
  },
};

const awaitSnapshot: Step = {
  name: "await-snapshot",
  describe: ({ target }) =>
    target.disk &&
    `Wait until the snapshot is complete, and ${cloudOf(target.disk.id).hasDryRun ? "dry-run its restore" : "check that its restore is permitted"}`,
  deadlineMs: 2 * DAY,
  async run(context) {
    const { action, saved, disks } = context;
    const disk = requirePresent((await requireUnwanted(context)).disk, "the disk");
    const snapshot = await readSafetySnapshot(context);
    if (snapshot?.status !== "complete") return { for: `snapshot ${saved.snapshotId} to complete` };
    await disks().createDisk(disk.recipe, snapshot.id, `${action.id}-rehearsal`, { dryRun: true });
    return undefined;
  },
};

/**
 * Tests the disk's encryption key by restoring the snapshot to a temporary disk. A dry run is not enough, because it
 * does not use the key. The cloud reports a bad key only after it has accepted the request to create the disk.
 */
const trialRestore: Step = {
  name: "trial-restore",
  describe: ({ encrypted }) =>
    encrypted &&
    "If the disk is encrypted with a key that you manage, restore the snapshot as a trial, and delete that copy",
  changes: "trial restores made",
  // `watchesOnly` lets a step finish even if the action is cancelled, and is meant for steps that write nothing. This
  // step does create a temporary disk, but sets the flag so that a cancellation cannot leave that disk behind.
  watchesOnly: true,
  async run({ action, saved, disks, write, now }) {
    if (!saved.trial) {
      const recipe = saved.disk ?? {};
      const snapshotId = requirePresent(saved.snapshotId, "the snapshot");
      if (!(await disks().hasCustomerKey(recipe))) return undefined;
      const diskId = await write(`Made a trial disk from snapshot ${snapshotId}`, () =>
        disks().createTrialDisk(recipe, snapshotId, action.id),
      );
      saved.trial = { diskId, madeAt: now() };
      return { for: `trial disk ${diskId} to come up` };
    }
    const { trial } = saved;
    const copy = await disks().disk(trial.diskId);
    const mayStillCome = copy ? copy.status === "creating" : !trial.result && now() < trial.madeAt + SETTLE_MS;
    if (mayStillCome) return { for: `trial disk ${trial.diskId} to come up` };
    trial.result ??= copy?.status === "detached" ? "passed" : "failed";
    if (copy && copy.status !== "deleting")
      await write(`Deleted trial disk ${copy.id}`, () => disks().deleteDisk(copy.id));
    if (trial.result === "failed") throw new Stop({ code: "trial-failed" });
    return undefined;
  },
};

export const SNAPSHOT_STEPS: readonly Step[] = [takeSnapshot, awaitSnapshot, trialRestore];
