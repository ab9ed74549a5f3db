import type { CloudDescriptor, ConnectOptions } from "../providers/descriptor.ts";
import { CLOUDS, FLAG_SETTINGS, type RegisteredCloud } from "../providers/registry.ts";
import type { Account, ClusterConfig } from "./accounts.ts";
import type { Config } from "./schema.ts";

/**
 * A scope is what one audit covers: a group of clusters, and all the cloud disks that those clusters could be using.
 */
export interface Scope {
  /**
   * The scope's id, which is `ACCOUNT:REGION`, `CLOUD:ACCOUNT`, or `clusters` for the config's top-level clusters.
   * Stored records contain this id, so its format must not change.
   */
  id: string;
  /** The AWS account, Google project or Azure subscription to audit. Absent for the config's top-level `clusters`. */
  account?: { cloud: CloudDescriptor; id: string };
  /**
   * The AWS regions, Google projects or Azure subscriptions whose disks are read. There is exactly one if `account` is
   * set.
   */
  locations: string[];
  /**
   * Whether to use the clusters' nodes and PVs to discover where disks should be listed (which regions, projects or
   * subscriptions). This applies only to a cloud that has no entry in `locations`.
   */
  findsLocations: boolean;
  clusters: ClusterConfig[];
  /** Whether to also audit the EKS, GKE or AKS clusters that are in the cloud account but not listed in the config. */
  discover: boolean;
  /** True if the user confirms that only the audited clusters use the cloud disks that are read. */
  allClusters: boolean;
  goneClusters: readonly string[];
  /** The settings that are specific to one cloud, such as `snapshotGroup`. */
  settings: ConnectOptions["settings"];
}

export const TOP_LEVEL_SCOPE = "clusters";

export const scopesOf = (config: Config): Scope[] =>
  config.clusters.length > 0 ? [scopeOfClusters(config)] : scopesOfAccounts(config);

/**
 * Builds the audit scope (the clusters and disks to read) from the config's `clusters` and `disks` sections. The
 * command line turns its flags into those two sections, and uses this function too.
 */
export function scopeOfClusters({ clusters, disks }: Pick<Config, "clusters" | "disks">): Scope {
  const locations = CLOUDS.all.flatMap((cloud) => locationNamesIn(disks, cloud).map(cloud.config.location.fromName));
  return {
    id: TOP_LEVEL_SCOPE,
    locations: [...new Set(locations)],
    findsLocations: disks.read,
    clusters,
    discover: false,
    allClusters: disks.allClusters,
    goneClusters: disks.goneClusters,
    settings: pickSettings(
      disks,
      FLAG_SETTINGS.map(([key]) => key),
    ),
  };
}

export const accountsIn = (config: Config, cloud: CloudDescriptor): Account[] =>
  config[cloud.config.key as RegisteredCloud["config"]["key"]];

export const locationNamesIn = (disks: Config["disks"], cloud: CloudDescriptor): string[] =>
  disks[cloud.config.location.key as RegisteredCloud["config"]["location"]["key"]];

export const pickSettings = (source: object, keys: readonly string[]): Scope["settings"] =>
  Object.fromEntries(Object.entries(source).filter(([key]) => keys.includes(key)));

export const scopesOfAccounts = (config: Config): Scope[] =>
  CLOUDS.all.flatMap((cloud) => accountsIn(config, cloud).flatMap((account) => scopesOfAccount(account, cloud)));

function scopesOfAccount(account: Account, cloud: CloudDescriptor): Scope[] {
  const { id, regions, clusters, discover, allClusters, goneClusters } = account;
  return (regions ?? [cloud.config.location.fromName(id)]).map((location) => ({
    id: regions ? `${id}:${location}` : `${cloud.name}:${id}`,
    account: { cloud, id },
    locations: [location],
    findsLocations: false,
    clusters: clusters.filter(({ region = location }) => region === location),
    discover,
    allClusters,
    goneClusters,
    settings: pickSettings(account, Object.keys(cloud.config.settings)),
  }));
}

/** Returns the display name of an audit scope, such as "Google project shop-prod". */
export function describeScope(id: string): string {
  if (id === TOP_LEVEL_SCOPE) return "All audited clusters";
  const [first, ...rest] = id.split(":");
  const cloud = CLOUDS.all.find(({ name }) => name === first);
  if (cloud) return `${cloud.title} ${cloud.config.location.flag} ${rest.join(":")}`;
  return rest.length > 0 ? `Account ${first}, ${rest.join(":")}` : id;
}
