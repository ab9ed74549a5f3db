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
  /** Each class by its name, and by its name with its file or folder. Null where definitions disagree on the policy. */
  readonly #byKey = new Map<string, KnownClass | null>();
  /** The class names that PVs in the manifests have. Such a name needs no StorageClass. */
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

  /** Whether nothing provides a class of this name. That can be known only if the cluster's classes were read. */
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
      remedy: "Name a StorageClass that the cluster has, or add this StorageClass to the manifests.",
      corrected: "storageClassName: A-CLASS-THAT-EXISTS",
    };
  }
};
