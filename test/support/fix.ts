import { utimesSync } from "node:fs";
import { join } from "node:path";
import { stackWith } from "./stack.ts";

/**
 * Sets up a test stack with the one finding that `arrange` creates, and returns helpers that run `pv-auditor fix` on
 * that finding.
 */
export async function withFinding(arrange = (s) => s.bound("shop/a")) {
  const stack = await stackWith(arrange);
  const shell = stack.shell();
  const [{ id }] = (await shell.report()).findings;
  const fix = (flags, options = {}) => shell.cli(["fix", id, "--action", "delete", ...flags], options);
  return {
    ...stack,
    ...shell,
    fix,
    id,
    async killAt(isThere) {
      const onSpawn = (child) => {
        stack.aws.intercept = (call, proceed) =>
          isThere(call) && child.kill("SIGKILL") ? proceed().then(() => "reset") : proceed();
      };
      await fix(["--yes"], { onSpawn });
      stack.aws.intercept = undefined;
      // Backdate the killed process's lock file, so that it looks stale, as it would after a few seconds.
      utimesSync(join(shell.folder, "pv-auditor-receipts/.lock"), 0, 0);
    },
  };
}
