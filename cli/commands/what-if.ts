import type { Named } from "../../shared/audit/inventory.ts";
import { InputError } from "../../shared/errors.ts";
import { toJson } from "../../shared/report/text.ts";
import type { Fate, Target } from "../../shared/what-if/forecast.ts";
import { forecastMarkdown, forecastTable } from "../../shared/what-if/render.ts";
import { whatIf } from "../../shared/what-if/what-if.ts";
import type { FileFlags } from "../files.ts";
import { inventoryFor } from "../inventory.ts";
import { complain, EXIT, print, screenOf } from "../output.ts";
import { type LiveFlags, settingsOf } from "../settings.ts";

interface WhatIfFlags extends LiveFlags, FileFlags {
  namespace?: string;
  release?: Named;
  object?: Named & { kind: string };
  scale?: Named & { replicas: number };
  cluster?: boolean;
  asOf?: Date;
  format: "table" | "json" | "markdown";
  failOn?: Fate[];
}

export async function whatIfCommand(flags: WhatIfFlags): Promise<void> {
  const [target, settings] = [targetOf(flags), await settingsOf(flags)];
  const graph = { kind: flags.object?.kind };
  const { inventory, failures, prices } = await inventoryFor(flags, settings, {
    graph,
    customKinds: flags.cluster ? "never" : "always",
  });
  const forecast = whatIf(inventory, target, { ...settings.options, prices, asOf: flags.asOf ?? new Date() });

  const render = {
    json: toJson,
    markdown: forecastMarkdown,
    table: () => forecastTable(forecast, screenOf(process.stdout)),
  };
  await print(render[flags.format](forecast));
  if (flags.format !== "table" || !process.stdout.isTTY) for (const failure of failures) complain(failure);
  if (failures.length > 0) process.exitCode = EXIT.readFailed;
  else if ([...forecast.outcomes, ...forecast.snapshots].some(({ fate }) => flags.failOn?.includes(fate)))
    process.exitCode = EXIT.matchedOrStopped;
}

function targetOf({ namespace, release, object, scale, cluster }: WhatIfFlags): Target {
  const given: (Target | undefined | false | "")[] = [
    namespace && { type: "namespace", name: namespace },
    release && { type: "release", ...release },
    object && { type: "object", ...object },
    scale && { type: "scale", ...scale },
    cluster && { type: "cluster" },
  ];
  const [target, another] = given.filter(Boolean);
  if (target && !another) return target;
  throw new InputError(
    "give one of --namespace, --release, --object, --scale and --cluster. A release or an object is named with its namespace, as shop/db.",
  );
}
