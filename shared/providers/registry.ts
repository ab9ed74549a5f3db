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

/** The supported clouds. An id that matches no cloud's format is treated as belonging to the first one, AWS. */
const REGISTERED = [AWS, GOOGLE, AZURE] as const;

export type RegisteredCloud = (typeof REGISTERED)[number];

export const CLOUDS = new Clouds<CloudDescriptor>(REGISTERED);

export const cloudOf = (idOrLocation: string): CloudDescriptor => CLOUDS.of(idOrLocation);

/** Calls `ask` for each supported cloud in turn, and returns the first result that is not undefined. */
export function askEachCloud<Answer>(ask: (cloud: CloudDescriptor) => Answer | undefined): Answer | undefined {
  for (const cloud of CLOUDS.all) {
    const answer = ask(cloud);
    if (answer !== undefined) return answer;
  }
  return undefined;
}

/** Returns the AWS region, Google project or Azure subscription that contains a disk or snapshot. */
export const locationOfId = ({ id, region }: { id: string; region?: string }): string =>
  CLOUDS.parse(id).location ?? region ?? "";

/** Converts a CSI volume or snapshot handle to the id format that the cloud's API uses when it lists resources. */
export const canonicalId = (handle: string): string => askEachCloud((cloud) => cloud.idIn(String(handle))) ?? handle;

export function diskOf(source: Parameters<CloudDescriptor["diskOf"]>[0] = {}): ReturnType<CloudDescriptor["diskOf"]> {
  const disk = askEachCloud((cloud) => cloud.diskOf(source));
  // A volume handle is untrusted text that reports quote, so its backticks are escaped. No real disk id contains one.
  return disk && { ...disk, id: withoutBackticks(disk.id) };
}

/**
 * The cloud settings that the `fix` and `drill` commands accept as flags. The config also accepts them under `disks`.
 */
export const FLAG_SETTINGS: [key: string, setting: AccountSetting][] = CLOUDS.all.flatMap(({ config }) =>
  Object.entries(config.settings).filter(([, { flagHelp }]) => flagHelp),
);

/** Converts a config key to its command-line flag. For example, `snapshotGroup` becomes `--snapshot-group`. */
export const flagOfSetting = (key: string): string =>
  `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

export function flagsOfLocation(location: string): string[] {
  const { flag, toName } = cloudOf(location).config.location;
  return [`--${flag}`, toName(location)];
}

export const examine = (inventory: Inventory, options: AuditOptions): Examination =>
  examineWith(inventory, options, CLOUDS);

/** Audits an inventory of Kubernetes and cloud storage and returns the report. Uses no clock, file or network. */
export const audit = (inventory: Inventory, options: AuditOptions): Report => examine(inventory, options).report;
