import { type CreatorMark, disposableMarkOn, findCreatorMarks } from "../../audit/evidence/creator-marks.ts";
import { findGitOpsOwner } from "../../audit/evidence/gitops.ts";
import { marksOn } from "../../audit/evidence/keep-marks.ts";
import { idOfUser } from "../../audit/evidence/objection-ids.ts";
import type { ClaimUser } from "../../audit/join/cluster-index.ts";
import type { LiveClaim, LiveVolume } from "../../kubernetes/client/cluster-objects.ts";
import { originOfDisk } from "../../model/cloud-rules.ts";
import type { Backing, Claim, Named, Namespace, Volume } from "../../model/inventory.ts";
import { isClaimPath, path } from "../../model/names.ts";
import { isOverruled } from "../../model/override.ts";
import type { LiveDisk } from "../../providers/provider.ts";
import { truncateSorted } from "../../util/lists.ts";
import { HOUR } from "../../util/time.ts";
import type { Saved } from "../action.ts";
import type { LiveScope, Users, VolumeSurvey } from "../live-scope.ts";
import type { Plan } from "../plan.ts";
import { Stop } from "../stops.ts";
import { planned, readPlannedDisk, type StepContext } from "./step.ts";

// Before each of its writes, a delete runs these checks to confirm that nothing uses or needs the storage.

/**
 * Once a disk's safety snapshot has been started, the delete must check the disk at least this often, or it stops.
 * During a longer gap, someone could attach the disk and write data that is not in the snapshot. Some clouds would show
 * no trace of that use.
 */
const LONGEST_UNWATCHED_MS = 2 * HOUR;

export interface Unwanted {
  /** The PVC, PV and disk are each absent if the plan does not name one, or if the object no longer exists. */
  claim?: LiveClaim;
  volume?: LiveVolume;
  disk?: LiveDisk;
}

/** Reads the plan's PVC, PV and disk, and stops the delete if anything suggests that someone still wants the data. */
export async function requireUnwanted(context: StepContext): Promise<Unwanted> {
  const { action, plan, target, saved, liveScope, cluster, now } = context;
  const [volume, namesake, namespace, disk] = await Promise.all([
    target.volume && cluster().volume(target.volume.name),
    target.claimName && cluster().claim(target.claimName),
    target.claimName && cluster().namespace(target.claimName.namespace),
    readPlannedDisk(context),
  ]);
  const claim = namesake?.uid === target.claim?.uid ? namesake : undefined;

  if (volume && volume.uid !== target.volume?.uid) throw new Stop({ code: "volume-replaced", volume: volume.name });
  if (namesake && !claim && namesake.uid !== saved.bystanderUid)
    throw new Stop({ code: "claim-appeared", claim: path(namesake) });
  if (volume && !isStillFor(volume, context)) throw new Stop({ code: "volume-offered", volume: volume.name });
  if (disk && (disk.attachedTo.length > 0 || disk.status === "attached"))
    throw new Stop({ code: "disk-attached", disk: disk.id, to: disk.attachedTo[0] ?? "something" });
  if ((disk?.detachedAt ?? 0) > action.approval.at) throw new Stop({ code: "approval-void" });
  const namespaces = namespace ? [namespace] : target.volume ? [] : await findFormerNamespaces(context, disk);
  const mark = marksOn({ namespaces, claim, volume, disk }, liveScope.options.keepMarks).find(
    ({ objectionId }) => !isOverruled(objectionId, plan.override),
  );
  if (mark) throw new Stop({ code: "marked", mark: mark.clause });
  // Stop if a new label or annotation on the PVC or PV shows that other software, such as an operator, may need the
  // storage. This rule does not apply to storage that a person has marked as disposable. Skip the check once the PVC
  // has been deleted, because there is then no way to tell whether the PVC was marked as disposable.
  const sign = (claim || !target.claim ? findCreatorAndGitOpsMarks(claim, volume, liveScope.options) : []).find(
    ({ id }) => saved.creatorMarks && !saved.creatorMarks.includes(id),
  );
  if (sign) throw new Stop({ code: "maker-signed", sign: sign.text });

  if (saved.watchedAt) {
    if (now() - saved.watchedAt > LONGEST_UNWATCHED_MS) throw new Stop({ code: "unwatched" });
    saved.watchedAt = now();
  }
  return { claim, volume, disk };
}

/**
 * Returns the labels, annotations and field managers which show that an operator, a GitOps tool or other software
 * manages the PVC or PV. Returns an empty list if a person has marked the PVC or the PV as disposable.
 */
export function findCreatorAndGitOpsMarks(
  claim: Claim | undefined,
  volume: Volume | undefined,
  options: LiveScope["options"],
): CreatorMark[] {
  if (disposableMarkOn([claim, volume], options.disposableMarks)) return [];
  const syncers = [claim, volume].flatMap((object) => (object && findGitOpsOwner(object)) ?? []);
  return [...(claim ? findCreatorMarks(claim, options.ownDomains) : []), ...syncers];
}

/**
 * Looks in every cluster for the namespace of an orphaned disk's former PVC, because the disk's tags do not reliably
 * say which cluster the PVC was in.
 */
async function findFormerNamespaces({ liveScope }: StepContext, disk: LiveDisk | undefined): Promise<Namespace[]> {
  const name = disk && originOfDisk(disk).claimNamespace;
  return name && isClaimPath(`${name}/any`) ? liveScope.namespacesCalled(name) : [];
}

function isStillFor({ claimRef }: LiveVolume, { target, saved }: StepContext): boolean {
  if (!claimRef || !target.claimName) return !claimRef && !target.claimName;
  const firstUid = saved.volume ? saved.volume.spec?.claimRef?.uid : claimRef.uid;
  return path(claimRef) === path(target.claimName) && (!claimRef.uid || claimRef.uid === firstUid);
}

/**
 * Stops the delete if a pod or workload refers to the PVC. A resourceVersion precondition on the PVC cannot catch this
 * case, because creating a pod does not change the PVC.
 */
export async function requireUnused({ plan, target, saved, liveScope, cluster }: StepContext): Promise<void> {
  if (!target.claimName || saved.bystanderUid) return;
  const namespace = await liveScope.usersIn(cluster(), target.claimName.namespace);
  requireNoUsers(target.claimName, namespace.usersOf(target.claimName), plan);
}

/**
 * Stops the delete if a pod or workload refers to the PVC. The approver may have chosen to ignore a workload, but
 * cannot ignore a pod, because even a finished pod keeps Kubernetes from removing the PVC.
 */
function requireNoUsers(claim: Named, users: readonly ClaimUser[], { override }: Plan): void {
  const names = users.filter((user) => user.pod || !isOverruled(idOfUser(user), override)).map(({ name }) => name);
  if (names.length > 0) throw new Stop({ code: "claim-wanted", claim: path(claim), users: truncateSorted(names, 4) });
}

/**
 * Stops the action if a cluster that was audited for this action can no longer be found. `uids` maps the name of each
 * current cluster to its uid. Clusters are compared by uid, so renaming a cluster does not stop the action.
 */
export function requireSameClusters({ clusters = {} }: Saved, uids: Record<string, string>): void {
  for (const [cluster, uid] of Object.entries(clusters))
    if (!Object.values(uids).includes(uid)) throw new Stop({ code: "cluster-not-found", cluster });
}

/**
 * Stops the delete if another PV in any cluster points to the same storage, if an audited cluster is missing, or if a
 * Velero restore is running.
 */
export function requireUnshared({ target, saved }: StepContext, survey: VolumeSurvey, volume?: LiveVolume): void {
  const { volumes, clusterUids, runningRestores } = survey;
  requireSameClusters(saved, clusterUids);
  if (runningRestores.length > 0)
    throw new Stop({ code: "velero-restoring", restores: truncateSorted(runningRestores, 4) });

  const onDisk = target.disk ? volumes.onDisk(target.disk.id) : [];
  const sharers = volume ? volumes.sharing(volume.backing, { name: planned(target.cluster) }) : onDisk;
  const other = sharers.find((found) => found.volume.uid !== volume?.uid || found.cluster !== target.cluster);
  if (other) throw new Stop({ code: "storage-named", by: `PV ${other.volume.name}`, cluster: other.cluster });
}

/**
 * Stops the action if a pod or workload template mounts the storage directly or refers to its PVC, or if a guest
 * cluster (one that runs inside this cluster) uses the PVC.
 */
export function requireUnmounted({ plan, target, saved }: StepContext, scope: Users, volume?: LiveVolume): void {
  const { clusterIndexes, direct } = scope;
  const clusterIndex = clusterIndexes.find(({ name }) => name === target.cluster);
  const backing: Backing = volume?.backing ?? (target.disk ? { type: "disk", id: target.disk.id } : { type: "other" });
  const claim = saved.bystanderUid ? undefined : target.claimName;
  const [user] = [
    ...direct.mounting(backing, clusterIndex, claim),
    ...(claim ? direct.guestsOf(claim, planned(target.cluster)) : []),
  ];
  if (user) throw new Stop({ code: "storage-named", by: user.name, cluster: user.cluster });
  if (claim && clusterIndex) requireNoUsers(claim, clusterIndex.usersOf(claim), plan);
}

/**
 * Stops the action if another volume may point to this PV's data. The check looks for a value that identifies the data,
 * such as its folder name or UUID, in hand-made PVs, inline volumes and subPaths.
 */
export function requireUnaliased({ target }: StepContext, { clusterIndexes, direct, aliases }: Users): void {
  const clusterIndex = clusterIndexes.find(({ name }) => name === target.cluster);
  const volume = target.volume && clusterIndex?.volumes.get(target.volume.name);
  if (!clusterIndex || !volume) return;
  const own = { volume, clusterIndex };
  const alias = [...aliases.certainOf(own), ...aliases.possibleOf(own)].find((other) => other.volume !== volume);
  if (alias) throw new Stop({ code: "storage-named", by: `PV ${alias.volume.name}`, cluster: alias.clusterIndex.name });
  const [user] = direct.mentioning(volume, clusterIndex).flat();
  if (user) throw new Stop({ code: "storage-named", by: user.name, cluster: user.cluster });
}

export function requirePresent<Thing>(thing: Thing | undefined, what: string): Thing {
  if (thing === undefined) throw new Stop({ code: "removed-by-other", object: what });
  return thing;
}

/**
 * Returns the PV if its reclaim policy is Retain, and otherwise stops the action. With any other reclaim policy, the
 * PV's provisioner may destroy the data.
 */
export function requireRetained(volume: LiveVolume | undefined): LiveVolume {
  const found = requirePresent(volume, "the PV");
  if (found.policy !== "Retain") throw new Stop({ code: "policy-changed", volume: found.name, policy: found.policy });
  return found;
}
