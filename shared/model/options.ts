import { DAY, HOUR } from "../util/time.ts";
import type { Prices } from "./prices.ts";
import type { RuleName } from "./report.ts";

export interface AuditOptions {
  /** The time that the audit treats as the present when it works out how old things are. */
  asOf: Date;
  /**
   * Storage that changed more recently than this minimum age is not reported, because the change may still be in
   * progress. Default: an hour.
   */
  minAgeMs?: number;
  /**
   * Unused storage that was created or last used within this period is reported as idle, and not as a leak. Default:
   * `minAgeMs` if that is given, or else 14 days.
   */
  quietPeriodMs?: number;
  /** A snapshot at least this old is reported even if its PVC still exists. Default: 90 days. */
  snapshotAgeMs?: number;
  /** How long the snapshot that pv-auditor takes before a delete is meant to be kept. Default: 30 days. */
  snapshotRetentionMs?: number;
  /** Set to true to confirm that no cluster outside this audit uses any of the cloud disks that the audit reads. */
  allClusters?: boolean;
  /** Extra labels, annotations or tags that mark storage to be kept, in addition to `pv-auditor/keep`. */
  keepMarks?: readonly { key: string; value?: string }[];
  /** Extra labels or annotations that mark a PVC as safe to delete, in addition to `pv-auditor/disposable`. */
  disposableMarks?: readonly { key: string; value?: string }[];
  /**
   * The organisation's own DNS domains. A label or annotation under one of these domains is not taken as evidence of
   * which software created a PVC.
   */
  ownDomains?: readonly string[];
  /**
   * The label, annotation or tag keys that name a finding's owner, in order of priority. Default: `team` and `owner`.
   */
  ownerKeys?: readonly string[];
  /**
   * If true, a delete is offered only for disks that a Kubernetes storage driver tagged, because the role that carries
   * out deletes has no permission for other disks.
   */
  onlyKubernetesDisks?: boolean;
  /**
   * If true, a disk does not count as in use merely because a snapshot of it is being taken. This stops nightly backups
   * from flipping the disk's verdict between one scheduled audit and the next.
   */
  ignoreUnfinishedSnapshots?: boolean;
  /**
   * Namespaces and rules to leave out of the report. An object in an ignored namespace still counts as a reference to
   * any storage that it names.
   */
  ignore?: { namespaces?: readonly string[]; rules?: readonly RuleName[] };
  /** Prices fetched from the cloud provider. They take priority over the prices that ship with pv-auditor. */
  prices?: Prices;
  discountPercent?: number;
  /** The price of each StorageClass in dollars per GiB per month, for PVs that are not backed by cloud disks. */
  classRates?: Readonly<Record<string, number>>;
}

export const DEFAULT_MIN_AGE_MS = HOUR;
export const DEFAULT_SNAPSHOT_AGE_MS = 90 * DAY;
export const DEFAULT_RETENTION_MS = 30 * DAY;
export const DEFAULT_QUIET_PERIOD_MS = 14 * DAY;
