import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { parseArgs } from "node:util";
import { loadStackConfig } from "../shared/config/load.ts";
import { requireHomeAccount, stackRegion } from "../shared/config/stack.ts";
import { callerIdentity } from "../shared/providers/aws/sts.ts";
import { readDocuments } from "../shared/util/documents.ts";
import { InputError } from "../shared/util/errors.ts";
import { writePortable } from "./portable.ts";
import { settingsOf } from "./template.ts";

// The entry point of `npm run package`, `npm run deploy` and `npm run remove`. The script checks the config, writes the
// .build/ folder, and then runs the Serverless Framework.

const OWN_CONFIG = "pv-auditor.yaml";
const EXAMPLE = "examples/minimal.yaml";

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: { config: { type: "string" }, out: { type: "string" } },
});
const [command = "package"] = positionals;
const useExample = command === "package" && !values.config && !existsSync(OWN_CONFIG);
if (useExample) console.error(`There is no ${OWN_CONFIG}, so ${EXAMPLE} is used instead.`);
const file = values.config ?? (useExample ? EXAMPLE : OWN_CONFIG);

try {
  const config = await loadStackConfig(file);
  if (command !== "package") requireHomeAccount(config, (await callerIdentity(stackRegion(config))).account);
  mkdirSync(".build", { recursive: true });
  // Copy the config as the user wrote it, with no defaults filled in. The Lambda functions validate the config and fill
  // in the defaults when they load it, just as this script did.
  writeFileSync(".build/config.json", JSON.stringify((await readDocuments(file))[0]));
  writeFileSync(".build/settings.json", JSON.stringify(settingsOf(config), null, 2));
} catch (error) {
  if (!(error instanceof InputError)) throw error;
  console.error(`pv-auditor: ${error.message}${existsSync(file) ? "" : ` Start from a copy of ${EXAMPLE}.`}`);
  process.exit(2);
}

const framework = createRequire(import.meta.url).resolve("osls/bin/serverless.js");
const { status } = spawnSync(process.execPath, [framework, command, ...(values.out ? ["--package", values.out] : [])], {
  stdio: "inherit",
});
if (status === 0 && command === "package")
  console.error(
    `For Terraform or another pipeline, deploy ${writePortable(values.out ?? ".serverless")}/. See docs/deploy-options.md.`,
  );
process.exit(status ?? 1);
