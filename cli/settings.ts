import { auditOptionsOf, type PrometheusSettings } from "../shared/config/options.ts";
import type { Condition } from "../shared/history/filter.ts";
import type { Resource } from "../shared/model/inventory.ts";
import type { AuditOptions } from "../shared/model/options.ts";
import type { ScopeFlags } from "./scope.ts";

/**
 * The flags of a live audit: which clusters and cloud locations to read, and the settings for judging their storage.
 */
export interface LiveFlags extends ScopeFlags {
  kubeconfig?: string;
  minAge?: number;
  prometheus?: string;
  config?: string;
  timeout?: number;
}

export interface FilterFlags {
  where?: Condition[];
  namespace?: string[];
}

export const conditionsOf = ({ where = [], namespace = [] }: FilterFlags): Condition[] => [
  ...where,
  ...namespace.map((value): Condition => ({ key: "namespace", operator: "=", value })),
];

export interface Settings {
  options: Omit<AuditOptions, "asOf">;
  workloadKinds: Resource[];
  prometheus?: PrometheusSettings;
  livePrices: boolean;
  timeoutMs?: number;
}

/** Merges the flags with the config's `audit` section. A flag wins over the config. */
export async function settingsOf(flags: LiveFlags): Promise<Settings> {
  const config = flags.config ? await (await import("../shared/config/load.ts")).loadConfig(flags.config) : undefined;
  const configured = config ? auditOptionsOf(config) : {};
  const { workloadKinds = [], prometheus } = config?.audit ?? {};
  return {
    options: { ...configured, minAgeMs: flags.minAge ?? configured.minAgeMs, allClusters: flags.allClusters ?? false },
    workloadKinds,
    // The Prometheus token in the config is meant only for the URL in the config. If --prometheus gives a different
    // URL, the token is not sent.
    prometheus: flags.prometheus && flags.prometheus !== prometheus?.url ? { url: flags.prometheus } : prometheus,
    livePrices: config?.audit.livePrices ?? true,
    timeoutMs: flags.timeout || undefined,
  };
}
