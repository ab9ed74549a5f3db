import { dirname } from "node:path";
import { toClass } from "../kubernetes/objects/storage.ts";
import type { StorageClass } from "../model/inventory.ts";
import { valueAt } from "../util/fields.ts";
import { didYouMean } from "../util/suggest.ts";
import { excerpt } from "../util/text.ts";
import type { Written } from "./manifests.ts";
import type { Check } from "./problem.ts";
import { claimsIn } from "./templates.ts";

export type KnownClass = StorageClass & { file?: string };

/** The key for the default StorageClass. The key is not a valid Kubernetes name, so no real class can have it. */
const DEFAULT = "(default)";

const keysOf = (name: string, file: string | undefined): string[] =>
  file ? [`${name} in file ${file}`, `${name} in folder ${dirname(file)}`, name] : [name];

/** The StorageClasses that lint knows, from the manifests and the cluster. If both define a name, the manifests win. */
export class Classes {
  /**
   * Maps a lookup key to a StorageClass. Each StorageClass is stored under its name. One that comes from a manifest is
   * also stored under "<name> in file <file>" and "<name> in folder <folder>". The value is null if several
   * StorageClasses share the key and have different reclaim policies.
   */
  readonly #byKey = new Map<string, KnownClass | null>();
  /**
   * The `storageClassName` values of the PVs in the manifests. A PVC can bind to such a PV by that name, even if no
   * StorageClass has the name.
   */
  readonly #ofVolumes: ReadonlySet<unknown>;
  readonly #liveNames: readonly string[];

  constructor(objects: readonly Written[], liveClasses: readonly StorageClass[]) {
    const written = objects
      .filter(({ kind }) => kind === "StorageClass")
      .map(({ body, name, annotations, file }) => ({
        ...toClass({ ...body, metadata: { name, annotations }, provisioner: String(body.provisioner) }),
        file,
      }));
    const writtenNames = new Set(written.map(({ name }) => name));
    const all: KnownClass[] = [...written, ...liveClasses.filter(({ name }) => !writtenNames.has(name))];
    for (const known of all)
      for (const key of [...keysOf(known.name, known.file), ...(known.isDefault ? keysOf(DEFAULT, known.file) : [])]) {
        const earlier = this.#byKey.get(key);
        this.#byKey.set(key, earlier === undefined ? known : earlier?.policy === known.policy ? earlier : null);
      }
    this.#ofVolumes = new Set(
      objects
        .filter(({ kind }) => kind === "PersistentVolume")
        .map(({ body }) => valueAt(body, ["spec", "storageClassName"])),
    );
    this.#liveNames = liveClasses.map(({ name }) => name);
  }

  /**
   * Looks up a StorageClass by name, or the default StorageClass if no name is given. If several files define the
   * class, a definition in `file` is preferred, then one in the same folder. Returns undefined if equally preferred
   * definitions have different reclaim policies.
   */
  get(name: unknown, file: string): KnownClass | undefined {
    const key = keysOf(String(name ?? DEFAULT), file).find((candidate) => this.#byKey.has(candidate));
    return (key && this.#byKey.get(key)) || undefined;
  }

  /**
   * True if neither the manifests nor the cluster has a StorageClass with this name, and no PV in the manifests uses
   * the name. Always false if the cluster's StorageClasses were not read, because the answer is then unknown.
   */
  isMissing(name: string): boolean {
    return this.#liveNames.length > 0 && !this.#byKey.has(name) && !this.#ofVolumes.has(name);
  }

  suggestFor(name: string): string {
    return didYouMean(name, this.#liveNames);
  }
}

export const ofMissingClass: Check = function* (object, { classes }) {
  for (const { at, body } of claimsIn(object)) {
    const name = valueAt(body, ["spec", "storageClassName"]);
    if (typeof name !== "string" || name === "" || valueAt(body, ["spec", "volumeName"]) || !classes.isMissing(name))
      continue;
    yield {
      rule: "missing-class",
      severity: "warning",
      at: [...at, "spec", "storageClassName"],
      message:
        `StorageClass "${excerpt(name)}" is neither in the manifests nor in the cluster. ` +
        `The PVC will stay Pending, unless someone has made a PV for it by hand.${classes.suggestFor(name)}`,
      remedy: "Use a StorageClass that exists in the cluster, or add the missing StorageClass to the manifests.",
      corrected: "storageClassName: A-CLASS-THAT-EXISTS",
    };
  }
};
