import type { Examined } from "../audit/audit.ts";
import type { Labels } from "../audit/inventory.ts";
import type { Route } from "../config/schema.ts";

export const DEFAULT_ROUTE = "default";

const has = (labels: Labels, wanted: Labels = {}): boolean =>
  Object.entries(wanted).every(([key, value]) => labels[key] === value);

const among = (name: string | null | undefined, wanted?: readonly string[]): boolean =>
  !wanted || wanted.includes(name ?? "");

/** The first route whose every condition holds. `lastCluster` is for a disk that has lost its volume. */
export function routeOf({ finding, chain }: Examined, routes: readonly Route[], lastCluster?: string): string {
  if (routes.length === 0) return DEFAULT_ROUTE;
  const { site, claim, volume, disk, snapshot } = chain;
  const labels = { ...site?.namespaces.get(finding.namespace ?? "")?.labels, ...volume?.labels, ...claim?.labels };
  const route = routes.find(
    ({ match }) =>
      among(finding.cluster ?? lastCluster, match.clusters) &&
      among(finding.namespace, match.namespaces) &&
      has(labels, match.labels) &&
      has((disk ?? snapshot)?.tags ?? {}, match.tags),
  );
  return route?.name ?? DEFAULT_ROUTE;
}
