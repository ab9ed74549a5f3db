/**
 * A pattern for a label, annotation or tag, with the name of the software that writes it. If `value` is absent, any
 * value matches.
 */
export interface Mark {
  by: string;
  key: string | RegExp;
  value?: string | RegExp;
  /**
   * True if a storage driver may copy this tag from a cluster to every disk that the driver creates. For example, a
   * Terraform tag on such a disk may mean only that Terraform manages the cluster, and not the disk.
   */
  mayBeCopied?: boolean;
}
