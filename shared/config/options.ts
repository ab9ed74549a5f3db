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

/** The config's `audit.prometheus`. Its token is a reference to a secret, so it may be saved in a receipt. */
export type PrometheusSettings = Omit<Prometheus, "token"> & { token?: string };

/** What the config adds to an audit's reads. `secrets` is where the host finds Prometheus's token. */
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

/** The audit options that Lambda and `serve` use for one scope. */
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
