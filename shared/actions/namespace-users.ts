import type { Named } from "../audit/inventory.ts";
import { onceEach } from "../audit/once.ts";
import { SECOND } from "../config/duration.ts";
import type { ClusterObjects, NamespaceUsers } from "../kubernetes/objects.ts";

export type ReadUsers = (cluster: ClusterObjects, claim: Named) => Promise<NamespaceUsers>;

/** Up to this many claims of one namespace are no burden, and each check of theirs gets a list of its own. */
const FEW_CLAIMS = 10;
const GOOD_FOR_MS = 10 * SECOND;

interface Shared {
  claims: Set<string>;
  furtherPages: number;
  last?: { users: Promise<NamespaceUsers>; uses: number; staleAt: number };
}

/**
 * Kubernetes cannot list the pods of one claim, so a batch in a large namespace would list all of it for every claim.
 * Here a list serves as many checks as it has pages. So a check costs one page on average, and a list of one page is
 * never shared. A pod that a shared list misses is seen in the next round, before the volume or disk is removed.
 */
export function sharedInLargeNamespaces(read: ReadUsers, now: () => number): ReadUsers {
  const namespacesOf = onceEach<ClusterObjects, Map<string, Shared>>(() => new Map());
  return (cluster, claim) => {
    const shared: Shared = namespacesOf(cluster).get(claim.namespace) ?? { claims: new Set(), furtherPages: 0 };
    namespacesOf(cluster).set(claim.namespace, shared);
    shared.claims.add(claim.name);
    const { last } = shared;
    if (last && shared.claims.size > FEW_CLAIMS && last.uses <= shared.furtherPages && now() <= last.staleAt) {
      last.uses++;
      return last.users;
    }
    const fresh = { users: read(cluster, claim), uses: 1, staleAt: Number.POSITIVE_INFINITY };
    fresh.users.then(
      ({ furtherPages }) => {
        shared.furtherPages = furtherPages;
        fresh.staleAt = now() + GOOD_FOR_MS;
      },
      () => {
        fresh.staleAt = Number.NEGATIVE_INFINITY;
      },
    );
    shared.last = fresh;
    return fresh.users;
  };
}
