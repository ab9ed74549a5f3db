#!/usr/bin/env node
import { CommanderError } from "commander";
import { InputError, messageOf } from "../shared/util/errors.ts";
import { complain, EXIT } from "./output.ts";
import { program } from "./program.ts";

// A closed pipe must not end an action half-way. A report that cannot be written fails where it is printed.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

// The AWS SDK warns of its own future on every run under Node 20.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";

function report(error: unknown): void {
  if (error instanceof InputError) complain(error.message);
  else if (!(error instanceof CommanderError))
    complain(`unexpected failure: ${messageOf(error)}. Set PV_AUDITOR_DEBUG=1 to see where.`);
  if (process.env.PV_AUDITOR_DEBUG) console.error(error);
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? EXIT.done : EXIT.badInput;
}

// Node would print the whole error, and a client's error may hold its request's credentials.
process.on("uncaughtException", (error) => {
  report(error);
  process.exit();
});

await program.parseAsync().catch(report);
