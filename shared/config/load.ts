import type * as z from "zod";
import { badFile, readDocuments } from "../util/documents.ts";
import { findMissingForStack, foreignTo } from "./hosts.ts";
import { type Config, configSchema } from "./schema.ts";
import { scopesOf } from "./scopes.ts";
import { stackRegion } from "./stack.ts";

export interface ConfigFile {
  file: string;
  config: Config;
  /** The config as it is written in the file, without defaults. */
  written: object;
}

export async function readConfig(file: string): Promise<ConfigFile> {
  const [written = {}, ...more] = await readDocuments(file);
  if (more.length > 0) throw badFile(file, "a config must be one YAML document, but this file has several.");
  const result = configSchema.safeParse(written);
  if (result.success) return { file, config: result.data, written: written as object };
  throw faultsIn(file, result.error.issues.flatMap(describe));
}

export const loadConfig = async (file: string): Promise<Config> => (await readConfig(file)).config;

/**
 * Loads the config for the Lambda stack. Unlike a config for the command line, it must list a cloud account to audit.
 */
export async function loadStackConfig(file: string): Promise<Config> {
  const { config, written } = await readConfig(file);
  refuseAny(file, [...foreignTo("stack", written), ...findMissingForStack(config)]);
  if (scopesOf(config).length === 0)
    throw badFile(
      file,
      "accounts: expected at least one AWS account, Google project or Azure subscription. See examples/minimal.yaml.",
    );
  if (!stackRegion(config))
    throw badFile(
      file,
      "stack.region: expected the AWS region to install pv-auditor in. Set it when the config lists no AWS account.",
    );
  return config;
}

export function refuseAny(file: string, faults: [(string | number)[], string][]): void {
  if (faults.length > 0)
    throw faultsIn(
      file,
      faults.map(([path, message]) => `${formatPath(path)}: ${message}`),
    );
}

const faultsIn = (file: string, faults: readonly string[]): Error =>
  badFile(file, `${faults.join("; ")}. See docs/configuration.md.`);

const formatPath = (path: readonly PropertyKey[]): string =>
  path
    .map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`))
    .join("")
    .replace(/^\./, "");

const describe = (issue: z.core.$ZodIssue): string[] =>
  issue.code === "unrecognized_keys"
    ? issue.keys.map((key) => `${formatPath([...issue.path, key])}: there is no such key`)
    : [`${formatPath(issue.path) || "the top level"}: ${issue.message.replace(/^Invalid \w+: /, "")}`];
