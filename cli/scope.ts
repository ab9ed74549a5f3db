import type { Config } from "../shared/config/schema.ts";
import { locationNamesIn, pickSettings, type Scope } from "../shared/config/scopes.ts";
import type { CloudDescriptor } from "../shared/providers/descriptor.ts";
import { CLOUDS, FLAG_SETTINGS, type RegisteredCloud } from "../shared/providers/registry.ts";
import { InputError } from "../shared/util/errors.ts";

// Converts flags such as --region and --no-cloud into the config's `disks` section, so that the same code decides what
// to audit for both flags and config files.

type LocationFlag = RegisteredCloud["config"]["location"]["flag"];

/**
 * The flags that choose which clusters and cloud locations to read. The object may also hold cloud-specific settings,
 * such as `snapshotGroup`.
 */
export interface ScopeFlags extends Partial<Record<LocationFlag, string[]>> {
  context?: string[];
  cloud: boolean;
  allClusters?: boolean;
}

const namesGivenFor = (flags: ScopeFlags, { config }: CloudDescriptor): string[] | undefined =>
  flags[config.location.flag as LocationFlag];

/**
 * Returns the name of the first flag given that selects a cloud location (a region, project or subscription). For
 * example, returns `region` for --region.
 */
export const locationFlagIn = (flags: ScopeFlags): string | undefined =>
  CLOUDS.all.find((cloud) => namesGivenFor(flags, cloud))?.config.location.flag;

export const locationsInFlags = (flags: ScopeFlags): string[] =>
  CLOUDS.all.flatMap((cloud) => (namesGivenFor(flags, cloud) ?? []).map(cloud.config.location.fromName));

export const settingsIn = (source: object): Scope["settings"] =>
  pickSettings(
    source,
    FLAG_SETTINGS.map(([key]) => key),
  );

/** Merges the flags into the config's `disks` section. A flag overrides the config file. */
export function disksOfFlags(flags: ScopeFlags, configured?: Config["disks"]): Config["disks"] {
  const locationFlag = locationFlagIn(flags);
  if (!flags.cloud && locationFlag) throw new InputError(`--no-cloud contradicts --${locationFlag}. Leave one out.`);
  const locationLists = CLOUDS.all.map((cloud) => {
    const names = namesGivenFor(flags, cloud) ?? (configured && locationNamesIn(configured, cloud));
    return [cloud.config.location.key, (flags.cloud && names) || []];
  });
  return {
    goneClusters: [],
    ...configured,
    ...settingsIn(flags),
    ...Object.fromEntries(locationLists),
    read: flags.cloud && (locationFlag !== undefined || (configured?.read ?? true)),
    allClusters: Boolean(flags.allClusters || configured?.allClusters),
  };
}
