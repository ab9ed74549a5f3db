import { messageOf } from "./errors.ts";

/** One line of what `doctor` or `drill` reports. */
export interface Check {
  subject: string;
  ok: boolean;
  /** What the check found or, if the check failed, the cause and the fix. */
  detail: string;
}

export const check = (subject: string, test: () => Promise<string>): Promise<Check> =>
  test().then(
    (detail) => ({ subject, ok: true, detail }),
    (error) => ({ subject, ok: false, detail: messageOf(error) }),
  );
