import type { Volume } from "../../model/inventory.ts";
import { describeBacking, path } from "../../model/names.ts";
import { command } from "../../util/shell.ts";
import { excerpt } from "../../util/text.ts";
import { formatDay } from "../../util/time.ts";
import { type Chain, changedAt } from "../join/chain.ts";
import type { ClusterIndex } from "../join/cluster-index.ts";
import type { StorageGraph } from "../join/storage-graph.ts";
import { deleteIfItFrees, howToRemove } from "./removal.ts";
import type { WasteRule } from "./rule.ts";

function findUnboundVolume(
  chain: Chain,
  graph: StorageGraph,
): { clusterIndex: ClusterIndex; volume: Volume; evidence: string[] } | undefined {
  const { clusterIndex, volume, claim } = chain;
  if (!clusterIndex || !volume || claim || volume.phase === "Bound") return undefined;
  // The minimum age does not apply to a PV that a pv-auditor delete has reserved or put in quarantine, because the PV
  // was already a leak when the delete began.
  if (!volume.releasedFrom && !volume.quarantine && !graph.isSettled(changedAt(volume))) return undefined;
  const since = volume.phaseSince ? ` since ${formatDay(volume.phaseSince)}` : "";
  const evidence = [`PV ${volume.name} has been ${volume.phase}${since}, with reclaim policy ${volume.policy}.`];
  if (volume.message) evidence.push(`The PV's status says: ${excerpt(volume.message, 500)}`);
  const successor = clusterIndex.successor(volume);
  if (successor)
    evidence.push(
      `PVC ${formerClaim(volume)} was made again, on the new PV ${successor.name}. This old PV may hold the only copy of the data.`,
    );
  return { clusterIndex, volume, evidence };
}

const formerClaim = ({ claimRef }: Volume): string => (claimRef ? path(claimRef) : "(unrecorded)");

export const releasedVolume: WasteRule = (chain, graph) => {
  const found = findUnboundVolume(chain, graph);
  if (found?.volume.policy !== "Retain") return undefined;
  const { clusterIndex, volume, evidence } = found;
  if (volume.phase !== "Released" && !volume.releasedFrom) return undefined;
  const claim = formerClaim(volume);
  const successor = clusterIndex.successor(volume);
  return {
    rule: "released-volume",
    verdict: "leak",
    cause: successor ? "Reinstalled on a fresh volume" : "Retained after its claim",
    summary: successor
      ? `PVC ${claim} was made again, on a new PV. The old PV has the reclaim policy Retain, so it is still there, and may hold the only copy of the data.`
      : `PVC ${claim} was deleted. Its PV has the reclaim policy Retain, so the data is still at ${describeBacking(volume.backing)}.`,
    evidence,
    remedy: `${howToReuse(volume, clusterIndex)} If nobody needs the data, ${howToRemove(chain, graph)}.`,
    prevention: howNotToRetain(volume, clusterIndex),
    actions: [...deleteIfItFrees(chain), ...(volume.claimRef ? ["rebind" as const] : [])],
    doubts: graph.coverage.inCluster(clusterIndex, ["claims"]),
    ...(volume.releasedFrom && {
      cause: "Delete not finished",
      summary: `A delete of ${claim} began and has not finished: the PVC is gone, and the data is still at ${describeBacking(volume.backing)}.`,
      remedy: `To get the PVC back, use Restore on the web page of the unfinished delete, or run pv-auditor restore. To finish deleting, ${howToRemove(chain, graph)}.`,
      prevention: "When a delete stops half-way, either run it again or restore it.",
    }),
    ...(volume.quarantine && {
      cause: "In quarantine",
      summary: `The storage of PVC ${claim} was deleted, and is in quarantine until ${volume.quarantine.lastDay}. It takes space until the quarantine ends.`,
      remedy: `To get the data back, run ${command`pv-auditor restore ${volume.name}`}. If not, a delete that was approved in the web dashboard finishes by itself. To finish one that was started on the command line, run ${command`pv-auditor expire`}.`,
      actions: [],
    }),
  };
};

function howToReuse(volume: Volume, clusterIndex: ClusterIndex): string {
  const { claimRef } = volume;
  if (!claimRef) return "To use the data again, make a PVC whose volumeName is this PV.";
  if (clusterIndex.successor(volume))
    return `To use the data again, use the action "rebind". It sets the new PV to keep its data (Retain), and shows how to switch the PVC back to the old PV.`;
  const isGone = clusterIndex.namespaces.size > 0 && !clusterIndex.namespaces.has(claimRef.namespace);
  return `To use the data again, ${isGone ? `make namespace ${claimRef.namespace} again, and ` : ""}use the action "rebind", which lets a new PVC named ${path(claimRef)} bind to this PV.`;
}

function howNotToRetain({ provisioner, className }: Volume, clusterIndex: ClusterIndex): string {
  const policy = clusterIndex.classes.get(className ?? "")?.policy;
  if (!provisioner || !className)
    return 'When you delete a PVC for good, delete its PV and the data too. If the app will be installed again, use pv-auditor\'s action "rebind", which lets a new PVC of the same name bind to the old PV.';
  if (policy === "Retain")
    return `Use a StorageClass with reclaimPolicy: Delete for data that need not outlive its PVC, and use "${className}" only for data that must. A StorageClass's policy cannot be edited, so make a new one.`;
  if (policy)
    return `StorageClass "${className}" has the reclaim policy ${policy}, so this PV was set to Retain later, by a person or an operator, or the StorageClass was replaced. Whoever sets Retain must also remove the PV.`;
  return "Use a StorageClass with reclaimPolicy: Delete for data that need not outlive its PVC.";
}

export const failedReclaim: WasteRule = (chain, graph) => {
  const found = findUnboundVolume(chain, graph);
  if (!found) return undefined;
  const { clusterIndex, volume, evidence } = found;
  const { phase, policy, provisioner } = volume;
  if (phase !== "Failed" && !(phase === "Released" && policy === "Delete")) return undefined;
  const isRetained = policy === "Retain";
  const why =
    phase === "Failed"
      ? "no storage driver could delete or wipe the PV's data"
      : `${provisioner ?? "its driver"} is not running, or could not delete it`;
  const driverWill = provisioner && policy === "Delete" && !chain.disk;
  return {
    rule: "failed-reclaim",
    verdict: "leak",
    cause: "Reclaim failed",
    summary: isRetained
      ? `PVC ${formerClaim(volume)} was deleted, and Kubernetes failed to remove its data. The PV's reclaim policy has since been set to Retain, so the data stays.`
      : `PVC ${formerClaim(volume)} was deleted, but its PV's reclaim policy ${policy} was never carried out: ${why}.`,
    evidence,
    // The reclaim policy Delete shows that the PVC's owner has already given up the data, so there is no need to wait
    // before calling the PV a leak.
    skipsQuietPeriod: policy === "Delete" ? "always" : undefined,
    warning: isRetained
      ? undefined
      : "Kubernetes may still remove this PV's data at any moment. If the data matters, protect the PV first, by setting its reclaim policy to Retain.",
    remedy: `See ${command`kubectl describe pv ${volume.name}`} for the reason. ${
      driverWill
        ? `Fix ${provisioner}, and it will remove the data.`
        : `If nobody needs the data, ${howToRemove(chain, graph)}.`
    }`,
    prevention: provisioner
      ? `Keep the storage driver ${provisioner} running, with permission to delete storage, until the last PVC is gone.`
      : "Set spec.persistentVolumeReclaimPolicy: Retain on PVs that you make by hand, since no driver may be able to delete their data.",
    actions: [...(chain.disk ? deleteIfItFrees(chain) : []), ...(isRetained ? [] : ["protect" as const])],
    doubts: graph.coverage.inCluster(clusterIndex, ["claims"]),
  };
};

export const unclaimedVolume: WasteRule = (chain, graph) => {
  const found = findUnboundVolume(chain, graph);
  if (found?.volume.phase !== "Available") return undefined;
  const { volume, evidence } = found;
  const reservedFor = volume.claimRef && path(volume.claimRef);
  return {
    rule: "unclaimed-volume",
    verdict: reservedFor ? "kept" : "idle",
    cause: reservedFor ? "Reserved for a claim" : "Never claimed",
    summary: reservedFor
      ? `PV ${volume.name} is reserved for PVC ${reservedFor}, which has not bound it yet.`
      : `PV ${volume.name} is not used by any PVC (its status is Available), and any matching PVC may take it.`,
    evidence,
    remedy: `Create the PVC that this PV is meant for. If no PVC will use it, remove the PV and the data at ${describeBacking(volume.backing)}.`,
    prevention: "Make PVs together with their PVCs, or let a StorageClass make them on demand.",
    actions: [],
    doubts: [],
  };
};
