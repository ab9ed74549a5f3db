export interface WriteOptions {
  /** Has the server check the write, and make no change. */
  dryRun?: boolean;
}
