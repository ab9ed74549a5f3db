import { originOfDisk } from "../../model/cloud-rules.ts";
import { byGap } from "../../model/gaps.ts";
import { describeBacking, path, shortName } from "../../model/names.ts";
import type { Offer } from "../../model/report.ts";
import { describeWithheld, type Withheld } from "../../model/withheld.ts";
import { formatList } from "../../util/lists.ts";
import { command } from "../../util/shell.ts";
import { compare } from "../../util/text.ts";
import { keepMarksOn } from "../evidence/keep-marks.ts";
import type { Chain } from "../join/chain.ts";
import type { StorageGraph } from "../join/storage-graph.ts";
import { setPolicy } from "./advice.ts";

/** Offers the `delete` action only if deleting would really free the storage. */
export function deleteIfItFrees({ volume, disk }: Chain): Offer[] {
  const frees = disk ? disk.status === "detached" : volume?.provisioner && volume.backing.type !== "disk";
  return frees ? ["delete"] : [];
}

/** Returns the reason why a finding about leaked storage does not offer the `delete` action. */
export function whyNoDelete({ volume, disk, candidates, driverVolume }: Chain): Withheld {
  if (volume?.quarantine) return { code: "in-quarantine", detail: volume.quarantine.lastDay };
  if (disk) return { code: "disk-not-available", state: disk.state };
  if (!volume) return { code: driverVolume ? "no-volume" : "is-snapshot" };
  if (volume.backing.type === "disk") return { code: candidates?.length ? "vague-handle" : "disk-not-read" };
  return { code: volume.provisioner ? "left-to-driver" : "made-by-hand" };
}

/**
 * Returns the reasons why a leak cannot be deleted yet. For example, a PV that the audit could not read may refer to
 * the same data. A running Velero restore also blocks deletes, because it creates PVCs long before the workloads that
 * use them.
 */
export function obstaclesToDelete(chain: Chain, graph: StorageGraph): Withheld[] {
  const { clusterIndexes, coverage } = graph;
  const gaps = [
    ...coverage.inAnyCluster(chain, ["volumes", "restores"]),
    ...coverage.failuresInAnyCluster(chain, ["pods", "workloads"]),
  ];
  const obstacles: Withheld[] = [
    ...clusterIndexes.flatMap(({ name: cluster, inventory: { restores } }) =>
      restores.map((restore) => ({ code: "velero-restore", cluster, restore: path(restore) }) as const),
    ),
    ...gaps.sort(byGap).map((gap) => ({ code: "coverage-gap", gap }) as const),
    // A `pv-auditor/keep` label, annotation or tag blocks a delete even after its end date has passed. The IAM policy
    // and the Kubernetes admission policy both refuse to let pv-auditor delete storage that has one.
    ...(keepMarksOn(chain).length > 0 ? [{ code: "keep-mark-left" } as const] : []),
    ...(chain.disk?.undeletable ? [{ code: "undeletable", detail: chain.disk.undeletable } as const] : []),
    ...(isAmbiguous(chain) ? [{ code: "vague-handle" } as const] : []),
    ...(isOutOfReach(chain, graph) ? [{ code: "not-tagged" } as const] : []),
  ];
  const byText = new Map(obstacles.reverse().map((obstacle) => [describeWithheld(obstacle), obstacle]));
  return [...byText]
    .sort(([a], [b]) => compare(a, b))
    .slice(0, MOST_OBSTACLES)
    .map(([, obstacle]) => obstacle);
}

const MOST_OBSTACLES = 5;

const isAmbiguous = ({ isGuess, candidates = [] }: Chain): boolean => isGuess || candidates.length > 0;

const isOutOfReach = ({ disk }: Chain, { options }: StorageGraph): boolean =>
  Boolean(options.onlyKubernetesDisks && disk && !originOfDisk(disk).isForVolume);

/** Returns advice on how to delete unwanted storage, as a clause that follows "If the data is not needed,". */
export function howToRemove(chain: Chain, graph: StorageGraph): string {
  const { volume, disk, claim } = chain;
  const obstacles = obstaclesToDelete(chain, graph).map(describeWithheld);
  if (keepMarksOn(chain).length > 0)
    return 'first use the action "unkeep" to remove the expired pv-auditor/keep label, annotation or tag';
  if (isOutOfReach(chain, graph))
    return "delete the disk with your own cloud credentials, because pv-auditor is configured to delete only disks that Kubernetes tagged";
  if (disk?.undeletable)
    return `remove the disk by hand: pv-auditor will not delete it, since the disk ${disk.undeletable}`;
  if (isAmbiguous(chain))
    return "find out which disk the PV's volumeHandle refers to, then delete that disk and the PV by hand";
  if (obstacles.length > 0)
    return `wait, and audit again once the following no longer blocks the delete: ${formatList(obstacles)}`;
  if (disk?.status === "detached")
    return `have pv-auditor delete the storage: it snapshots ${shortName(disk.id)} first, and the snapshot can be restored`;
  if (disk)
    return `look at ${disk.id} in ${disk.cloud.advice.service}: it is in state ${disk.state}, so it cannot be snapshotted and deleted`;
  if (!volume)
    return "audit again with the cluster's PVs included (kubectl get pv), to learn how to remove the storage";
  if (volume.backing.type === "disk")
    return `audit again with a list of disks that has ${describeBacking(volume.backing).replace("disk ", "")}`;

  const dropClaim = claim ? `run ${command`kubectl delete pvc -n ${claim.namespace} ${claim.name}`}` : "";
  if (!volume.provisioner)
    return `${dropClaim && `${dropClaim}, `}remove the data at ${describeBacking(volume.backing)} yourself, then run ${command`kubectl delete pv ${volume.name}`}; the PV was made by hand, so deleting it frees nothing`;
  const steps = [volume.policy !== "Delete" && `run ${setPolicy(volume.name, "Delete")}`, dropClaim].filter(Boolean);
  return `have pv-auditor delete it: that puts the PV in quarantine first, from which it can be restored. To skip the quarantine, ${steps.join(", then ")} and let ${volume.provisioner} remove the data and the PV (no snapshot is taken). Do not delete the PV by hand: the provisioner might then never remove the data at ${describeBacking(volume.backing)}`;
}
