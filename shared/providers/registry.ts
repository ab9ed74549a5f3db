import { type Examination, examineWith } from "../audit/audit.ts";
import { Clouds } from "../model/cloud-rules.ts";
import type { Inventory } from "../model/inventory.ts";
import type { AuditOptions } from "../model/options.ts";
import type { Report } from "../model/report.ts";
import { withoutBackticks } from "../util/text.ts";
import { AWS } from "./aws/index.ts";
import { AZURE } from "./azure/index.ts";
import type { AccountSetting, CloudDescriptor } from "./descriptor.ts";
import { GOOGLE } from "./google/index.ts";

/** Every cloud that pv-auditor knows. The first is the default, for an id that does not show its cloud. */
const REGISTERED = [AWS, GOOGLE, AZURE] as const;

export type RegisteredCloud = (typeof REGISTERED)[number];

export const CLOUDS = new Clouds<CloudDescriptor>(REGISTERED);

export const cloudOf = (idOrLocation: string): CloudDescriptor => CLOUDS.of(idOrLocation);

/** Returns the first answer that any cloud gives. */
export function askEachCloud<Answer>(ask: (cloud: CloudDescriptor) => Answer | undefined): Answer | undefined {
  for (const cloud of CLOUDS.all) {
    const answer = ask(cloud);
    if (answer !== undefined) return answer;
  }
  return undefined;
}

/** The location whose lists have this disk or snapshot. */
export const locationOfId = ({ id, region }: { id: string; region?: string }): string =>
  CLOUDS.parse(id).location ?? region ?? "";

/** Converts a disk's or snapshot's handle to the id that its cloud's lists give. */
export const canonicalId = (handle: string): string => askEachCloud((cloud) => cloud.idIn(String(handle))) ?? handle;

export function diskOf(source: Parameters<CloudDescriptor["diskOf"]>[0] = {}): ReturnType<CloudDescriptor["diskOf"]> {
  const disk = askEachCloud((cloud) => cloud.diskOf(source));
  // A handle is anyone's text, and a report quotes it. No real disk's id has a backtick.
  return disk && { ...disk, id: withoutBackticks(disk.id) };
}

/** The settings that `fix` and `drill` take as flags, and that the config's `disks` has too. */
export const FLAG_SETTINGS: [key: string, setting: AccountSetting][] = CLOUDS.all.flatMap(({ config }) =>
  Object.entries(config.settings).filter(([, { flagHelp }]) => flagHelp),
);

/** The flag for a setting, as `--snapshot-group` for `snapshotGroup`. */
export const flagOfSetting = (key: string): string =>
  `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

export function flagsOfLocation(location: string): string[] {
  const { flag, toName } = cloudOf(location).config.location;
  return [`--${flag}`, toName(location)];
}

export const examine = (inventory: Inventory, options: AuditOptions): Examination =>
  examineWith(inventory, options, CLOUDS);

/** Judges an inventory. It reads no clock, file or network. */
export const audit = (inventory: Inventory, options: AuditOptions): Report => examine(inventory, options).report;
