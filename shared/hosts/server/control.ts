import { once } from "node:events";
import { createReadStream, mkdtempSync, openSync, rmSync, statSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { Hono } from "hono";
import type { Database } from "node-sqlite3-wasm";
import type { Deployment } from "../../jobs/deployment.ts";
import { unsnoozeNamed } from "../../store/snooze.ts";
import { InputError } from "../../util/errors.ts";
import { dashboardLink, type LinkRequest } from "../../web/auth/dashboard-link.ts";
import { copyDatabase } from "./database.ts";
import { dial } from "./folder.ts";

// Only `serve` may open the database, so other commands send their requests to `serve` through a socket in its data
// folder. The requests need no authentication, because whoever can open the socket can also read the signing key in
// that folder.

export const controlRoutes = (deployment: Deployment, database: Database): Hono =>
  new Hono()
    .post("/link", async (c) => c.json(await dashboardLink(await c.req.json<LinkRequest>(), deployment)))
    .post("/unsnooze", async (c) => {
      const { names, by } = await c.req.json<{ names: string[]; by: string }>();
      return c.json(await unsnoozeNamed(names, by, deployment));
    })
    .post("/backup", (c) => {
      // The database backup is written outside the data folder, because the data folder's disk may be full.
      const folder = mkdtempSync(join(tmpdir(), "pv-auditor-"));
      const copy = join(folder, "backup.db");
      try {
        copyDatabase(database, copy);
        const fd = openSync(copy, "r");
        const { size } = statSync(copy);
        return c.body(Readable.toWeb(createReadStream("", { fd })) as ReadableStream, 200, {
          "content-length": String(size),
        });
      } finally {
        rmSync(folder, { recursive: true });
      }
    })
    .onError((error, c) => c.text(error.message, 500));

export async function ask(folder: string, path: string, body: object = {}): Promise<IncomingMessage> {
  const socket = await dial(folder);
  if (!socket) throw new InputError(`no pv-auditor serve is running with the data folder ${folder}.`);
  const sent = request({ method: "POST", path, createConnection: () => socket }).end(JSON.stringify(body));
  const [answer] = (await once(sent, "response")) as [IncomingMessage];
  if (answer.statusCode !== 200) throw new InputError(await text(answer));
  return answer;
}
