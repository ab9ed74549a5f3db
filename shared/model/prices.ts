/** The prices of one disk or snapshot type, in US dollars a month. A rate that is absent is unknown, not zero. */
export interface Rates {
  gibMonth?: number;
  iopsMonth?: number;
  iopsMonthTiers?: number[];
  mibpsMonth?: number;
  /** The monthly price of each size tier, for a disk type that is billed per disk and not per GiB. */
  tiers?: Record<string, number>;
}

export interface Prices {
  asOf: string;
  /**
   * The storage prices, keyed by region and then by disk type. Snapshot prices use the keys `snapshot` and
   * `snapshot-archive` in place of a disk type.
   */
  regions: Record<string, Record<string, Rates | undefined> | undefined>;
}
