import { type Chain, diskIdOf, regionOf } from "../audit/join/chain.ts";
import type { StorageGraph } from "../audit/join/storage-graph.ts";
import { EXTERNAL_DRIVERS, NODE_LOCAL_PROVISIONERS, RECLAIM_FINALIZERS } from "../audit/knowledge/drivers.ts";
import { parseShareHandle } from "../audit/knowledge/file-shares.ts";
import { ifRetainIsUndone, setPolicy } from "../audit/rules/advice.ts";
import type { CloudRules } from "../model/cloud-rules.ts";
import type { Member, Volume } from "../model/inventory.ts";
import { describeBacking, path } from "../model/names.ts";
import { formatList } from "../util/lists.ts";
import { command } from "../util/shell.ts";
import { sentence } from "../util/text.ts";
import type { ClaimFate } from "./claims.ts";
import type { Prediction } from "./forecast.ts";
import type { Going } from "./removal.ts";

export type VolumeChain = Chain & { volume: Volume };

export const adviseProtecting = (volume: Volume): string =>
  `To keep the data, first run ${setPolicy(volume.name, "Retain")}.${ifRetainIsUndone(volume)}`;

const AUDIT_AFTERWARDS = "Audit afterwards, to see what is left.";

/** Whether a PV's data may be destroyed when its PVC is deleted. */
export const isAtStake = (volume: Volume): boolean => volume.policy !== "Retain";

/**
 * Qualifies the forecast for a PV whose disk the cloud's list lacks. Either the disk is gone, or the list is stale,
 * filtered or of another account. A PV that is mounted shows that the list is wrong.
 */
export function despiteMissingDisk(prediction: Prediction, { volume }: VolumeChain, isMounted: boolean): Prediction {
  if (isMounted) return prediction;
  return {
    fate: "unknown",
    why: `${prediction.why} But ${describeBacking(volume.backing)} is not in the list of disks, so either it is already gone or that list is out of date.`,
    advice: prediction.advice,
  };
}

/** What a PV's policy does to its data once its PVC has gone. */
function reclaim(
  { policy, provisioner, backing }: Volume,
  source: Member["source"],
): { destroys?: boolean; clause: string } {
  const data = describeBacking(backing);
  if (policy === "Recycle")
    return source === "nfs" || source === "hostPath"
      ? { destroys: true, clause: `Its PV's reclaim policy is Recycle, which wipes ${data}` }
      : { destroys: false, clause: "Kubernetes cannot Recycle this kind of volume, so it turns Failed" };
  if (policy !== "Delete") return { destroys: false, clause: `Its PV's reclaim policy is Retain, which keeps ${data}` };
  if (provisioner || source === "csi" || backing.type === "disk")
    return { destroys: true, clause: `Its PV's reclaim policy is Delete, which destroys ${data}` };
  // Kubernetes itself deletes a host path only under /tmp.
  const hasNoDeleter =
    backing.type === "nfs" ||
    (backing.type === "node-path" && !(source === "hostPath" && backing.path.startsWith("/tmp/")));
  return hasNoDeleter
    ? {
        destroys: false,
        clause:
          "Its PV's reclaim policy is Delete, but it was made by hand and nothing can carry that out, so it turns Failed",
      }
    : { clause: "Its PV's reclaim policy is Delete, and it was made by hand, so its storage's plugin decides" };
}

export interface Circumstances {
  /** What happens to the PV's PVC. Absent if it has none, or if the PVC is not touched. */
  claim?: ClaimFate;
  /** Set if the PersistentVolume itself is deleted. */
  going?: Going;
  source: Member["source"];
}

export function fateOfVolume(
  chain: VolumeChain,
  { claim, going, source }: Circumstances,
  graph: StorageGraph,
): Prediction | undefined {
  const { volume } = chain;
  const { destroys, clause } = reclaim(volume, source);
  const honoursPolicy = volume.finalizers.some((name) => RECLAIM_FINALIZERS.includes(name));
  const ifInDoubt = destroys === false ? `Either way the data stays. ${AUDIT_AFTERWARDS}` : adviseProtecting(volume);

  if (claim?.state === "unknown" && claim.isUnusedIfKept && destroys === false)
    return { fate: "left", why: `${sentence(claim.why)} ${clause} either way.`, advice: AUDIT_AFTERWARDS };
  if (claim?.state === "unknown")
    return {
      fate: "unknown",
      why: `${sentence(claim.why)} ${clause} if the PVC is deleted.`,
      advice: [ifInDoubt, claim.hint].filter(Boolean).join(" "),
    };
  if (claim?.state === "unused")
    return { fate: "left", why: sentence(claim.why), advice: adviseRemovingClaim(chain, destroys) };
  if (claim?.state === "deleted") {
    const held =
      claim.heldBy.length > 0
        ? ` ${formatList(claim.heldBy)} still mounts it, which only delays that until the pod stops.`
        : "";
    const why = `${sentence(claim.why)}${held} ${clause}.`;
    if (destroys === false)
      return {
        fate: "left",
        why: why + describeAftermath(volume, going),
        advice: adviseRemovingStorage(chain, going, graph),
      };
    if (going && volume.policy === "Delete" && !honoursPolicy)
      return {
        fate: "unknown",
        why: `${why} But the PV is deleted too, and if that comes first, the storage is left.`,
        advice: ifInDoubt,
      };
    return { fate: destroys ? "destroyed" : "unknown", why, advice: ifInDoubt };
  }
  if (!going || (volume.phase === "Bound" && destroys === false)) return undefined;
  if (volume.phase === "Bound")
    return {
      fate: "unknown",
      why: `${sentence(going.why)} It stays Terminating until its PVC is deleted, and that cannot be undone. ${clause}, unless the PV has gone first.`,
      advice: ifInDoubt,
    };
  if (!going.sure) return { fate: "unknown", why: sentence(going.why), advice: ifInDoubt };
  return destroys && honoursPolicy && volume.phase === "Released"
    ? { fate: "destroyed", why: `${sentence(going.why)} ${clause}.`, advice: ifInDoubt }
    : {
        fate: "left",
        why: `${sentence(going.why)} That does not remove ${describeBacking(volume.backing)}.`,
        advice: adviseRemovingStorage(chain, going, graph),
      };
}

function describeAftermath(
  { policy, provisioner, claimRef, owners, backing }: Volume,
  going: Going | undefined,
): string {
  if (going || policy !== "Retain" || !claimRef) return "";
  const reinstall = provisioner
    ? " A new PVC of the same name gets a fresh, empty PV."
    : ` The PV stays Released, and a new PVC ${path(claimRef)} cannot bind to it until it is rebound.`;
  const owner = owners[0] ? ` Its reference to ${owners[0].kind} ${owners[0].name} does not remove it.` : "";
  return `${reinstall}${owner}${backing.type === "node-path" ? " Its folder goes on filling the node's disk." : ""}`;
}

const fix = (volume: Volume, action: string): string =>
  command`pv-auditor fix ${volume.name} --action ${action} --min-age 0`;

function adviseRemovingClaim({ claim, volume }: VolumeChain, destroys: boolean | undefined): string {
  const remove = command`kubectl delete pvc -n ${claim?.namespace ?? ""} ${claim?.name ?? ""}`;
  if (destroys) return `If nobody needs the data, afterwards run ${remove}.`;
  return `If nobody needs the data, afterwards run ${remove} and then ${fix(volume, "delete")}.`;
}

function adviseRemovingStorage(chain: VolumeChain, going: Going | undefined, graph: StorageGraph): string {
  const { volume } = chain;
  const diskId = diskIdOf(chain);
  if (going && diskId)
    return `If nobody needs the data, afterwards run ${graph.clouds.of(diskId).advice.deleteDisk(diskId, regionOf(chain))}.`;
  const byHand = `remove it from ${describeBacking(volume.backing)} yourself`;
  if (going) return `If nobody needs the data, ${byHand}.`;
  const remove =
    diskId || volume.provisioner
      ? `afterwards run ${fix(volume, "delete")}`
      : `${byHand}, and run ${command`kubectl delete pv ${volume.name}`}`;
  const stranding =
    volume.backing.type === "node-path" && volume.provisioner
      ? " Deleting the PV with kubectl would leave its folder behind for good."
      : "";
  return `If nobody needs the data, ${remove}.${stranding} To use it again, run ${fix(volume, "rebind")}.`;
}

/**
 * What happens to a PV's data when its cluster is torn down. No provisioner runs then, so the reclaim policy is
 * ignored, and only the data's location counts.
 */
export function fateAtTeardown(chain: VolumeChain, graph: StorageGraph): Prediction {
  const { volume, clusterIndex } = chain;
  const { backing, provisioner = "" } = volume;
  const nodes = clusterIndex?.inventory.nodes ?? [];
  const data = describeBacking(backing);
  const copy = "To keep the data, first copy it out of the cluster.";
  const left = (): Prediction => ({
    fate: "left",
    why: `No provisioner runs in a teardown, so ${data} stays, whatever its policy.`,
    advice: adviseRemovingStorage(chain, { sure: true, why: "" }, graph),
  });

  if (backing.type === "node-path" || NODE_LOCAL_PROVISIONERS.test(provisioner))
    return nodes.some(({ instanceId }) => instanceId)
      ? { fate: "destroyed", why: `Its data is at ${data}, and the cloud deletes the nodes.`, advice: copy }
      : { fate: "unknown", why: `Its data is at ${data}, and lasts only if that machine's disk does.`, advice: copy };
  if (nodes.some(({ labels }) => "kops.k8s.io/instancegroup" in labels) && backing.type === "disk")
    return {
      fate: "unknown",
      why: "kops manages the cluster, and deletes the disks that are tagged as the cluster's.",
      advice: copy,
    };

  const cloud = cloudHolding(chain, graph);
  if (cloud) {
    const { goesWithCluster = () => false, advice } = cloud;
    const goes = goesWithCluster(chain.volume.backing, nodes);
    if (goes === false) return left();
    return {
      fate: goes ? "destroyed" : "unknown",
      why: goes
        ? `${advice.clusterService} deletes its node ${advice.container}, and ${data} is in it, whatever its policy.`
        : `The nodes do not show whether ${data} is in a node ${advice.container}, which ${advice.clusterService} would delete.`,
      advice: `To keep the data, first snapshot it into another ${advice.container}.`,
    };
  }
  const isOutside =
    backing.type === "nfs"
      ? !/\.svc(\.|$)/.test(backing.server) && !/nfs-(server|provisioner)/.test(provisioner)
      : backing.type === "csi" && EXTERNAL_DRIVERS.test(backing.driver);
  return isOutside
    ? left()
    : { fate: "unknown", why: `Its data, at ${data}, may be kept by the cluster's own nodes.`, advice: copy };
}

/**
 * The cloud that could delete this storage along with the cluster: a disk's own, or for a file share that of the nodes.
 */
function cloudHolding(
  { volume: { backing }, clusterIndex }: VolumeChain,
  { clouds }: StorageGraph,
): CloudRules | undefined {
  if (backing.type === "disk") return clouds.of(backing.id);
  const machine = clusterIndex?.inventory.nodes.find(({ instanceId }) => instanceId)?.instanceId;
  return machine && backing.type === "csi" && parseShareHandle(backing)?.group ? clouds.of(machine) : undefined;
}
