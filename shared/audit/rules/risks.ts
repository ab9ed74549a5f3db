import type { Volume } from "../../model/inventory.ts";
import { describeBacking, path } from "../../model/names.ts";
import { formatList } from "../../util/lists.ts";
import { memoize } from "../../util/memoize.ts";
import { type Chain, claimPathOf, livePods } from "../join/chain.ts";
import { isWanted } from "../join/cluster-index.ts";
import { ifRetainIsUndone, setPolicy } from "./advice.ts";
import type { Diagnosis, Rule } from "./rule.ts";

type Risk = Omit<Diagnosis, "verdict" | "actions" | "remedy"> & { remedy?: string };

const atRisk = (volume: Volume, risk: Risk): Diagnosis => ({
  ...risk,
  verdict: "at-risk",
  actions: ["protect"],
  evidence: [`PV ${volume.name} has reclaim policy ${volume.policy}.`, ...risk.evidence],
  remedy: `${risk.remedy ?? `Make the data outlive the PVC: use the action "protect", or run ${setPolicy(volume.name, "Retain")}. Running pods are not disturbed.`}${ifRetainIsUndone(volume)}`,
});

const describeDeletingClaim = (chain: Chain): string => {
  const claim = claimPathOf(chain);
  return claim ? `Deleting PVC ${claim}` : "Deleting the PVC that binds it";
};

export const recyclePolicy: Rule = (chain) => {
  const { clusterIndex, volume } = chain;
  if (volume?.policy !== "Recycle") return undefined;
  const storageClass = clusterIndex?.classes.get(volume.className ?? "");
  const canRecycle = volume.backing.type === "nfs" || volume.backing.type === "node-path";
  const misleads = storageClass?.policy === "Retain";
  return atRisk(volume, {
    rule: "recycle-policy",
    cause: "Recycle policy",
    summary: `${describeDeletingClaim(chain)} would ${canRecycle ? "wipe" : "have Kubernetes try to wipe"} ${describeBacking(volume.backing)}, because the PV's reclaim policy is Recycle${misleads ? ", whatever its StorageClass says" : ""}.`,
    evidence: [
      "The reclaim policy Recycle removes every file on the PV and then offers it to the next PVC.",
      ...(canRecycle
        ? []
        : [
            "Kubernetes can recycle only NFS and host paths. Any other PV keeps its data, and its status becomes Failed.",
          ]),
      ...(misleads
        ? [`StorageClass "${storageClass.name}" has the reclaim policy Retain, but only the PV's own policy counts.`]
        : []),
    ],
    prevention: "Write spec.persistentVolumeReclaimPolicy: Retain in the PV's manifest. Recycle is deprecated.",
  });
};

export const policyMismatch: Rule = (chain) => {
  const { clusterIndex, volume } = chain;
  if (volume?.policy !== "Delete") return undefined;
  const storageClass = clusterIndex?.classes.get(volume.className ?? "");
  if (storageClass?.policy !== "Retain") return undefined;
  return atRisk(volume, {
    rule: "policy-mismatch",
    cause: "Class says Retain, volume says Delete",
    summary: `${describeDeletingClaim(chain)} would destroy its data: StorageClass "${storageClass.name}" has the reclaim policy Retain, but its PV has Delete, and only the PV's policy counts.`,
    evidence: [
      `A StorageClass's reclaim policy is copied to a PV only when the PV is made. Either ${volume.provisioner ?? "the PV's author"} ignored that policy, or the StorageClass was replaced later.`,
    ],
    prevention: !volume.provisioner
      ? "Write spec.persistentVolumeReclaimPolicy: Retain in the PV's manifest: a PV that is made by hand does not inherit its StorageClass's reclaim policy."
      : `Make a test PVC in StorageClass "${storageClass.name}" and check its PV's persistentVolumeReclaimPolicy. If that is Delete, upgrade or replace the provisioner; if not, only the older PVs need to be set to Retain.`,
  });
};

export const misplacedPolicy: Rule = (chain) => {
  const { clusterIndex, claim, volume } = chain;
  if (!clusterIndex || !claim || volume?.policy !== "Delete" || !(clusterIndex.hasIgnoredRetain || claim.ignoredRetain))
    return undefined;
  const places = clusterIndex
    .memberships(claim)
    .filter(({ template }) => template.ignoredRetain)
    .map(({ workload, template }) => {
      return `${template.ignoredRetain} in the volumeClaimTemplates of ${workload.kind} ${path(workload)}`;
    });
  if (claim.ignoredRetain) places.push(`${claim.ignoredRetain} in PVC ${path(claim)}`);
  if (places.length === 0) return undefined;
  return atRisk(volume, {
    rule: "misplaced-policy",
    cause: "Retain written where it is ignored",
    summary: `${describeDeletingClaim(chain)} would destroy its data: Retain was written on the PVC or its template, where Kubernetes ignores it.`,
    evidence: [
      `The applied manifest sets Retain at ${formatList(places)}. PVCs have no such field, so it was dropped.`,
    ],
    prevention:
      "Remove the reclaim policy field from the PVC or its template, and set spec.storageClassName there to a StorageClass with reclaimPolicy: Retain. Apply with --validate=strict, which refuses unknown fields.",
  });
};

export const deletedOnScaleDown: Rule = (chain) => {
  const { clusterIndex, claim, volume } = chain;
  if (!clusterIndex?.deletesWhenScaled || !claim || volume?.policy !== "Delete") return undefined;
  const sets = clusterIndex
    .memberships(claim)
    .filter((member) => member.set.deletesWhenScaled && member.set.count === 1 && isWanted(member))
    .map(({ workload }) => `${workload.kind} ${path(workload)}`);
  if (sets.length === 0) return undefined;
  return atRisk(volume, {
    rule: "deleted-on-scale-down",
    cause: "Deleted when scaled to zero",
    summary: `Scaling ${formatList(sets)} to zero would delete PVC ${path(claim)}, and destroy the only copy of its data.`,
    evidence: [`${formatList(sets)} has one replica, and persistentVolumeClaimRetentionPolicy.whenScaled: Delete.`],
    prevention:
      "Set persistentVolumeClaimRetentionPolicy.whenScaled: Retain in the manifest, chart or operator that defines the StatefulSet.",
  });
};

export const terminatingInUse: Rule = (chain, graph) => {
  const { clusterIndex, claim, volume } = chain;
  const deletedAt = claim?.deletedAt ?? volume?.deletedAt;
  if (
    !clusterIndex ||
    !claim ||
    deletedAt === undefined ||
    graph.coverage.lacks(clusterIndex, volume ? "pods" : "volumes") ||
    !volume
  )
    return undefined;
  // A PVC or PV that is deleted together with its pods is part of an ordinary teardown. Terminating pods therefore
  // count as users only once the deletion has lasted longer than the minimum age.
  const users = livePods(chain).filter((pod) => pod.deletedAt === undefined || graph.isSettled(deletedAt));
  if (users.length === 0) return undefined;
  const what = claim.deletedAt === undefined ? `PV ${volume.name}` : `PVC ${path(claim)}`;
  const isRetained = volume.policy === "Retain";
  const loss = isRetained ? "the workload loses its storage" : "the data is destroyed";
  const when = claim.deletedAt === undefined ? "its PVC goes" : "that pod stops";
  return atRisk(volume, {
    rule: "terminating-in-use",
    cause: "Deleted while in use",
    summary: `${what} was deleted while a pod uses it, and ${loss} as soon as ${when}.`,
    evidence: [
      `The deleted PVC or PV still exists only because it is used by ${formatList(users.map((pod) => `Pod ${path(pod)}`))}.`,
      ...(clusterIndex.namespaces.get(claim.namespace)?.deletedAt
        ? [`Namespace ${claim.namespace} is being deleted too.`]
        : []),
    ],
    remedy: `Use the action "protect" before any pod restarts: it ${isRetained ? "" : "sets Retain and "}saves the manifests${chain.disk ? ", and marks the disk" : ""}. Kubernetes cannot undo a delete, so once the object has gone, put it back with Restore on the protect action's page, or with pv-auditor restore.`,
    prevention: `${isRetained ? "Keep" : "Use a StorageClass with reclaimPolicy: Retain for data that matters, and keep"} Helm or Argo CD from deleting the PVC, by annotating it with helm.sh/resource-policy: keep or argocd.argoproj.io/sync-options: Delete=false.`,
  });
};

const MOST_SHARERS_SHOWN = 10;

const nameOfSharer = ({ volume, clusterIndex }: Chain): string =>
  `PersistentVolume ${volume?.name} in cluster ${clusterIndex?.name}`;

const sortedNamesOf = memoize((sharers: readonly Chain[]) => [...new Set(sharers.map(nameOfSharer))].sort());

export const sharedDisk: Rule = (chain, graph) => {
  const { volume } = chain;
  if (volume?.policy !== "Delete") return undefined;
  // A PV that was made by hand for a path has no provisioner, so nothing would destroy its data.
  if (!volume.provisioner && volume.backing.type !== "disk" && volume.backing.type !== "csi") return undefined;
  const sharers = graph.sameData(chain);
  if (sharers.length < 2) return undefined;
  const names = sortedNamesOf(sharers);
  const shown = names
    .slice(0, MOST_SHARERS_SHOWN + 1)
    .filter((name) => name !== nameOfSharer(chain))
    .slice(0, MOST_SHARERS_SHOWN);
  if (shown.length === 0) return undefined;
  const more = names.length - 1 - shown.length;
  return atRisk(volume, {
    rule: "shared-disk",
    cause: "One disk, several volumes",
    summary: `${describeDeletingClaim(chain)} would destroy ${describeBacking(volume.backing)}, which another PV names too.`,
    evidence: [`The same storage is also named by ${shown.join(", ")}${more > 0 ? `, ${more} more` : ""}.`],
    prevention:
      "Before you point a second PV at a disk, as in an import or a migration, set spec.persistentVolumeReclaimPolicy: Retain on both PVs, and remove the old PV afterwards.",
  });
};
