import { readFileSync } from "node:fs";
import { transformSync } from "esbuild";
import { CHART_FILES } from "./chart.ts";
import { CLOUD_ROLES } from "./cloud-roles.ts";
import { SCHEMAS } from "./json-schemas.ts";

/**
 * Compiles the relay Lambda function to one CommonJS file, which CloudFormation requires for inline code. The code is
 * not minified, so that people can review it in the template.
 */
function relayCode(): string {
  const { code } = transformSync(readFileSync("functions/relay.ts", "utf8"), { loader: "ts" });
  const commonJs = code.replace(/^import (.+) from (.+);$/gm, "const $1 = require($2);").replace(/^export /m, "");
  return `${commonJs}exports.handler = handler;\n`;
}

const withRelayCode = (template: string): string =>
  template.replace(/(?<=ZipFile: \|\n).*/s, () => relayCode().replace(/^(?=.)/gm, " ".repeat(10)));

/**
 * Returns the expected content of each generated file that is committed to the repository, keyed by path. A test fails
 * if a committed file is out of date.
 */
export const generatedFiles = (): Record<string, string> => ({
  ...Object.fromEntries(
    Object.entries(SCHEMAS).map(([name, schema]) => [
      `schemas/${name}.schema.json`,
      `${JSON.stringify(schema, null, 2)}\n`,
    ]),
  ),
  ...Object.fromEntries(CLOUD_ROLES),
  ...CHART_FILES,
  "infra/relay.yaml": withRelayCode(readFileSync("infra/relay.yaml", "utf8")),
});
