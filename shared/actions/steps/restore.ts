import { isDeepStrictEqual } from "node:util";
import type { Named, Volume } from "../../audit/inventory.ts";
import { path, splitPath } from "../../audit/words.ts";
import { HOUR } from "../../config/duration.ts";
import type { LiveVolume } from "../../kubernetes/objects.ts";
import type { Plan } from "../plan.ts";
import { type Step, type StepContext, Stop } from "./step.ts";
import { present } from "./unwanted.ts";

const nameFor = ({ as, target }: Plan): Named | undefined => (as ? splitPath(as) : target.claimName);

/** A Released volume had no claim to put back, so it comes back reserved for one. */
const makesClaim = ({ as, target }: Plan): boolean => Boolean(target.volume && (as ?? target.claim));

const ELSEWHERE = "Restore it under another name";

async function volumesOn(
  { world }: StepContext,
  diskId: string,
): Promise<readonly { cluster: string; volume: Volume }[]> {
  return (await world.survey()).volumes.onDisk(diskId);
}

/** The volume that this restore will use, if one exists already. */
async function volumeInHand({ saved, cluster }: StepContext): Promise<LiveVolume | undefined> {
  const name = saved.restored?.volumeName;
  return name === undefined ? undefined : cluster().volume(name);
}

const takeStock: Step = {
  name: "take-stock",
  describe: () => "See what is left, and re-use it",
  readsScope: true,
  async run(context) {
    const { plan, target, saved, cluster } = context;
    const undone = await context.undone();
    if (!undone || !isDeepStrictEqual(undone.plan.target, target)) throw new Stop("the action to undo was not found");
    const { volume, claim, disk, snapshotId } = undone.saved;
    Object.assign(saved, { volume, claim, disk, snapshotId });
    saved.restored = target.disk
      ? await whatIsLeft(context, target.disk.id, undone.id)
      : { volumeName: target.volume?.name };

    const inHand = await volumeInHand(context);
    // After a protect the data outlives its volume; after a delete with no snapshot it does not.
    if (!target.disk && inHand?.uid !== target.volume?.uid && (inHand || undone.plan.kind === "delete"))
      throw new Stop("the volume is gone, and it had no snapshot");
    const wanted = nameFor(plan);
    if (!wanted || !target.volume) return undefined;
    const namesake = await cluster().claim(wanted);
    if (namesake?.deletedAt !== undefined)
      throw new Stop(`claim ${path(wanted)} is still being deleted. Stop the pods that hold it, and restore again`);
    if (inHand?.deletedAt !== undefined) return { for: `volume ${inHand.name} to finish going` };
    const isOurs = namesake?.volumeName
      ? namesake.volumeName === inHand?.name
      : namesake?.phase === "Pending" && !plan.as;
    if (namesake && !isOurs && makesClaim(plan))
      throw new Stop(`the name ${path(wanted)} is taken by another claim. ${ELSEWHERE}`);
    if (inHand?.phase === "Bound" && inHand.claimRef && path(inHand.claimRef) !== path(wanted))
      throw new Stop(`the data is still there, in use by claim ${path(inHand.claimRef)}`);
    return undefined;
  },
};

/** The old disk if it survived; else one that an earlier restore made, unless that is now another claim's. */
async function whatIsLeft(
  context: StepContext,
  oldId: string,
  undoneId: string,
): Promise<NonNullable<StepContext["saved"]["restored"]>> {
  const { plan, target, saved, disks } = context;
  const old = await disks().disk(oldId);
  const survived = old && old.state !== "deleting";
  if (!survived && !saved.snapshotId) throw new Stop(`disk ${oldId} is gone, and action ${undoneId} took no snapshot`);
  const candidates = survived
    ? [old]
    : (await disks().disksMadeFrom(saved.snapshotId ?? "")).filter(
        ({ state, recipe }) =>
          /^(creating|available|in-use)$/.test(state) && isDeepStrictEqual(recipe.tags, saved.disk?.tags),
      );

  const wanted = nameFor(plan);
  for (const disk of candidates) {
    const [named, ...more] = await volumesOn(context, disk.id);
    if (!named && (survived || disk.state !== "in-use")) return { diskId: disk.id };
    const reservedFor = named?.volume.claimRef && path(named.volume.claimRef);
    const isOurs = survived || (wanted && reservedFor === path(wanted));
    if (named && more.length === 0 && named.cluster === target.cluster && isOurs)
      return { diskId: disk.id, volumeName: named.volume.name };
    if (survived)
      throw new Stop(
        `disk ${disk.id} is still there, and volume ${named?.volume.name} in cluster ${named?.cluster} has it`,
      );
  }
  return {};
}

const createDisk: Step = {
  name: "create-disk",
  describe: ({ target }) =>
    target.disk && "Make a disk from the snapshot, with the old type, IOPS, throughput, zone, key and tags",
  async run({ action, saved, disks, write }) {
    if (saved.restored?.diskId) return undefined;
    const snapshot = await disks().snapshot(saved.snapshotId ?? "");
    if (snapshot?.state !== "completed")
      throw new Stop(`snapshot ${saved.snapshotId} ${snapshot ? `is ${snapshot.state}` : "no longer exists"}`);
    const recipe = present(saved.disk, "the record of the disk");
    await disks().createDisk(recipe, snapshot.id, `${action.id}-rehearsal`, { dryRun: true });
    // The action's id is the client token, so a repeat gives the same disk.
    const diskId = await write(`Made a disk from snapshot ${snapshot.id}`, () =>
      disks().createDisk(recipe, snapshot.id, action.id),
    );
    saved.restored = { diskId };
    return undefined;
  },
};

const awaitDisk: Step = {
  name: "await-disk",
  describe: ({ target }) => target.disk && "Wait until the disk is available",
  deadlineMs: HOUR,
  async run({ action, saved, disks }) {
    const id = saved.restored?.diskId ?? "";
    const state = (await disks().disk(id))?.state ?? "creating";
    if (state === "creating")
      return { for: `disk ${id} to become available; an unusable KMS key would keep it from that` };
    if (state !== "available" && state !== "in-use")
      throw new Stop(`disk ${id} came up in state ${state}; is its KMS key usable?`);
    action.outcome = `The data is on disk ${id}.`;
    return undefined;
  },
};

const createVolume: Step = {
  name: "create-volume",
  describe(plan) {
    const wanted = nameFor(plan);
    return plan.target.volume && `Make a volume with Retain${wanted ? `, reserved for claim ${path(wanted)}` : ""}`;
  },
  async run(context) {
    const { action, plan, saved, cluster, write } = context;
    const wanted = nameFor(plan);
    const { diskId = "" } = saved.restored ?? {};
    const namespace = wanted && (await cluster().namespace(wanted.namespace));
    if (wanted && (!namespace || namespace.terminating))
      throw new Stop(
        `namespace ${wanted.namespace} is gone, so the restore ends at ${diskId ? `disk ${diskId}` : "the volume"}. Make the namespace and restore again, or restore under another name`,
      );

    const inHand = (await volumeInHand(context)) ?? (await nameVolume(context, diskId));
    if (!inHand) {
      const name = saved.restored?.volumeName ?? "";
      const old = present(saved.volume, "the record of the volume");
      await write(`Made volume ${name}`, () => cluster().restoreVolume(old, name, diskId, wanted));
    } else if (diskId && (inHand.backing.type !== "disk" || inHand.backing.id !== diskId)) {
      throw new Stop(`volume ${inHand.name} was replaced by another of the same name`);
    } else if (wanted && (await needsReserving(context, inHand, wanted))) {
      await write(`Reserved volume ${inHand.name} for claim ${path(wanted)}`, () =>
        cluster().changeVolume(inHand, { policy: "Retain", claimRef: { ...wanted, uid: null } }),
      );
    }
    action.outcome = `The data is on volume ${saved.restored?.volumeName}${wanted ? `, reserved for claim ${path(wanted)}` : ""}.`;
    return undefined;
  },
};

/** Takes the old name if it is free. Gives the volume if an earlier try has made it. */
async function nameVolume(
  { action, target, saved, cluster, undone }: StepContext,
  diskId: string,
): Promise<LiveVolume | undefined> {
  if (!diskId && (await undone())?.plan.kind === "delete") throw new Stop("the volume is gone, and it had no snapshot");
  if (!diskId) return undefined;
  const oldName = target.volume?.name ?? "";
  const holder = await cluster().volume(oldName);
  const isFree = !holder || (holder.backing.type === "disk" && holder.backing.id === diskId);
  const volumeName = isFree ? oldName : `${oldName.slice(0, 240)}-${action.id.slice(-8)}`;
  saved.restored = { diskId, volumeName };
  return isFree ? holder : cluster().volume(volumeName);
}

/** The phase lags behind, so it is the claim itself that shows whether the volume is taken. */
async function needsReserving(
  { cluster }: StepContext,
  { claimRef, name }: LiveVolume,
  wanted: Named,
): Promise<boolean> {
  if (!claimRef?.uid) return !claimRef || path(claimRef) !== path(wanted);
  if ((await cluster().claim(claimRef))?.uid !== claimRef.uid) return true;
  if (path(claimRef) !== path(wanted)) throw new Stop(`volume ${name} is now bound to claim ${path(claimRef)}`);
  return false;
}

const createClaim: Step = {
  name: "create-claim",
  describe: (plan) => makesClaim(plan) && `Make claim ${path(nameFor(plan) as Named)}`,
  async run(context) {
    const { plan, saved, cluster, write } = context;
    const wanted = nameFor(plan) as Named;
    if (await cluster().claim(wanted)) return undefined;
    const { manifest } = present(await volumeInHand(context), "the volume");
    await write(`Made claim ${path(wanted)}`, () => cluster().restoreClaim(saved.claim, manifest, wanted));
    return undefined;
  },
};

const awaitBound: Step = {
  name: "await-bound",
  describe: (plan) => makesClaim(plan) && "Wait until the claim is Bound",
  watchesOnly: true,
  async run({ action, plan, saved, cluster }) {
    const wanted = nameFor(plan) as Named;
    const claim = present(await cluster().claim(wanted), `claim ${path(wanted)}`);
    if (claim.volumeName && claim.volumeName !== saved.restored?.volumeName)
      throw new Stop(`the name ${path(wanted)} is taken by a claim on volume ${claim.volumeName}. ${ELSEWHERE}`);
    if (claim.phase !== "Bound") return { for: `claim ${path(wanted)} to be Bound` };
    action.outcome = `Claim ${path(wanted)} is Bound to volume ${claim.volumeName}, with policy Retain.`;
    return undefined;
  },
};

export const RESTORE_STEPS: readonly Step[] = [takeStock, createDisk, awaitDisk, createVolume, createClaim, awaitBound];
