import { existsSync } from "node:fs";
import { hostOf } from "../shared/config/hosts.ts";
import { readConfig } from "../shared/config/load.ts";
import { dial } from "../shared/hosts/server/folder.ts";
import { InputError, NoKubeconfigError } from "../shared/util/errors.ts";
import { formatList } from "../shared/util/lists.ts";
import { findDataFolder, folderBeside, foldersInState } from "./data-folder.ts";
import { defaultClusters } from "./serve-config.ts";

export interface DeploymentFlags {
  config?: string;
  context?: string[];
  data?: string;
}

export const DEFAULT_CONFIG = "pv-auditor.yaml";

const isRunningIn = async (folder: string): Promise<boolean> => (await dial(folder))?.destroy() !== undefined;

/**
 * Whether the commands `pv-auditor link` and `pv-auditor unsnooze` should talk to the Lambda stack, and not to a
 * `pv-auditor serve` on this machine.
 */
export async function isForStack({ config, context, data }: DeploymentFlags): Promise<boolean> {
  const file = config ?? DEFAULT_CONFIG;
  if (context || data || (!config && !existsSync(file))) return false;
  // A config that lists only AWS accounts could belong to the Lambda stack or to `pv-auditor serve`. Assume that it
  // belongs to the stack, unless a `serve` process is using the data folder next to the config file.
  return hostOf(await readConfig(file)) === "stack" && !(await isRunningIn(folderBeside(file)));
}

/**
 * Finds the data folder of a running `pv-auditor serve`, from the --data, --config or --context flag that it was
 * started with. If none of those flags is given, looks for a `serve` that was started with the defaults.
 */
export async function findRunningServe({ config, context, data }: DeploymentFlags): Promise<string> {
  if (data) return data;
  const beside = folderBeside(config ?? DEFAULT_CONFIG);
  if (config || (!context && (await isRunningIn(beside)))) return beside;
  const ofContext = await Promise.resolve()
    .then(() => findDataFolder(undefined, defaultClusters(context)))
    .catch((error) => (error instanceof NoKubeconfigError ? undefined : Promise.reject(error)));
  if (ofContext && (await isRunningIn(ofContext.path))) return ofContext.path;

  const running: string[] = [];
  for (const folder of foldersInState()) if (await isRunningIn(folder)) running.push(folder);
  throw new InputError(
    `no pv-auditor serve is running with the data folder ${[beside, ofContext?.path].filter(Boolean).join(" or ")}. ` +
      (running.length > 0 ? `One is running with ${formatList(running)}. ` : "") +
      "Pass the same --data, --config or --context that you gave to pv-auditor serve. " +
      "If pv-auditor is deployed on AWS Lambda, pass that deployment's --config.",
  );
}
