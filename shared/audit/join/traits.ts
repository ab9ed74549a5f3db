import type { Cluster, CustomObject, Named, Owner, Workload } from "../../model/inventory.ts";
import { ByName, Multimap } from "../../util/multimap.ts";

type Holder = Workload | CustomObject;

/** Looks up a cluster's workloads and custom objects by what they say, other than by what they mount. */
export class TraitIndex {
  readonly #byName = new ByName<Holder>();
  readonly #bySpecWord = new ByName<Holder>();
  readonly #customByNameOrUid = new Multimap<CustomObject>();

  constructor({ workloads, customObjects = [], claims }: Cluster) {
    const claimNames = new Set(claims.map(({ name }) => name));
    for (const holder of [...workloads, ...customObjects]) {
      this.#byName.add(holder.namespace, holder.name, holder);
      for (const word of holder.specWords ?? [])
        if (claimNames.has(word)) this.#bySpecWord.add(holder.namespace, word, holder);
    }
    for (const object of customObjects)
      for (const key of [object.name, object.uid]) this.#customByNameOrUid.add(key, object);
  }

  /** The owner of an object in this namespace, if it was read. */
  findOwner(namespace: string, { kind, name }: Owner): Holder | undefined {
    return this.#byName.get({ namespace, name }).find((holder) => holder.kind === kind);
  }

  /** The custom objects in the PVC's namespace that have its name somewhere in their spec. */
  mentioning(claim: Named): readonly Holder[] {
    return this.#bySpecWord.get(claim);
  }

  /** The custom objects, in any namespace or none, that have this name or uid. */
  customObjectsCalled(nameOrUid: string): readonly CustomObject[] {
    return this.#customByNameOrUid.get(nameOrUid);
  }
}
