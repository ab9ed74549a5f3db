import type { ClusterObjects } from "../kubernetes/client/cluster-objects.ts";
import type { Action } from "./action.ts";
import type { LiveScope } from "./live-scope.ts";
import { Stop } from "./stops.ts";

export const clusterUidOf = ({ plan, saved }: Action): string | undefined =>
  saved.clusterUid || saved.clusters?.[plan.target.cluster ?? ""];

/**
 * Returns the current name of the cluster with this uid. Throws if no cluster matches and some cluster could not be
 * reached, because that one might be the match.
 */
export async function findCluster(liveScope: LiveScope, formerName: string, uid: string): Promise<string | undefined> {
  const names = liveScope.clusterNames.toSorted((a, b) => Number(b === formerName) - Number(a === formerName));
  const errors: unknown[] = [];
  for (const name of names)
    if ((await liveScope.clusterUid(name).catch((error) => void errors.push(error))) === uid) return name;
  if (errors.length > 0) throw errors[0];
  return undefined;
}

/**
 * Finds an action's cluster by uid, because cluster names can be changed and re-used. If the lookup fails, the error is
 * not thrown until a step calls `cluster()`. Steps that need only the disk can therefore still run.
 */
export async function locateCluster(
  action: Action,
  liveScope: LiveScope,
  undone: () => Promise<Action | undefined>,
): Promise<{ name?: string; cluster(): ClusterObjects }> {
  const { cluster: formerName } = action.plan.target;
  try {
    if (formerName === undefined) throw new Error("this step needs a cluster, but the approved plan names none");
    const source = !clusterUidOf(action) && action.plan.undoes ? await undone() : undefined;
    const isHere = liveScope.clusterNames.includes(formerName);
    const uid = clusterUidOf(source ?? action) ?? (isHere ? await liveScope.clusterUid(formerName) : undefined);
    action.saved.clusterUid = uid;
    const name = uid === undefined ? undefined : await findCluster(liveScope, formerName, uid);
    if (name === undefined) throw new Stop({ code: "cluster-not-found", cluster: formerName });
    return { name, cluster: () => liveScope.cluster(name) };
  } catch (error) {
    return {
      name: formerName,
      cluster() {
        throw error;
      },
    };
  }
}
