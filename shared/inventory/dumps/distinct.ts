import { isDeepStrictEqual } from "node:util";
import { badFile, nameOfFile } from "../../util/documents.ts";
import { InputError, messageOf } from "../../util/errors.ts";

/**
 * Drops duplicate objects, because dump files may overlap. Two different versions of one object are an error, because
 * the report would depend on the order of the files.
 */
export class Distinct {
  readonly #seen = new Map<string, { file: string; item: unknown }>();

  /**
   * Returns a Kubernetes object from a dump file, cut down to the fields that an audit uses. Returns undefined if the
   * same object has already been read.
   */
  admit<Item>(file: string, label: string, reduce: () => Item): Item | undefined {
    let item: Item;
    try {
      item = reduce();
    } catch (error) {
      const cause = error instanceof TypeError ? "a field is missing or has the wrong type" : messageOf(error);
      throw badFile(file, `${label} cannot be read: ${cause}. Is the file cut off, or a manifest rather than a dump?`);
    }
    const earlier = this.#seen.get(label);
    if (earlier && !isDeepStrictEqual(earlier.item, item))
      throw new InputError(
        `${label} differs between ${nameOfFile(earlier.file)} and ${nameOfFile(file)}. ` +
          "Use files that were saved at the same time. " +
          "If they come from different clusters, name each cluster with --cluster-file NAME=FILE.",
      );
    this.#seen.set(label, { file, item });
    return earlier ? undefined : item;
  }
}
