import type { Claim } from "../../model/inventory.ts";
import { resourceName } from "../../model/names.ts";
import { memoize } from "../../util/memoize.ts";
import { excerpt } from "../../util/text.ts";
import type { ClusterIndex } from "../join/cluster-index.ts";
import { findMark, PARKED_BY } from "../knowledge/marks.ts";
import { belongsToOperator } from "./creators.ts";
import { findKnownOperator, helmReleaseOf } from "./origins.ts";

/**
 * If a Helm release or an operator's custom object asked for a PVC to be kept and has since been deleted, returns a
 * clause that says so.
 */
export function findVanishedKeeper(claim: Claim, clusterIndex: ClusterIndex): string | undefined {
  const keeper = findMark(PARKED_BY, claim.labels, claim.annotations)?.mark.by;
  if (!keeper) return undefined;
  const release = keeper === "Helm" && helmReleaseOf(claim);
  if (release && !hasWorkloads(claim.namespace, clusterIndex))
    return `Helm release ${excerpt(release)}, which asked to keep it, seems to be gone, since no pod or workload in its namespace mounts any storage`;

  const { operator, object: name } = findKnownOperator(claim) ?? {};
  const { customKinds, forbidden = [] } = clusterIndex.inventory;
  if (
    !operator?.by.includes(keeper.replace(/^the /, "")) ||
    !name ||
    !customKinds ||
    forbidden.some((kind) => operator.kinds.includes(resourceName(kind)))
  )
    return undefined;
  const exists = clusterIndex.customObjects
    .get({ namespace: claim.namespace, name })
    .some((object) => belongsToOperator(object, operator));
  return exists ? undefined : `the ${operator.by}'s object ${excerpt(name)}, which asked to keep it, is gone`;
}

const namespacesWithWorkloads = memoize(
  ({ inventory }: ClusterIndex) =>
    new Set([...inventory.pods, ...inventory.workloads].map(({ namespace }) => namespace)),
);

/**
 * Whether a namespace may still have pods or workloads that mount storage. Helm records its releases in Secrets, which
 * an audit is not allowed to read. So an empty namespace is the only sign that a release was uninstalled.
 */
function hasWorkloads(namespace: string, clusterIndex: ClusterIndex): boolean {
  const isUnread = clusterIndex.inventory.unread.some(({ list }) => list === "pods" || list === "workloads");
  return isUnread || namespacesWithWorkloads(clusterIndex).has(namespace);
}
