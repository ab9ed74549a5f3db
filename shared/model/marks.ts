/**
 * A pattern for a label, annotation or tag, with the name of the software that writes it. If `value` is absent, any
 * value matches.
 */
export interface Mark {
  by: string;
  key: string | RegExp;
  value?: string | RegExp;
  /**
   * True if storage drivers may copy this tag from a cluster to each disk that they create. On those disks, the tag
   * does not show which software manages the disk.
   */
  mayBeCopied?: boolean;
}
