import { dirname } from "node:path";
import { toClass } from "../kubernetes/objects/storage.ts";
import type { StorageClass } from "../model/inventory.ts";
import { Multimap } from "../util/multimap.ts";
import type { Written } from "./manifests.ts";

export type KnownClass = StorageClass & { file?: string };

/** The storage classes that the manifests define and, behind those, the cluster's. */
export class Classes {
  readonly #byName: Multimap<KnownClass>;
  /** No class can have this name. */
  static readonly #DEFAULT = "(default)";

  constructor(objects: readonly Written[], ofCluster: readonly StorageClass[]) {
    const written = objects
      .filter(({ kind }) => kind === "StorageClass")
      .map(({ body, name, annotations, file }) => ({
        ...toClass({ ...body, metadata: { name, annotations }, provisioner: String(body.provisioner) }),
        file,
      }));
    const all: KnownClass[] = [...written, ...ofCluster.filter(({ name }) => !written.some((it) => it.name === name))];
    this.#byName = Multimap.of(all, ({ name }) => name);
    for (const known of all) if (known.isDefault) this.#byName.add(Classes.#DEFAULT, known);
  }

  /**
   * The class of that name or, with none given, the default. Overlays may each define it, so the nearest to `file` counts,
   * and if those disagree it is not known.
   */
  get(name: unknown, file: string): KnownClass | undefined {
    const all = this.#byName.get(name === undefined || name === null ? Classes.#DEFAULT : String(name));
    const [first, ...rest] =
      [
        all.filter((it) => it.file === file),
        all.filter((it) => it.file && dirname(it.file) === dirname(file)),
        all,
      ].find((some) => some.length > 0) ?? [];
    return rest.every(({ policy }) => policy === first?.policy) ? first : undefined;
  }
}
