import { DEFAULT_SNAPSHOT_AGE_MS } from "../../model/options.ts";
import { memoize } from "../../util/memoize.ts";
import type { Chain } from "../join/chain.ts";
import type { StorageGraph } from "../join/storage-graph.ts";

const backupNamesIn = memoize(
  ({ clusterIndexes }: StorageGraph) =>
    new Set(clusterIndexes.flatMap(({ inventory }) => inventory.backups?.map(({ name }) => name) ?? [])),
);

export const isOldSnapshot = (takenAt: number, { options }: StorageGraph): boolean =>
  options.asOf.getTime() - takenAt >= (options.snapshotAgeMs ?? DEFAULT_SNAPSHOT_AGE_MS);

/**
 * Whether the storage is an old Velero snapshot whose Backup object is not in any audited cluster. Velero deletes a
 * snapshot when its Backup expires, so no audited cluster will ever delete this snapshot. The Backup may still exist in
 * another cluster or in a bucket.
 */
export function isForgottenByVelero({ snapshot, content }: Chain, graph: StorageGraph): boolean {
  const backup = snapshot?.cloud.snapshotOrigin(snapshot).veleroBackup;
  if (!snapshot || !backup || content || !isOldSnapshot(snapshot.createdAt, graph)) return false;
  const wereBackupsRead = graph.clusterIndexes.every(
    ({ inventory }) =>
      inventory.backups ?? !(inventory.runsVelero || inventory.unread.some(({ list }) => list === "backups")),
  );
  return graph.clusterIndexes.length > 0 && wereBackupsRead && !backupNamesIn(graph).has(backup);
}
