import { path } from "../../model/names.ts";
import { formatList } from "../../util/lists.ts";
import { memoize } from "../../util/memoize.ts";
import { command, commandOf } from "../../util/shell.ts";
import { formatDay, SECOND } from "../../util/time.ts";
import type { StorageGraph } from "../join/storage-graph.ts";
import { wayBackOf } from "../join/ways-back.ts";
import { KEEP } from "../knowledge/marks.ts";
import type { Rule } from "./rule.ts";

const restoredSnapshotsIn = memoize(
  ({ chains }: StorageGraph) => new Set(chains.flatMap(({ disk }) => disk?.sourceSnapshot ?? [])),
);

/**
 * Reports a PVC that pv-auditor deleted and can still restore, if a pod or workload asks for that PVC or a new PVC has
 * taken its name.
 */
export const deletedButWanted: Rule = (chain, graph) => {
  const { clusterIndex, volume } = chain;
  const wayBack = wayBackOf(chain);
  if (!clusterIndex || !wayBack || graph.coverage.lacks(clusterIndex, "claims")) return undefined;
  const { claim, deletedAt, name } = wayBack;
  const deleted = `pv-auditor deleted the storage of PVC ${path(claim)} on ${formatDay(deletedAt)}`;
  const common = {
    rule: "deleted-but-wanted" as const,
    verdict: "broken" as const,
    evidence: [
      volume ? `PV ${name} is in quarantine, and still has the data.` : `Safety snapshot ${name} has the data.`,
    ],
    prevention: `Add the label ${KEEP} to any PVC that is used only now and then.`,
    actions: [],
  };

  const namesake = clusterIndex.claim(claim);
  if (!namesake) {
    const users = clusterIndex.whoAsksFor(claim, deletedAt);
    if (users.length === 0) return undefined;
    // If the PV had no PVC when it went into quarantine, a restore makes a PVC only when --as gives it a name.
    const restore = commandOf([
      "pv-auditor",
      "restore",
      name,
      ...(volume && !volume.releasedFrom ? ["--as", path(claim)] : []),
    ]);
    return {
      ...common,
      cause: "Deleted, and asked for again",
      summary: `${formatList(users)} now asks for a PVC that is gone: ${deleted}. The data can still be restored.`,
      remedy: `Run ${restore}. The data is kept for as long as a pod asks for it.`,
    };
  }
  // If pv-auditor reserved the old PV for the PVC's name while deleting the PVC, a new PVC with that name and no PV yet
  // is about to bind to the old PV, and so will get the old data.
  const hasTheData = volume
    ? volume.releasedFrom !== undefined && (namesake.volumeName ?? name) === name
    : restoredSnapshotsIn(graph).has(name);
  if (hasTheData || namesake.createdAt < deletedAt - SECOND || namesake.deletedAt !== undefined) return undefined;
  const beside = `${claim.namespace}/${claim.name.slice(0, 240)}-restored`;
  return {
    ...common,
    cause: "Deleted, and replaced by an empty PVC",
    summary: `A new PVC ${path(claim)} was made on ${formatDay(namesake.createdAt)}, and does not have the old data: ${deleted}.`,
    remedy: `If the app needs the old data, restore it beside the new PVC with ${command`pv-auditor restore ${name} --as ${beside}`}. If not, there is nothing to do, and the old data expires as planned.`,
  };
};
