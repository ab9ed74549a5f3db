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

const MOST_SHARED = 2000;
const sharedByText = new Map<string, unknown>();

/**
 * Interns a value to save memory: if an equal value was passed in before, that earlier copy is returned. Use it for
 * small values that many objects have in common, such as a PV's zone. The result is shared, so it must not be mutated.
 */
export function shareEqual<Value>(value: Value): Value {
  const text = JSON.stringify(value);
  if (sharedByText.has(text)) return sharedByText.get(text) as Value;
  if (sharedByText.size >= MOST_SHARED) sharedByText.clear();
  sharedByText.set(text, value);
  return value;
}
