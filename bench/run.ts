import { cpus, totalmem } from "node:os";
import { lint, whatIf } from "./commands.ts";
import { handler, scopes } from "./functions.ts";
import { live, liveWithSmallPods } from "./live.ts";
import { bundles, pure, startup } from "./local.ts";
import { serve, serveUnderLoad } from "./serve.ts";
import { shapes } from "./shapes.ts";

// The entry point of `npm run bench`. To run only some benchmarks, name them: `npm run bench -- pure startup`. The
// command exits with 1 if a performance target is missed.

const PARTS = {
  startup,
  bundles,
  pure,
  shapes,
  "what-if": whatIf,
  lint,
  live,
  "small-pods": liveWithSmallPods,
  handler,
  scopes,
  "serve-load": serveUnderLoad,
  serve,
};
const wanted = process.argv.slice(2);

console.log(`${cpus().length} × ${cpus()[0].model}, ${(totalmem() / 2 ** 30).toFixed(0)} GiB, Node ${process.version}`);
for (const [name, part] of Object.entries(PARTS)) if (wanted.length === 0 || wanted.includes(name)) await part();
