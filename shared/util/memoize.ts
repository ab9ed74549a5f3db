/**
 * Wraps a function so that it runs at most once for each key. An object key is held weakly, so a result lives no longer
 * than the object that it was computed from.
 */
export function memoize<Key, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  let results: Map<Key, Value> | undefined;
  return (key) => {
    results ??= (typeof key === "object" ? new WeakMap() : new Map()) as Map<Key, Value>;
    if (!results.has(key)) results.set(key, compute(key));
    return results.get(key) as Value;
  };
}
