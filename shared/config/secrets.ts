/** Where a host finds the secrets that the config refers to. */
export interface Secrets {
  /** Throws, naming the reference and never the value, unless the secret holds some text. */
  read(reference: string): Promise<string>;
}

/** The path in a `file:` reference. */
export const fileIn = (reference: string): string | undefined => reference.match(/^file:(.+)/)?.[1];
