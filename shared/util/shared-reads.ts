/**
 * Lets concurrent callers share one read, but only a read that starts after they call. Callers who arrive while a read
 * is under way wait for that read to end, and then share the next one.
 */
export function shareNextRead<Result>(read: () => Promise<Result>): () => Promise<Result> {
  let underWay: Promise<unknown> = Promise.resolve();
  let next: Promise<Result> | undefined;
  return () => {
    if (!next) {
      next = underWay.then(() => {
        next = undefined;
        return read();
      });
      // The callers of a failed read get its error through `next`. `underWay` only makes the following read wait for
      // its turn, so it ignores the error.
      underWay = next.catch(() => undefined);
    }
    return next;
  };
}

/** Lets callers share a read while it is under way, and for `goodForMs` after it ends. */
export function shareRecentRead<Result>(
  read: () => Promise<Result>,
  goodForMs: number,
  now: () => number,
): () => Promise<Result> {
  let last: { result: Promise<Result>; staleAt: number } | undefined;
  return () => {
    if (!last || now() > last.staleAt) {
      const fresh = { result: read(), staleAt: Number.POSITIVE_INFINITY };
      const startAgeing = (): void => {
        fresh.staleAt = now() + goodForMs;
      };
      fresh.result.then(startAgeing, startAgeing);
      last = fresh;
    }
    return last.result;
  };
}
