#!/usr/bin/env node
import { CommanderError } from "commander";
import { InputError, messageOf } from "../shared/errors.ts";
import { complain, EXIT } from "./output.ts";
import { program } from "./program.ts";

// `pv-auditor audit | head` is not an error.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

// The AWS SDK warns of its own future on every run under Node 20.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof InputError) complain(error.message);
  else if (!(error instanceof CommanderError))
    complain(`unexpected failure: ${messageOf(error)}. Set PV_AUDITOR_DEBUG=1 to see where.`);
  if (process.env.PV_AUDITOR_DEBUG) console.error(error);
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? EXIT.done : EXIT.badInput;
}
