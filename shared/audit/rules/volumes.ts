import type { Volume } from "../../model/inventory.ts";
import { describeBacking, path } from "../../model/names.ts";
import { command } from "../../util/shell.ts";
import { excerpt } from "../../util/text.ts";
import { day } from "../../util/time.ts";
import { type Chain, changedAt } from "../join/chain.ts";
import type { ClusterIndex } from "../join/cluster-index.ts";
import type { StorageGraph } from "../join/storage-graph.ts";
import { deleteIfItFrees, howToRemove } from "./removal.ts";
import type { WasteRule } from "./rule.ts";

function unbound(
  chain: Chain,
  graph: StorageGraph,
): { clusterIndex: ClusterIndex; volume: Volume; evidence: string[] } | undefined {
  const { clusterIndex, volume, claim } = chain;
  if (!clusterIndex || !volume || claim || volume.phase === "Bound") return undefined;
  // A volume that a delete has reserved skips the minimum age, because it was already a leak when the delete began.
  if (!volume.releasedFrom && !graph.isSettled(changedAt(volume))) return undefined;
  const since = volume.phaseSince ? ` since ${day(volume.phaseSince)}` : "";
  const evidence = [`Volume ${volume.name} has been ${volume.phase}${since}, with reclaim policy ${volume.policy}.`];
  if (volume.message) evidence.push(`Its status says: ${excerpt(volume.message, 500)}`);
  const successor = clusterIndex.successor(volume);
  if (successor)
    evidence.push(
      `Claim ${formerClaim(volume)} was made again, on the fresh volume ${successor.name}. This old volume may hold the only copy of the data.`,
    );
  return { clusterIndex, volume, evidence };
}

const formerClaim = ({ claimRef }: Volume): string => (claimRef ? path(claimRef) : "(unrecorded)");

export const releasedVolume: WasteRule = (chain, graph) => {
  const found = unbound(chain, graph);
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
      ? `Claim ${claim} was made again on a fresh volume, and Retain kept the old one, which may hold the only copy of its data.`
      : `Claim ${claim} was deleted, and Retain kept its volume and the data at ${describeBacking(volume.backing)}.`,
    evidence,
    remedy: `${howToReuse(volume, clusterIndex)} If nobody needs it, ${howToRemove(chain, graph)}.`,
    prevention: howNotToRetain(volume, clusterIndex),
    actions: [...deleteIfItFrees(chain), ...(volume.claimRef ? ["rebind" as const] : [])],
    unusedSince: volume.phaseSince,
    doubts: graph.coverage.inCluster(clusterIndex, ["claims"]),
    ...(volume.releasedFrom && {
      cause: "Delete not finished",
      summary: `A delete of ${claim} began and has not finished: the claim is gone, and the data is still at ${describeBacking(volume.backing)}.`,
      remedy: `To put it back, use Restore on that delete's page, or pv-auditor restore. To finish, ${howToRemove(chain, graph)}.`,
      prevention: "When a delete stops half-way, either run it again or restore it.",
      unusedSince: undefined,
    }),
  };
};

function howToReuse(volume: Volume, clusterIndex: ClusterIndex): string {
  const { claimRef } = volume;
  if (!claimRef) return "To use the data again, make a claim whose volumeName is this volume.";
  if (clusterIndex.successor(volume))
    return `To use the data again, rebind: it protects the fresh volume, and gives the steps to swap the two.`;
  const isGone = clusterIndex.namespaces.size > 0 && !clusterIndex.namespaces.has(claimRef.namespace);
  return `To use the data again, ${isGone ? `make namespace ${claimRef.namespace} again, and ` : ""}rebind the volume to ${path(claimRef)}.`;
}

function howNotToRetain({ provisioner, className }: Volume, clusterIndex: ClusterIndex): string {
  const policy = clusterIndex.classes.get(className ?? "")?.policy;
  if (!provisioner || !className)
    return "Remove the volume and its data in the same step that removes the claim, or rebind it when the app returns.";
  if (policy === "Retain")
    return `Use a class with reclaimPolicy: Delete for data that need not outlive its claim, and keep ${className} for data that must. A class's policy cannot be edited: make a new class.`;
  if (policy)
    return `Class ${className} says ${policy}, so this volume was set to Retain later, by a person or an operator, or the class was replaced. Whoever sets Retain must also remove the volume.`;
  return "Use a class with reclaimPolicy: Delete for data that need not outlive its claim.";
}

export const failedReclaim: WasteRule = (chain, graph) => {
  const found = unbound(chain, graph);
  if (!found) return undefined;
  const { clusterIndex, volume, evidence } = found;
  const { phase, policy, provisioner } = volume;
  if (phase !== "Failed" && !(phase === "Released" && policy === "Delete")) return undefined;
  const isRetained = policy === "Retain";
  const why =
    phase === "Failed"
      ? "no driver could reclaim the volume"
      : `${provisioner ?? "its driver"} is not running, or could not delete it`;
  const driverWill = provisioner && policy === "Delete" && !chain.disk;
  return {
    rule: "failed-reclaim",
    verdict: "leak",
    cause: "Reclaim failed",
    summary: isRetained
      ? `Claim ${formerClaim(volume)} was deleted, its reclaim failed, and the volume has since been set to Retain.`
      : `Claim ${formerClaim(volume)} was deleted, but policy ${policy} was never carried out: ${why}.`,
    evidence,
    warning: isRetained
      ? undefined
      : "The reclaim may still succeed at any moment, so protect the volume first if the data matters.",
    remedy: `See ${command`kubectl describe pv ${volume.name}`} for the reason. ${
      driverWill
        ? `Fix ${provisioner}, and it will remove the data.`
        : `If nobody needs the data, ${howToRemove(chain, graph)}.`
    }`,
    prevention: provisioner
      ? `Keep ${provisioner} running, and allowed to delete, until the last claim is gone.`
      : "Give volumes made by hand the policy Retain.",
    actions: [...(chain.disk ? deleteIfItFrees(chain) : []), ...(isRetained ? [] : ["protect" as const])],
    unusedSince: volume.phaseSince,
    doubts: graph.coverage.inCluster(clusterIndex, ["claims"]),
  };
};

export const unclaimedVolume: WasteRule = (chain, graph) => {
  const found = unbound(chain, graph);
  if (found?.volume.phase !== "Available") return undefined;
  const { volume, evidence } = found;
  const reservedFor = volume.claimRef && path(volume.claimRef);
  return {
    rule: "unclaimed-volume",
    verdict: reservedFor ? "kept" : "idle",
    cause: reservedFor ? "Reserved for a claim" : "Never claimed",
    summary: reservedFor
      ? `Volume ${volume.name} is reserved for claim ${reservedFor}, which has not bound it yet.`
      : `Volume ${volume.name} is Available, and any claim that fits may take it.`,
    evidence,
    remedy: `Make the claim that it is meant for. If none will come, remove the volume and the data at ${describeBacking(volume.backing)}.`,
    prevention: "Make volumes together with their claims, or let a storage class make them on demand.",
    actions: [],
    unusedSince: volume.phaseSince,
    doubts: [],
  };
};
