import { type AuditOptions, DEFAULT_MIN_AGE_MS } from "../audit/options.ts";
import { InputError } from "../errors.ts";
import { partitionOf, stackRegion } from "./regions.ts";
import type { Account, Config } from "./schema.ts";

interface ScopeOf<Cloud, Settings> {
  /** `<account>:<region>`, `google:<project>` or `azure:<subscription>` */
  id: string;
  cloud: Cloud;
  /** Its entry in the config. */
  account: Settings;
  /** Where its disks are listed: a region, `projects/P` or `/subscriptions/S`. */
  area: string;
  /** The clusters that the config lists for it. */
  clusters: Account["clusters"];
}

/** One account and region, project or subscription, with all its clusters. */
export type CloudScope =
  | ScopeOf<"aws", Account>
  | ScopeOf<"google", Config["projects"][number]>
  | ScopeOf<"azure", Config["subscriptions"][number]>;

/** The config's top-level clusters, with their disks in whichever clouds those are. */
export interface ClustersScope {
  id: "clusters";
  cloud: "any";
  account: Config["disks"] & { discover: false };
  /** The areas that the config names. In a cloud with none, disks are read wherever the clusters are. */
  areas: string[];
  clusters: Config["clusters"];
}

/** The unit of an audit. */
export type Scope = CloudScope | ClustersScope;

export function scopesOf(config: Config): Scope[] {
  const { clusters, disks } = config;
  if (clusters.length === 0) return cloudScopesOf(config);
  const areas = [...disks.regions, ...disks.projects.map(projectArea), ...disks.subscriptions.map(subscriptionArea)];
  return [
    { id: "clusters", cloud: "any", account: { ...disks, discover: false }, areas: [...new Set(areas)], clusters },
  ];
}

const projectArea = (id: string): string => `projects/${id}`;
const subscriptionArea = (id: string): string => `/subscriptions/${id}`;

export const cloudScopesOf = ({ accounts, projects, subscriptions }: Config): CloudScope[] => [
  ...accounts.flatMap((account) =>
    account.regions.map((area): CloudScope => {
      const clusters = account.clusters.filter(({ region = area }) => region === area);
      return { id: `${account.id}:${area}`, cloud: "aws", account, area, clusters };
    }),
  ),
  ...projects.map(
    (account): CloudScope => ({
      id: `google:${account.id}`,
      cloud: "google",
      account,
      area: projectArea(account.id),
      clusters: account.clusters,
    }),
  ),
  ...subscriptions.map(
    (account): CloudScope => ({
      id: `azure:${account.id}`,
      cloud: "azure",
      account,
      area: subscriptionArea(account.id),
      clusters: account.clusters,
    }),
  ),
];

export const describeScope = (id: string): string =>
  id
    .replace(/^(\d+):/, "Account $1, ")
    .replace(/^clusters$/, "The audited clusters")
    .replace(/^google:/, "Google project ")
    .replace(/^azure:/, "Azure subscription ");

export { partitionOf, stackRegion };

export type Duty = "reader" | "actor";

/** The role that infra/member-account.yaml makes. */
export const memberRoleArn = (config: Config, accountId: string, duty: Duty): string =>
  `arn:${partitionOf(stackRegion(config))}:iam::${accountId}:role/${config.stack.name}-${duty}`;

export function auditOptionsOf({ audit }: Config): Omit<AuditOptions, "asOf"> {
  const { minAge, keepMarks, disposableMarks, ownDomains, ownerKeys, ignore, discountPercent, classRates } = audit;
  return { minAgeMs: minAge, keepMarks, disposableMarks, ownDomains, ownerKeys, ignore, discountPercent, classRates };
}

/** The options for a deployment's audits of one scope. */
export const scopeOptionsOf = (config: Config, { account }: Scope): Omit<AuditOptions, "asOf"> => ({
  ...auditOptionsOf(config),
  allClusters: account.allClusters,
  onlyKubernetesDisks: config.actions.enabled && config.actions.onlyKubernetesDisks,
});

export const minAgeOf = ({ audit }: Config): number => audit.minAge ?? DEFAULT_MIN_AGE_MS;

// The stack names what it makes after itself, so that the command line can find it from the config alone.
export const signingKeyName = ({ stack }: Config): string => `${stack.name}/signing-key`;
export const webUrlParameter = ({ stack }: Config): string => `/${stack.name}/web-url`;
export const alertTopicName = ({ stack }: Config): string => `${stack.name}-alerts`;
export const alarmTopicName = ({ stack }: Config): string => `${stack.name}-alarms`;
export const relayFunctionName = ({ stack }: Config, relay: string): string => `${stack.name}-relay-${relay}`;

/**
 * Refuses any account but the stack's own, because elsewhere the stack would audit one account under another's name.
 */
export function requireHomeAccount({ accounts }: Config, actual: string | undefined): void {
  const home = accounts.find(({ externalId }) => !externalId);
  if (home && home.id !== actual)
    throw new InputError(
      `account ${home.id} has no externalId in the config, so the stack belongs there, not in ${actual}.`,
    );
}
