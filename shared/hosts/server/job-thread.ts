import { totalmem } from "node:os";
import { MessageChannel, type MessagePort, Worker } from "node:worker_threads";
import { type Endpoint, expose, wrap } from "comlink";
import { InputError, messageOf } from "../../util/errors.ts";
import type { LocalSettings } from "./deployment.ts";
import type { JobHost } from "./job-host.ts";
import type { Loops } from "./loops.ts";

// Audits and actions run in a thread of their own. Judging a large cluster takes seconds with no pause, and would
// otherwise hold up the web pages, the liveness probe and the renewal of the data folder's lock.

export interface JobThreadData {
  settings: LocalSettings;
  /** The port on which the jobs' thread calls the JobHost. */
  hostPort: MessagePort;
  /** The port on which the jobs' thread is told to look for work, or to stop. */
  loopsPort: MessagePort;
}

export interface JobThread {
  /** Makes the jobs look for approved actions now. */
  nudge(): void;
  /** Resolves once the jobs that are running have ended. */
  finish(): Promise<void>;
  /** Ends the thread at once. */
  terminate(): Promise<unknown>;
}

/** Node's MessagePort has the methods that Comlink needs, but not the browser's types. */
export const endpointOf = (port: MessagePort): Endpoint => port as unknown as Endpoint;

/** The memory that the process needs beside the jobs' long-lived objects: its code, the web pages and the database. */
const OTHER_MIB = 280;
/** The room for short-lived objects. A worker's default is four times this, and is no quicker. */
const YOUNG_MIB = 12;

/**
 * In a container, Node would let a heap grow to only half of the memory limit. The jobs need nearly all of it, and
 * must collect their garbage before the kernel kills the process.
 */
function heapLimitMiB(): number | undefined {
  const limit = process.constrainedMemory() ?? 0;
  return limit > 0 && limit < totalmem() ? Math.max(limit / 2 ** 20 - OTHER_MIB, limit / 2 ** 21) : undefined;
}

/** Starts the jobs. `onFailure` is called if their thread dies, after which nothing is audited or acted on. */
export function startJobThread(
  entry: URL,
  settings: LocalSettings,
  host: JobHost,
  onFailure: (error: Error) => void,
): JobThread {
  const [toHost, toLoops] = [new MessageChannel(), new MessageChannel()];
  const workerData: JobThreadData = { settings, hostPort: toHost.port2, loopsPort: toLoops.port2 };
  const worker = new Worker(entry, {
    workerData,
    transferList: [toHost.port2, toLoops.port2],
    resourceLimits: { maxOldGenerationSizeMb: heapLimitMiB(), maxYoungGenerationSizeMb: YOUNG_MIB },
  });
  worker.on("error", (error: NodeJS.ErrnoException) =>
    onFailure(
      new InputError(
        error.code === "ERR_WORKER_OUT_OF_MEMORY"
          ? "an audit ran out of memory, so this process stops. Raise its memory limit, which is resources.limits.memory in the Helm chart."
          : `the audits and actions failed unexpectedly, so this process stops: ${messageOf(error)}`,
      ),
    ),
  );
  expose(host, endpointOf(toHost.port1));
  const loops = wrap<Loops>(endpointOf(toLoops.port1));
  return { nudge: () => void loops.nudge(), finish: () => loops.stop(), terminate: () => worker.terminate() };
}
