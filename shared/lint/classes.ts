import { dirname } from "node:path";
import { toClass } from "../kubernetes/objects/storage.ts";
import type { StorageClass } from "../model/inventory.ts";
import { Multimap } from "../util/multimap.ts";
import type { Written } from "./manifests.ts";

export type KnownClass = StorageClass & { file?: string };

/** The StorageClasses that lint knows, from the manifests and the cluster. If both define a name, the manifests win. */
export class Classes {
  readonly #byName: Multimap<KnownClass>;
  /** The key for the default StorageClass. The key is not a valid Kubernetes name, so no real class can have it. */
  static readonly #DEFAULT = "(default)";

  constructor(objects: readonly Written[], liveClasses: readonly StorageClass[]) {
    const written = objects
      .filter(({ kind }) => kind === "StorageClass")
      .map(({ body, name, annotations, file }) => ({
        ...toClass({ ...body, metadata: { name, annotations }, provisioner: String(body.provisioner) }),
        file,
      }));
    const all: KnownClass[] = [
      ...written,
      ...liveClasses.filter(({ name }) => !written.some((it) => it.name === name)),
    ];
    this.#byName = Multimap.of(all, ({ name }) => name);
    for (const known of all) if (known.isDefault) this.#byName.add(Classes.#DEFAULT, known);
  }

  /**
   * Looks up a StorageClass by name, or the default StorageClass if no name is given. If several files define the
   * class, a definition in `file` is preferred, then one in the same folder. Returns undefined if equally preferred
   * definitions have different reclaim policies.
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
