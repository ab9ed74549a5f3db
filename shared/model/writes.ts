export interface WriteOptions {
  /** If true, the API server only validates the write, and changes nothing. */
  dryRun?: boolean;
}
