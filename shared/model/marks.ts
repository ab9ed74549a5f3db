/** A label, annotation or tag, and the software that writes it. With no `value`, any value matches. */
export interface Mark {
  by: string;
  key: string | RegExp;
  value?: string | RegExp;
  /** Storage drivers copy such tags from a cluster to each disk that they make, where the tag then means nothing. */
  mayBeCopied?: boolean;
}
