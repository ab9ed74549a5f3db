// Plays Lambda's runtime for one packaged function: loads its handler, and serves invocations from the parent.
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

const { handler } = await import(pathToFileURL(resolve(process.argv[2].replace(/\.handler$/, ".mjs"))));

process.on("message", async ({ id, event, timeoutMs }) => {
  const endsAt = Date.now() + timeoutMs;
  const context = { awsRequestId: id, getRemainingTimeInMillis: () => endsAt - Date.now() };
  process.send({
    id,
    ...(await handler(event, context).then(
      (result) => ({ result }),
      (error) => ({ error: error.stack }),
    )),
  });
});
process.on("disconnect", () => process.exit());
