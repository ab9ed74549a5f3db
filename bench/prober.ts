import { setTimeout as sleep } from "node:timers/promises";

// A process that keeps requesting the liveness probe and two dashboard pages from `pv-auditor serve`. When the parent
// process sends it a message, it replies with the slowest response time for each path, in milliseconds.

const link = process.argv[2];
const signIn = await fetch(link, { redirect: "manual" });
const headers = { cookie: signIn.headers.getSetCookie()[0].split(";")[0] };
const slowest = {};

async function keepAsking(paths, pauseMs) {
  for (let turn = 0; ; turn++) {
    const path = paths[turn % paths.length];
    const began = performance.now();
    const answer = await fetch(new URL(path, link), { headers });
    await answer.arrayBuffer();
    if (!answer.ok) throw new Error(`${path} gave ${answer.status}`);
    slowest[path] = Math.max(slowest[path] ?? 0, performance.now() - began);
    await sleep(pauseMs);
  }
}

process.once("message", () => process.send(slowest, () => process.exit()));
await Promise.all([keepAsking(["/livez"], 50), keepAsking(["/", "/findings"], 500)]);
