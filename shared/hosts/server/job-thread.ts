import { totalmem } from "node:os";
import { MessageChannel, type MessagePort, Worker } from "node:worker_threads";
import { type Endpoint, expose, wrap } from "comlink";
import { InputError, messageOf } from "../../util/errors.ts";
import type { LocalSettings } from "./deployment.ts";
import type { JobHost } from "./job-host.ts";
import type { Loops } from "./loops.ts";

// Audits and actions run in a worker thread. Auditing a large cluster blocks the event loop for seconds. On the main
// thread, that would delay the web pages, the liveness probe and the renewal of the data folder's lock.

export interface JobThreadData {
  settings: LocalSettings;
  /** The message port that the worker thread uses to call the main thread's `JobHost` object. */
  hostPort: MessagePort;
  /** The message port that the main thread uses to tell the worker thread to look for work, or to stop. */
  loopsPort: MessagePort;
}

export interface JobThread {
  /** Tells the worker thread to check now for approved actions to carry out. */
  nudge(): void;
  /** Tells the worker thread to stop, and resolves once its running audits and actions have ended. */
  finish(): Promise<void>;
  /** Ends the thread at once. */
  terminate(): Promise<unknown>;
}

/** Node's MessagePort has the methods that Comlink needs, but not the browser's types. */
export const endpointOf = (port: MessagePort): Endpoint => port as unknown as Endpoint;

/**
 * The memory, in MiB, to set aside for the process's code, the web server and the database. It must cover everything
 * except the worker thread's main (old-generation) heap.
 */
const OTHER_MIB = 280;
/**
 * The size, in MiB, of the worker thread's young-generation heap, where V8 keeps short-lived objects. Node's default is
 * four times as large, but does not make audits faster.
 */
const YOUNG_MIB = 12;

/**
 * Returns the heap limit for the worker thread that runs audits. By default, Node limits the heap to half of a
 * container's memory limit, but audits need nearly all of that memory. The heap limit stays below the container's, so
 * that garbage is collected before the kernel kills the process.
 */
function heapLimitMiB(): number | undefined {
  const limit = process.constrainedMemory() ?? 0;
  return limit > 0 && limit < totalmem() ? Math.max(limit / 2 ** 20 - OTHER_MIB, limit / 2 ** 21) : undefined;
}

/**
 * Starts the worker thread that runs audits and actions. If the thread dies, `onFailure` is called, and no more audits
 * or actions run.
 */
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
          ? "an audit ran out of memory, so pv-auditor is stopping. " +
              "Raise the memory limit (resources.limits.memory in the Helm chart)."
          : `the audits and actions failed unexpectedly, so this process stops: ${messageOf(error)}`,
      ),
    ),
  );
  expose(host, endpointOf(toHost.port1));
  const loops = wrap<Loops>(endpointOf(toLoops.port1));
  return { nudge: () => void loops.nudge(), finish: () => loops.stop(), terminate: () => worker.terminate() };
}
