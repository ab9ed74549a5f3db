import { formatList } from "../util/lists.ts";
import { excerpt, withoutBackticks } from "../util/text.ts";
import { formatDuration } from "../util/time.ts";

/**
 * The message for each reason why an action can stop. Saved actions store the reason's code and fields, so never rename
 * or remove a code.
 */
const WORDING = {
  // Reasons to stop an action because of a problem with its approval, with the config, or with another action.
  cancelled: ({ by }: { by: string }) => `it was cancelled by ${by}`,
  "actions-off": () => "actions have been turned off in pv-auditor's config (actions.enabled)",
  "approval-expired": () =>
    "the approval expired before the action could finish. Approve it again if it is still wanted",
  "approval-unsigned": () =>
    "the approval is not validly signed, so pv-auditor cannot trust it. The signing key may have been replaced",
  "approval-mismatch": () =>
    "the action's saved record does not match what was approved, so pv-auditor will not run it",
  "approval-void": () =>
    "the storage has been in use since the approval, or could not be read for days, so the approval no longer holds. The delete can be approved again once the storage has stayed unused for a new grace period",
  "over-daily-cap": ({ gib }: { gib: number }) =>
    `the disk is larger than actions.dailyGiB (${gib}), the most GiB that may be deleted in a day. Raise that setting to delete it`,
  "scope-removed": ({ scope }: { scope: string }) =>
    `the account or cluster group ${scope} is no longer in the config, so pv-auditor cannot reach its clusters and disks`,
  locked: ({ action }: { action: string }) => `action ${action} is already working on this PV or disk`,
  interrupted: () => "the action was interrupted, and was then cancelled because a restore was started",

  "done-by-other": ({ action }: { action: string }) =>
    `this action was interrupted, and action ${action} has since done the same work`,

  // Reasons to stop an action because a step is unknown, was refused, kept failing or timed out.
  "unknown-step": ({ step }: { step: string }) =>
    `this version of pv-auditor does not know the action's next step, ${step}. Another version probably began the action`,
  refused: ({ detail }: { detail: string }) => excerpt(detail, 600),
  "kept-failing": ({ times, waitingFor }: { times: number; waitingFor: string }) =>
    `the step failed ${times} times while waiting for ${waitingFor}`,
  "timed-out": ({ ms, waitingFor }: { ms: number; waitingFor: string }) =>
    `the action gave up after it waited ${formatDuration(ms)} for ${waitingFor}`,

  // Reasons to stop an action because something in the cluster or the cloud has changed since the approval.
  "no-longer-a-leak": ({ how }: { how: string }) => `a fresh audit no longer finds this leak. ${how}`,
  "not-overruled": ({ sign }: { sign: string }) =>
    `a fresh audit found a sign that the storage is wanted, which the approver did not overrule. ${sign}`,
  "not-offered": ({ why }: { why: string }) => `a fresh audit no longer allows this delete. ${why}`,
  "objects-changed": ({ now }: { now: string }) =>
    `the PVC, PV or disk has changed since the plan was approved. ${now}`,
  "cluster-not-found": ({ cluster }: { cluster: string }) =>
    `cluster ${cluster} is gone, or is not the one that was audited`,
  gone: ({ object }: { object: string }) => `${object} no longer exists`,
  "removed-by-other": ({ object }: { object: string }) => `${object} was removed by something else`,
  "volume-replaced": ({ volume }: { volume: string }) => `PV ${volume} was replaced by another of the same name`,
  "volume-offered": ({ volume }: { volume: string }) =>
    `PV ${volume} is now reserved for another PVC, or is available for any PVC to bind, so its data may be wanted`,
  "volume-bound": ({ volume }: { volume: string }) => `PV ${volume} is bound again, so a PVC is using its data`,
  "volume-exists": ({ volume }: { volume: string }) =>
    `PV ${volume} still exists, and a disk is never deleted while its PV exists`,
  "policy-changed": ({ volume, policy }: { volume: string; policy: string }) =>
    `something set the reclaim policy of PV ${volume} back to ${policy}, so the action cannot safely go on. Check whether a GitOps tool or an operator manages the PV`,
  "claim-appeared": ({ claim }: { claim: string }) => `a new PVC named ${claim} has appeared, and may need this data`,
  "claim-owned": ({ claim }: { claim: string }) =>
    `PVC ${claim} now has an owner (an ownerReference), so some software may still need it`,
  "claim-wanted": ({ claim, users }: { claim: string; users: string[] }) =>
    `${formatList(users)} now wants PVC ${claim}`,
  "storage-named": ({ by, cluster }: { by: string; cluster: string }) =>
    `${by} in cluster ${cluster} points to the same storage, so the data may be in use`,
  "disk-attached": ({ disk, to }: { disk: string; to: string }) => `disk ${disk} is now attached to ${to}`,
  "disk-resized": ({ disk }: { disk: string }) =>
    `disk ${disk} was resized after its snapshot was taken, so someone may be using it`,
  "kept-again": () =>
    "someone has since marked the storage to be kept, with another reason or last day, so pv-auditor left that newer mark in place",
  marked: ({ mark }: { mark: string }) => mark,
  "maker-signed": ({ sign }: { sign: string }) => `${sign} now shows that some software may want this storage`,
  "velero-restoring": ({ restores }: { restores: string[] }) =>
    `Velero is restoring a backup (${formatList(restores)}), which may need this storage. Try again once it has finished`,

  // Reasons to stop a delete action because of a problem with its safety snapshot or its quarantine.
  "needs-snapshot": () => "a cloud disk is never deleted without a snapshot",
  "key-unusable": ({ state }: { state: string }) =>
    `the disk's KMS key is ${state}, so its snapshot could not be restored`,
  "trial-failed": () =>
    "a trial restore of the disk's snapshot failed, so the disk was kept. Check that the policy of the disk's KMS key lets this identity use it",
  "snapshot-foreign": ({ snapshot }: { snapshot: string }) =>
    `snapshot ${snapshot} was taken from another disk, so it is not a backup of this disk`,
  "snapshot-unusable": ({ snapshot, state }: { snapshot: string; state: string }) =>
    `snapshot ${snapshot} cannot be used (its state is ${state})`,
  unwatched: () =>
    "the disk went unchecked for hours after its snapshot was taken, so it may hold newer data than the snapshot. Approve the delete again to take a new one",
  "never-claimed": ({ volume }: { volume: string }) =>
    `PV ${volume} never had a PVC, so its provisioner (the storage driver) would not remove it. Remove the PV and its data by hand`,

  "not-in-quarantine": ({ volume }: { volume: string }) =>
    `PV ${volume} is no longer in quarantine: it was restored, a new PVC has taken it, or it is gone`,

  // Reasons to stop a restore or a rebind.
  "nothing-to-undo": () => "the action to undo was not found",
  "no-snapshot": ({ object }: { object: string }) => `${object} is gone, and there is no snapshot of it`,
  "claim-terminating": ({ claim }: { claim: string }) =>
    `PVC ${claim} is still being deleted. Stop the pods that use it, and restore again`,
  "name-taken": ({ claim }: { claim: string }) =>
    `the name ${claim} is taken by another PVC. Restore it under another name`,
  "data-in-use": ({ by }: { by: string }) => `the data is still there, in use by ${by}`,
  "disk-failed": ({ disk, state }: { disk: string; state: string }) =>
    `disk ${disk} came up in state ${state}, so it cannot be used. Check that its encryption (KMS) key is usable`,
  "no-namespace": ({ namespace }: { namespace: string }) =>
    `namespace ${namespace} is gone, or never existed. Create the namespace, and try again`,
  "ends-without-namespace": ({ namespace, at }: { namespace: string; at: string }) =>
    `namespace ${namespace} is gone, so the restore ends at ${at}, which has the data. Make the namespace and restore again, or restore under another name`,
  "ends-without-cluster": ({ cluster, disk }: { cluster: string; disk: string }) =>
    `cluster ${cluster} is gone, does not answer, or is not the one that was audited, so the restore ends at disk ${disk}, which has the data. If the cluster comes back, restore again: that re-uses the disk`,
  "claim-changed": ({ volume }: { volume: string }) =>
    `PV ${volume} is no longer tied to the PVC that the approved plan names`,
  "claim-took-other": ({ claim, volume }: { claim: string; volume: string }) =>
    `PVC ${claim} is bound to a different PV, ${volume}, so it does not have the old data`,
  "claim-too-large": ({ claim, asks, has }: { claim: string; asks: number; has: number }) =>
    `PVC ${claim} asks for ${asks} GiB, and the PV has only ${has} GiB, so Kubernetes cannot bind them. Make the PVC again with a size that fits`,
};

type Code = keyof typeof WORDING;
export type StopReason = {
  [C in Code]: { code: C } & (Parameters<(typeof WORDING)[C]>[0] extends infer Fields extends object
    ? Fields
    : unknown);
}[Code];

const SIGNS_OF_USE: readonly Code[] = [
  "approval-void",
  "no-longer-a-leak",
  "not-overruled",
  "volume-offered",
  "volume-bound",
  "claim-appeared",
  "claim-owned",
  "claim-wanted",
  "storage-named",
  "disk-attached",
  "marked",
  "maker-signed",
];

/**
 * Whether a delete stopped because something uses or needs the storage. If so, the user should not be advised to retry.
 */
export const showsUse = (reason: StopReason | undefined): boolean => SIGNS_OF_USE.some((code) => code === reason?.code);

export const describeStop = (reason: StopReason): string =>
  withoutBackticks((WORDING[reason.code] as (fields: StopReason) => string)(reason));

/** Thrown when one of an action's safety checks fails. The action ends, and the user is told the reason. */
export class Stop extends Error {
  override name = "Stop";
  readonly reason: StopReason;

  constructor(reason: StopReason) {
    super(describeStop(reason));
    this.reason = reason;
  }
}
