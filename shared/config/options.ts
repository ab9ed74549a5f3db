import { type AuditOptions, DEFAULT_MIN_AGE_MS } from "../model/options.ts";
import type { Config } from "./schema.ts";
import type { Scope } from "./scopes.ts";

export function auditOptionsOf({ audit }: Config): Omit<AuditOptions, "asOf"> {
  const { minAge, keepMarks, disposableMarks, ownDomains, ownerKeys, ignore, discountPercent, classRates } = audit;
  return { minAgeMs: minAge, keepMarks, disposableMarks, ownDomains, ownerKeys, ignore, discountPercent, classRates };
}

/** The options for a deployment's audits of one scope. */
export const scopeOptionsOf = (config: Config, { allClusters }: Scope): Omit<AuditOptions, "asOf"> => ({
  ...auditOptionsOf(config),
  allClusters,
  onlyKubernetesDisks: config.actions.enabled && config.actions.onlyKubernetesDisks,
});

export const minAgeOf = ({ audit }: Config): number => audit.minAge ?? DEFAULT_MIN_AGE_MS;
