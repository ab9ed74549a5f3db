import { DAY, HOUR } from "../util/time.ts";
import type { Prices } from "./prices.ts";
import type { RuleName } from "./report.ts";

export interface AuditOptions {
  /** The time that ages are counted to. */
  asOf: Date;
  /** The minimum age, below which a change may still be in progress. Default: an hour. */
  minAgeMs?: number;
  /** Storage that was made or used within this period is idle. Default: `minAgeMs` if that is given, or else 14 days. */
  quietPeriodMs?: number;
  /** The age from which a snapshot is reported although its PVC exists. Default: 90 days. */
  snapshotAgeMs?: number;
  /** How long a safety snapshot is meant to be kept. Default: 30 days. */
  snapshotRetentionMs?: number;
  /** The caller's promise that no cluster but the audited ones uses these disks. */
  allClusters?: boolean;
  /** Labels, annotations or tags that keep storage, beside `pv-auditor/keep`. */
  keepMarks?: readonly { key: string; value?: string }[];
  /** Labels or annotations by which a person says that a PVC may go, beside `pv-auditor/disposable`. */
  disposableMarks?: readonly { key: string; value?: string }[];
  /**
   * Labels and annotations under these domains are the organisation's own, so they do not show which software created a
   * PVC.
   */
  ownDomains?: readonly string[];
  /** The labels, annotations or tags that name a finding's owner, best first. Default: `team` and `owner`. */
  ownerKeys?: readonly string[];
  /** Offers delete only for disks that a storage driver tagged, since the actor's permissions reach no others. */
  onlyKubernetesDisks?: boolean;
  /** Does not count a snapshot in progress as a referrer. Otherwise nightly backups would flip scheduled verdicts. */
  ignoreUnfinishedSnapshots?: boolean;
  /** Namespaces and rules to leave out of the report. Objects in those namespaces still count as referrers. */
  ignore?: { namespaces?: readonly string[]; rules?: readonly RuleName[] };
  /** Live rates, used before the bundled ones. */
  prices?: Prices;
  discountPercent?: number;
  /** Dollars per GiB and month, by StorageClass, for PVs that are not cloud disks. */
  classRates?: Readonly<Record<string, number>>;
}

export const DEFAULT_MIN_AGE_MS = HOUR;
export const DEFAULT_SNAPSHOT_AGE_MS = 90 * DAY;
export const DEFAULT_RETENTION_MS = 30 * DAY;
export const DEFAULT_QUIET_PERIOD_MS = 14 * DAY;
