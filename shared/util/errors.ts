/** An error that the user can fix. The user sees only the message, so the message must name the cause and the fix. */
export class InputError extends Error {
  override name = "InputError";
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/**
 * An API refused a call and would refuse it again, because of a missing permission, an admission policy or an invalid
 * request.
 */
export class RefusedError extends Error {
  override name = "RefusedError";
}

/** An API refused a call temporarily, for example by throttling. The call had no effect, so it can be repeated. */
export class BusyError extends Error {
  override name = "BusyError";
}

/** Thrown when a stored record cannot be saved, because another writer changed the record after it was read. */
export class ConflictError extends Error {
  override name = "ConflictError";
}

/** Thrown when no cluster and no list of disks could be read. */
export class NothingReadError extends InputError {}

export class NoKubeconfigError extends InputError {}
