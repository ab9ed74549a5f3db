import type { Examined } from "../audit/audit.ts";
import type { Backings } from "../audit/backings.ts";
import type { Chain } from "../audit/chain.ts";
import type { ClusterIndex } from "../audit/cluster-index.ts";
import type { DirectUsers } from "../audit/direct-users.ts";
import type { Namespace, Volume } from "../audit/inventory.ts";
import type { AuditOptions } from "../audit/options.ts";
import type { ClusterObjects } from "../kubernetes/objects.ts";
import type { Disks } from "../providers/provider.ts";
import { type ReadUsers, sharedInLargeNamespaces } from "./namespace-users.ts";

/** One scope, as actions see it. */
export interface LiveScope {
  clusterNames: readonly string[];
  /** The namespace of this name in each cluster that has one. */
  namespacesCalled(name: string): Promise<Namespace[]>;
  cluster(name: string): ClusterObjects;
  clusterUid(name: string): Promise<string>;
  /** The disks and snapshots of the area that this one is in. */
  disksBeside(resource: { id: string; region?: string }): Promise<Disks>;
  options: Omit<AuditOptions, "asOf">;
  audit(): Promise<FreshAudit>;
  /** Reads every cluster's volumes, uid and running Velero restores. Throws unless every cluster answers. */
  survey(): Promise<VolumeSurvey>;
  /** Reads every cluster's pods and workloads, which is slower than `survey`. Throws unless every cluster answers. */
  users(): Promise<Users>;
  /** Reads the pods and StatefulSets in a claim's namespace. */
  usersBeside: ReadUsers;
}

/** The pods and workloads of every cluster. */
export interface Users {
  clusterIndexes: readonly ClusterIndex[];
  direct: DirectUsers;
}

export interface FreshAudit {
  findings: ReadonlyMap<string, Examined>;
  /** The chain and the waste finding for a disk id or volume uid. */
  about(key: string): { chain?: Chain; waste?: Examined };
  failures: readonly string[];
  clusterUids: Record<string, string>;
}

/** What a delete's final checks need to know about the whole scope. */
export interface VolumeSurvey {
  volumes: Backings<{ cluster: string; volume: Volume }>;
  clusterUids: Record<string, string>;
  runningRestores: string[];
}

const SURVEY_GOOD_FOR_MS = 30_000;

/** Wraps a LiveScope for one round of steps, so that all its actions share one audit and any recent survey. */
export function forOneRound(liveScope: LiveScope, now: () => number): LiveScope {
  let audit: Promise<FreshAudit> | undefined;
  return {
    ...liveScope,
    audit: () => {
      audit ??= liveScope.audit();
      return audit;
    },
    clusterUid: memoized(liveScope.clusterUid),
    survey: cachedBriefly(liveScope.survey, now),
    users: cachedBriefly(liveScope.users, now),
    usersBeside: sharedInLargeNamespaces(liveScope.usersBeside, now),
  };
}

/** Callers share a read while it is in flight, and for a short time after. */
function cachedBriefly<Result>(read: () => Promise<Result>, now: () => number): () => Promise<Result> {
  let last: { result: Promise<Result>; staleAt: number } | undefined;
  return () => {
    if (!last || now() > last.staleAt) {
      const fresh = { result: read(), staleAt: Number.POSITIVE_INFINITY };
      const age = (): void => {
        fresh.staleAt = now() + SURVEY_GOOD_FOR_MS;
      };
      fresh.result.then(age, age);
      last = fresh;
    }
    return last.result;
  };
}

/** Asks at most once for each key. */
export function memoized<Value>(read: (key: string) => Promise<Value>): (key: string) => Promise<Value> {
  const answers = new Map<string, Promise<Value>>();
  return (key) => {
    const answer = answers.get(key) ?? read(key);
    answers.set(key, answer);
    return answer;
  };
}
