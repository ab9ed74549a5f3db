import type { ReadOptions } from "../shared/kubernetes/read.ts";
import { NoKubeconfigError } from "../shared/util/errors.ts";
import { type FileFlags, readFiles } from "./files.ts";
import type { LiveRead } from "./live.ts";
import type { LiveFlags, Settings } from "./settings.ts";

/** Reads the inventory from files if any were given, and otherwise from the live clusters. */
export async function inventoryFor(
  flags: LiveFlags & FileFlags,
  settings: Settings,
  options: ReadOptions = {},
): Promise<Omit<LiveRead, "scope" | "connections"> & Partial<Pick<LiveRead, "connections">>> {
  if (flags.clusterFile ?? flags.volumesFile ?? flags.snapshotsFile)
    return { inventory: await readFiles(flags, settings, Boolean(options.graph)), failures: [] };
  return (await import("./live.ts")).readLive(flags, settings, options).catch((error) => {
    if (error instanceof NoKubeconfigError) error.message += " To read a dump instead, pass --cluster-file.";
    throw error;
  });
}
