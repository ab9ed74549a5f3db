import type { V1PersistentVolumeSpec } from "@kubernetes/client-node";
import type { CloudRules, DiskNote, SafetyNote } from "../model/cloud-rules.ts";
import type { Disk, Snapshot } from "../model/inventory.ts";
import type { Timeouts } from "../util/http.ts";
import type { DiskRecipe, Listing, Provider } from "./provider.ts";

/** All that pv-auditor knows of one cloud. Only `connect` does I/O. */
export interface CloudDescriptor extends CloudRules, KubernetesNames {
  /** The cloud's name in a sentence, such as "Google". */
  title: string;
  /** Whether its API can check a write without making it. If not, a delete checks its permissions instead. */
  hasDryRun: boolean;
  config: CloudConfig;
  /** Signs in, and loads the cloud's client libraries only now. */
  connect(options: ConnectOptions): Promise<Provider>;
}

/** How Kubernetes objects and saved listings name a cloud's resources. */
export interface KubernetesNames {
  /** The disk that a PV's or a pod's volume source names, however it is spelt. */
  diskOf(source: V1PersistentVolumeSpec): { id: string; zone?: string } | undefined;
  /** Returns a copy of a PV's spec that names another disk. */
  withDisk(spec: V1PersistentVolumeSpec, id: string): V1PersistentVolumeSpec;
  /** The part of a PV's spec that names a disk through this cloud's CSI driver. */
  volumeSource(id: string): V1PersistentVolumeSpec;
  /** The id of the disk or snapshot that a handle names, if the handle is this cloud's and could be spelt otherwise. */
  idIn(handle: string): string | undefined;
  /** The instance and place that a node's `spec.providerID` names. */
  machineOf(providerId: string): { instanceId: string; region?: string; location?: string } | undefined;
  /** The field by which a pod's or a PV's spec names one of this cloud's disks without a CSI driver. */
  inTreeField: string;
  /** Whether a disk can be in a region and in none of its zones. */
  allowsDiskWithoutZone?: boolean;
  /** The recipe of a deleted disk, as far as its safety snapshot shows it. */
  recipeFrom(snapshot: Snapshot, note: SafetyNote & DiskNote): DiskRecipe;
  sizeOf(recipe: DiskRecipe): number | undefined;
  listings: { disks: Listing<Disk>; snapshots: Listing<Snapshot> };
}

/** A value that the config or a flag gives as text. */
export interface TextSetting {
  pattern: RegExp;
  /** The error for a value that does not fit, starting with "expected". */
  hint: string;
  description?: string;
  default?: string;
  isLowerCased?: boolean;
}

export interface AccountSetting extends TextSetting {
  /** Set if only the Lambda stack uses the setting. */
  stackOnly?: { required: "never" | "always" | "with-actions"; expected?: string };
  /** Set if the commands that take snapshots have a flag for the setting. The config's `disks` then has it too. */
  flagHelp?: string;
}

/** A cloud's part of the config, of the command line and of `doctor`. */
export interface CloudConfig {
  /** The top-level key that lists this cloud's accounts, such as `projects`. */
  key: string;
  accountId: TextSetting;
  /** The keys that an account has beside those that every cloud's accounts have. */
  settings: Record<string, AccountSetting>;
  /** How people name the location of some disks: `--project ID` on the command line, and `projects` under `disks`. */
  location: TextSetting & {
    flag: string;
    key: string;
    flagHelp: string;
    fromName(name: string): string;
    toName(location: string): string;
    /** The location to read if a cluster has this cloud's disks and names none. Throws if there is none either. */
    fallback?(): string;
  };
  /** What to do about one of this cloud's clusters that refuses the stack, cannot be reached, or denies it a right. */
  clusterFixes(role: Role): ClusterFixes;
}

export type ClusterFixes = Record<"refused" | "unreachable" | "denied", string>;

/** Audits run with the reader's credentials, and actions with the actor's. */
export type Role = "reader" | "actor";

export interface ConnectOptions extends Timeouts {
  location: string;
  /** The values of the cloud's `config.settings`. */
  settings: Readonly<Record<string, string | undefined>>;
  /**
   * Set in the Lambda stack, which signs in through its IAM roles. Elsewhere the cloud's usual credentials are used.
   */
  stack?: { name: string; region: string; accountId: string; role: Role };
}
