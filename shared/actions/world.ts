import type { Examined } from "../audit/audit.ts";
import type { Backings } from "../audit/backings.ts";
import type { Volume } from "../audit/inventory.ts";
import type { AuditOptions } from "../audit/options.ts";
import type { RegionDisks } from "../aws/disks.ts";
import type { ClusterObjects } from "../kubernetes/objects.ts";

/** One scope, as actions see it. */
export interface World {
  cluster(name: string): ClusterObjects;
  region(name: string): RegionDisks;
  keepMarks: AuditOptions["keepMarks"];
  audit(): Promise<FreshAudit>;
  /** Throws unless every cluster answers. */
  survey(): Promise<Survey>;
}

export interface FreshAudit {
  findings: ReadonlyMap<string, Examined>;
  failures: readonly string[];
  clusterUids: Record<string, string>;
}

/** The little that the last checks need of a whole scope. */
export interface Survey {
  volumes: Backings<{ cluster: string; volume: Volume }>;
  clusterUids: Record<string, string>;
  runningRestores: string[];
}

const SURVEY_GOOD_FOR_MS = 30_000;

/** The world for one round of steps: however many actions ask, it is audited once and surveyed rarely. */
export function forOneRound(world: World, now: () => number): World {
  let audit: Promise<FreshAudit> | undefined;
  let survey: { result: Promise<Survey>; staleAt: number } | undefined;
  return {
    ...world,
    audit: () => {
      audit ??= world.audit();
      return audit;
    },
    survey: () => {
      if (!survey || now() > survey.staleAt) {
        const fresh = { result: world.survey(), staleAt: Number.POSITIVE_INFINITY };
        const age = (): void => {
          fresh.staleAt = now() + SURVEY_GOOD_FOR_MS;
        };
        fresh.result.then(age, age);
        survey = fresh;
      }
      return survey.result;
    },
  };
}

/** Opens each scope at most once. */
export function onceEach(open: (scope: string) => Promise<World>): (scope: string) => Promise<World> {
  const worlds = new Map<string, Promise<World>>();
  return (scope) => {
    const world = worlds.get(scope) ?? open(scope);
    worlds.set(scope, world);
    return world;
  };
}
