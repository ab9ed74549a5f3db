import { writeFileSync } from "node:fs";
import { generatedFiles } from "./generated.ts";

// The entry point of `npm run generate`, which rewrites the generated files.
for (const [file, content] of Object.entries(generatedFiles())) writeFileSync(file, content);
