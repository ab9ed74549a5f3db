/**
 * Lets callers share a read without anyone getting an answer that is older than their question. Those who ask while a
 * read is under way wait for it to end, and then share the next one.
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
      // A failure goes to that read's own callers. The read after it only needs to know that it has ended.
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
