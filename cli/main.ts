#!/usr/bin/env node
import { CommanderError } from "commander";
import { InputError, messageOf } from "../shared/util/errors.ts";
import { complain, EXIT } from "./output.ts";
import { program } from "./program.ts";

// Ignore errors on stdout and stderr, such as a closed pipe, which would otherwise end the process half-way through an
// action. A failure to write a report is still detected, by `print` in output.ts.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

// Silences the AWS SDK's warning that it will drop Node 20, which it prints on every run.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";

function report(error: unknown): void {
  if (error instanceof InputError) complain(error.message);
  else if (!(error instanceof CommanderError))
    complain(`unexpected failure: ${messageOf(error)}. Set PV_AUDITOR_DEBUG=1 to see where.`);
  if (process.env.PV_AUDITOR_DEBUG) console.error(error);
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? EXIT.done : EXIT.badInput;
}

// Print only the message. Node would print the whole error, which may hold a request's credentials.
process.on("uncaughtException", (error) => {
  report(error);
  process.exit();
});

await program.parseAsync().catch(report);
