import { mkdirSync, writeFileSync } from "node:fs";
import { SCHEMAS } from "./json-schemas.ts";

// `npm run schemas`. A test fails if these files are out of date.
mkdirSync("schemas", { recursive: true });
for (const [name, schema] of Object.entries(SCHEMAS))
  writeFileSync(`schemas/${name}.schema.json`, `${JSON.stringify(schema, null, 2)}\n`);
