import type { Labels, Resource } from "../model/inventory.ts";
import { type AuditOptions, DEFAULT_MIN_AGE_MS } from "../model/options.ts";
import type { Config } from "./schema.ts";
import type { Scope } from "./scopes.ts";
import type { Secrets } from "./secrets.ts";

export function auditOptionsOf({ audit, actions }: Config): Omit<AuditOptions, "asOf"> {
  const { keepMarks, disposableMarks, ownDomains, ownerKeys, ignore, discountPercent, classRates } = audit;
  return {
    minAgeMs: audit.minAge,
    quietPeriodMs: audit.quietPeriod,
    snapshotAgeMs: audit.snapshotAge,
    snapshotRetentionMs: actions.snapshotRetention,
    keepMarks,
    disposableMarks,
    ownDomains,
    ownerKeys,
    ignore,
    discountPercent,
    classRates,
  };
}

/**
 * The config's `audit.prometheus` settings. `token` is only a reference to a secret, so the settings are safe to save
 * in a receipt (the file that records an action).
 */
export type PrometheusSettings = Omit<Prometheus, "token"> & { token?: string };

/**
 * Returns the config settings that make an audit read more: extra workload kinds, and a Prometheus server. The
 * Prometheus token is fetched through `secrets` when it is needed.
 */
export function readSettingsOf(
  { workloadKinds, prometheus }: { workloadKinds?: Resource[]; prometheus?: PrometheusSettings },
  secrets: Secrets,
): { workloadKinds?: Resource[]; prometheus?: Prometheus } {
  const token = prometheus?.token;
  return {
    workloadKinds,
    prometheus: prometheus && { ...prometheus, token: token ? () => secrets.read(token) : undefined },
  };
}

/**
 * Returns the audit options that the Lambda stack and `serve` use for one scope (a group of clusters and their disks).
 */
export const scopeOptionsOf = (config: Config, { allClusters }: Scope): Omit<AuditOptions, "asOf"> => ({
  ...auditOptionsOf(config),
  allClusters,
  onlyKubernetesDisks: config.actions.enabled && config.actions.onlyKubernetesDisks,
});

export const minAgeOf = ({ audit }: Config): number => audit.minAge ?? DEFAULT_MIN_AGE_MS;

export interface Prometheus {
  url: string;
  /** For each cluster name, the Prometheus labels that select that cluster's metrics. */
  matchers?: Readonly<Record<string, Labels>>;
  token?(): Promise<string>;
}
