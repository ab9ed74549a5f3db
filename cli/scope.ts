import type { Config } from "../shared/config/schema.ts";
import { locationNamesIn, pickSettings, type Scope } from "../shared/config/scopes.ts";
import type { CloudDescriptor } from "../shared/providers/descriptor.ts";
import { CLOUDS, FLAG_SETTINGS, type RegisteredCloud } from "../shared/providers/registry.ts";
import { InputError } from "../shared/util/errors.ts";

// Converts the flags that choose what to read into the config's `disks` section, so that the same code builds a scope
// from flags and from a config file.

type LocationFlag = RegisteredCloud["config"]["location"]["flag"];

/** The flags that choose what to read. They may also hold the clouds' own settings, such as `snapshotGroup`. */
export interface ScopeFlags extends Partial<Record<LocationFlag, string[]>> {
  context?: string[];
  cloud: boolean;
  allClusters?: boolean;
}

const namesGivenFor = (flags: ScopeFlags, { config }: CloudDescriptor): string[] | undefined =>
  flags[config.location.flag as LocationFlag];

/** The name of the first location flag that was given, such as `region` for --region. */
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
