import { once } from "node:events";
import { createServer, type RequestListener, type Server } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { InputError, messageOf } from "../../util/errors.ts";
import { formatList } from "../../util/lists.ts";
import { SECOND } from "../../util/time.ts";
import { app } from "../../web/app.tsx";
import { controlRoutes } from "./control.ts";
import { openDatabase, recordFileIdentity } from "./database.ts";
import { type LocalDeployment, type LocalSettings, localDeployment } from "./deployment.ts";
import { hold } from "./folder.ts";
import { Loops } from "./loops.ts";
import { pauseIfDataMayBeStale } from "./stale-data.ts";
import { SqliteTable } from "./table.ts";

export interface ServeSettings extends LocalSettings {
  folder: string;
  host: string;
  port: number;
  /** True if the user named no cluster, so that `serve` audits the current kubeconfig context. */
  followsContext: boolean;
  /** Called if this process loses its lock on the data folder. The process must then write nothing more. */
  onLost(error: Error): void;
}

export interface Serving {
  deployment: LocalDeployment;
  /** The address that the server listens on. People may reach it through a proxy at another address. */
  address: string;
  stop(): Promise<void>;
}

const LARGEST_REQUEST = 2 ** 20;
/**
 * How long a shutdown waits for running jobs. A job that takes longer is cut off, and resumes at the next start, as
 * after a crash.
 */
const STOP_WITHIN_MS = 5 * SECOND;

export async function startServing(settings: ServeSettings): Promise<Serving> {
  const { config, folder, host, port, onLost } = settings;
  const control = createServer();
  const web = createServer();
  const undo: (() => unknown)[] = [await hold(folder, control, onLost)];
  const stop = async (): Promise<void> => {
    for (const step of undo.splice(0).reverse()) await step();
  };
  try {
    const file = join(folder, "pv-auditor.db");
    const { database, isCopy } = openDatabase(file);
    undo.push(() => database.close());
    // Opening a backup changes its journal mode, so the next start could not tell that it is a backup. Actions are
    // therefore paused straight away, before any later startup step can fail.
    await pauseIfDataMayBeStale(new SqliteTable(database, file), isCopy, Date.now);
    recordFileIdentity(database, file);
    const address = await listen(web, host, port);
    undo.push(() => web.close().closeAllConnections());

    const deployment = localDeployment(settings, { database, file }, config.serve.url ?? address);
    if (settings.followsContext) await requireSameClusters(deployment, folder);
    const loops = new Loops(deployment);
    undo.push(() => Promise.race([loops.stop(), sleep(STOP_WITHIN_MS, undefined, { ref: false })]));
    web.on("request", listenerFor(webRoutes(deployment, loops)));
    control.on("request", listenerFor(controlRoutes(deployment, database)));
    return { deployment, address, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function requireSameClusters({ config, store }: LocalDeployment, folder: string): Promise<void> {
  const [earlier] = await store.scopes.all();
  if (earlier && !earlier.clusters.includes(config.clusters[0]?.name ?? ""))
    throw new InputError(
      `${folder} has the history of ${formatList(earlier.clusters)}, which is not the current context. Name the clusters, with --context or in the config, or give --data another folder.`,
    );
}

const listenerFor = (routes: Hono): RequestListener =>
  getRequestListener(routes.fetch, { overrideGlobalObjects: false });

async function listen(server: Server, host: string, port: number): Promise<string> {
  await once(server.listen(port, host), "listening").catch((error) => {
    const why = error.code === "EADDRINUSE" ? "it is in use. Pass another --port, or 0 for any" : messageOf(error);
    throw new InputError(`port ${port} of ${host} cannot be listened on: ${why}.`);
  });
  return `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
}

function webRoutes(deployment: LocalDeployment, loops: Loops): Hono {
  const { config, table, webUrl } = deployment;
  const pages = app(deployment);
  return new Hono()
    .get("/healthz", (c) => (table.fault ? c.text("data cannot be saved; see the log\n", 503) : c.text("ok\n")))
    .get("/livez", (c) => c.text("ok\n"))
    .use(bodyLimit({ maxSize: LARGEST_REQUEST }))
    .all("*", async (c) => {
      const { origin, pathname, search } = new URL(c.req.url);
      const isPost = c.req.method === "POST";
      // Cookies and forms work only at `webUrl`, so a request for another host name, such as `localhost`, is redirected
      // there. With `serve.url` set, a proxy may change the host name, so nothing is redirected.
      if (!config.serve.url && !isPost && origin !== new URL(webUrl).origin)
        return c.redirect(webUrl + pathname + search);
      const answer = await pages.fetch(c.req.raw);
      if (isPost && answer.status < 400) loops.nudge();
      return answer;
    });
}
