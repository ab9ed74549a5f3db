/** Something that the user can mend. Its message names the cause and the fix, and is all that they are shown. */
export class InputError extends Error {
  override name = "InputError";
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
