import { existsSync } from "node:fs";
import { parse, resolve } from "node:path";
import { readCloudFiles } from "../shared/inventory/dumps/cloud.ts";
import { readClusterFiles } from "../shared/inventory/dumps/cluster.ts";
import { kindsWith } from "../shared/kubernetes/objects/kinds.ts";
import type { Cluster, Inventory } from "../shared/model/inventory.ts";
import { InputError } from "../shared/util/errors.ts";
import { Multimap } from "../shared/util/multimap.ts";
import { plural } from "../shared/util/text.ts";
import { complain } from "./output.ts";
import { locationFlagIn } from "./scope.ts";
import type { LiveFlags, Settings } from "./settings.ts";

export interface FileFlags {
  clusterFile?: string[];
  volumesFile?: string[];
  snapshotsFile?: string[];
}

export async function readFiles(
  flags: FileFlags & LiveFlags,
  { workloadKinds }: Settings,
  withGraph = false,
): Promise<Inventory> {
  const { clusterFile = [], volumesFile: volumes = [], snapshotsFile: snapshots = [] } = flags;
  const liveFlag = flags.context ? "context" : locationFlagIn(flags);
  if (liveFlag)
    throw new InputError(`--${liveFlag} is for a live audit, but this command reads files. Leave out --${liveFlag}.`);
  if (!flags.cloud && volumes.length + snapshots.length > 0)
    throw new InputError("--no-cloud cannot be used with --volumes-file or --snapshots-file.");
  const dumps = clusterFile.map(splitNameAndFile);
  if ([...dumps.map(({ file }) => file), ...volumes, ...snapshots].filter((file) => file === "-").length > 1)
    throw new InputError("standard input can be read only once. Save the other inputs to files.");

  const clusters: Cluster[] = [];
  for (const [name, own] of Multimap.of(dumps, (dump) => dump.name).entries())
    clusters.push(
      await readClusterFiles(
        name,
        own.map(({ file }) => file),
        kindsWith(workloadKinds),
        (folder, { read, skipped }) =>
          complain(`${folder}: read ${plural(read, "file")}, and skipped ${skipped} that had no Kubernetes objects.`),
        withGraph,
      ),
    );
  const cloud =
    volumes.length + snapshots.length > 0 ? await readCloudFiles({ volumes, snapshots }, clusters) : undefined;
  return { clusters, cloud };
}

/** Splits `NAME=FILE`. A file name may itself contain `=`, so an argument that is an existing file is not split. */
function splitNameAndFile(argument: string): { name: string; file: string } {
  const equals = argument.indexOf("=");
  if (equals > 0 && !existsSync(argument)) return { name: argument.slice(0, equals), file: argument.slice(equals + 1) };
  return { name: argument === "-" ? "stdin" : parse(resolve(argument)).name, file: argument };
}
