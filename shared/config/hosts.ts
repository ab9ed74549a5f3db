import { CLOUDS } from "../providers/registry.ts";
import { CHANNEL_SECRET_KEYS } from "./channels.ts";
import type { Contradictions } from "./contradictions.ts";
import type { Config } from "./schema.ts";
import { accountsIn, scopesOfAccounts } from "./scopes.ts";

// pv-auditor has two hosts, the Lambda stack and `serve`, which share one config format. A setting that the current
// host does not support is refused, and never silently ignored.

export type Host = "stack" | "serve";

type Path = (string | number)[];

const STACK_ONLY_SETTINGS = CLOUDS.all.flatMap(({ config }) =>
  Object.entries(config.settings).flatMap(([key, { stackOnly }]) => (stackOnly ? `${config.key}[.]${key}` : [])),
);

/** The config keys that only Lambda, or only `serve`, supports. The patterns match key paths without list indexes. */
export const ONLY: Record<Host, RegExp> = {
  stack: new RegExp(`^(stack\\.\\w+|alerts\\.emails|.*\\.relay|${STACK_ONLY_SETTINGS.join("|")})$`),
  serve: /^(clusters|disks|serve)$/,
};
const SECRETS: Record<Host, string[]> = { stack: ["ssm:", "secretsmanager:"], serve: ["file:", "env:"] };
const SECRET_KEYS = [
  "kubeconfig",
  "actorKubeconfig",
  ...CHANNEL_SECRET_KEYS,
  "readToken",
  "token",
  "webhookSecret",
  "clientSecret",
  "signingKey",
];
/** Sections whose keys the user chooses, so they are never mistaken for config keys. */
const FREE_FORM = ["match", "matchers", "classRates"];
const CALLED: Record<Host, string> = { stack: "the Lambda stack", serve: "pv-auditor serve" };

/** The settings in `written`, the config as its file has it, that only the other host can honour. */
export function* foreignTo(host: Host, written: unknown, path: Path = []): Contradictions {
  const other = host === "stack" ? "serve" : "stack";
  const key = String(path.at(-1));
  if (ONLY[other].test(path.filter((part) => typeof part === "string").join(".")))
    yield [path, `only ${CALLED[other]} supports this setting, so remove it from this config`];
  else if (SECRET_KEYS.includes(key) && SECRETS[other].some((prefix) => String(written).startsWith(prefix)))
    yield [path, `only ${CALLED[other]} reads such a secret, so use ${SECRETS[host].join(" or ")}`];
  else if (written && typeof written === "object" && !FREE_FORM.includes(key))
    for (const [name, value] of Object.entries(written))
      yield* foreignTo(host, value, [...path, Array.isArray(written) ? Number(name) : name]);
}

/** Yields the account settings that the stack requires and the config lacks. `serve` needs none of them. */
export function* findMissingForStack(config: Config): Contradictions {
  for (const cloud of CLOUDS.all)
    for (const [at, account] of accountsIn(config, cloud).entries())
      for (const [key, { stackOnly, hint }] of Object.entries(cloud.config.settings)) {
        const isRequired =
          stackOnly?.required === "always" || (stackOnly?.required === "with-actions" && config.actions.enabled);
        if (isRequired && !(key in account)) yield [[cloud.config.key, at, key], stackOnly.expected ?? hint];
      }
}

/** Each reference to a secret in a config, as the object that holds it and its key. */
export function* secretsIn(value: object): Generator<[Record<string, string>, string]> {
  for (const [key, child] of Object.entries(value))
    if (SECRET_KEYS.includes(key) && child) yield [value as Record<string, string>, key];
    else if (child && typeof child === "object" && !FREE_FORM.includes(key)) yield* secretsIn(child);
}

/** Guesses whether a config is for the Lambda stack or for `serve`. A stack's config must list a cloud account. */
export function hostOf({ config, written }: { config: Config; written: object }): Host {
  const [notStack = 0, notServe = 0] = (["stack", "serve"] as const).map(
    (host) => [...foreignTo(host, written)].length,
  );
  return notStack > notServe || (notServe === 0 && scopesOfAccounts(config).length === 0) ? "serve" : "stack";
}
