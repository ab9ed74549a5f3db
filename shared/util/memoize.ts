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
 * Returns an earlier value that is equal to this one, if there is one, so that many objects can hold one copy. It is for
 * small values that most objects have in common, such as a PV's zone. Nobody may change the value afterwards.
 */
export function shareEqual<Value>(value: Value): Value {
  const text = JSON.stringify(value);
  if (sharedByText.has(text)) return sharedByText.get(text) as Value;
  if (sharedByText.size >= MOST_SHARED) sharedByText.clear();
  sharedByText.set(text, value);
  return value;
}
