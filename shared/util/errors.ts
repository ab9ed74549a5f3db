/** Something that the user can fix. Its message names the cause and the fix, and is all that they are shown. */
export class InputError extends Error {
  override name = "InputError";
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** An API refused the call, and would refuse it again: for a permission, an admission policy or an invalid request. */
export class RefusedError extends Error {
  override name = "RefusedError";
}

/** An API refused the call only for now, as when it is throttling. The call had no effect, so it can be repeated. */
export class BusyError extends Error {
  override name = "BusyError";
}

/** A record was saved by someone else since it was read. */
export class ConflictError extends Error {
  override name = "ConflictError";
}
