/** US dollars a month. A rate that is absent is unknown, not zero. */
export interface Rates {
  gibMonth?: number;
  iopsMonth?: number;
  iopsMonthTiers?: number[];
  mibpsMonth?: number;
  /** For a type that is billed by the disk: the price of each tier. */
  tiers?: Record<string, number>;
}

export interface Prices {
  asOf: string;
  /** By region, then by disk type, `snapshot` or `snapshot-archive`. */
  regions: Record<string, Record<string, Rates | undefined> | undefined>;
}
