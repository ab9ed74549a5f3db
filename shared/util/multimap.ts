const NONE: readonly never[] = [];

/** A map from each key to a list of values, used to match objects by key without scanning a whole list. */
export class Multimap<Value> {
  readonly #groups = new Map<string, Value[]>();

  static of<Value>(values: Iterable<Value>, keyOf: (value: Value) => string | undefined): Multimap<Value> {
    const map = new Multimap<Value>();
    for (const value of values) map.add(keyOf(value), value);
    return map;
  }

  add(key: string | undefined, value: Value): void {
    if (key === undefined) return;
    const group = this.#groups.get(key);
    if (group) group.push(value);
    else this.#groups.set(key, [value]);
  }

  get(key: string | undefined): readonly Value[] {
    return (key !== undefined && this.#groups.get(key)) || NONE;
  }

  entries(): IterableIterator<[string, Value[]]> {
    return this.#groups.entries();
  }
}

/**
 * A Multimap keyed by namespace and name. It uses nested maps, because building a `namespace/name` string for each
 * look-up would double an audit's time.
 */
export class ByName<Value> {
  readonly #namespaces = new Map<string, Multimap<Value>>();

  add(namespace: string, name: string, value: Value): void {
    let names = this.#namespaces.get(namespace);
    if (!names) {
      names = new Multimap();
      this.#namespaces.set(namespace, names);
    }
    names.add(name, value);
  }

  get(named: { namespace: string; name: string } | undefined): readonly Value[] {
    return (named && this.#namespaces.get(named.namespace)?.get(named.name)) || NONE;
  }
}
