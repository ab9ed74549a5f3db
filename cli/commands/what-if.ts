import { NothingReadError } from "../../shared/util/errors.ts";
import { toJson } from "../../shared/util/text.ts";
import { withContexts } from "../../shared/what-if/context.ts";
import type { Fate, Forecast, Target } from "../../shared/what-if/forecast.ts";
import { forecastMarkdown } from "../../shared/what-if/markdown.ts";
import { forecastTable } from "../../shared/what-if/render.ts";
import { whatIf } from "../../shared/what-if/what-if.ts";
import type { FileFlags } from "../files.ts";
import { isStorageUnread } from "../gate.ts";
import { inventoryFor } from "../inventory.ts";
import { complain, EXIT, print, screenOf } from "../output.ts";
import { type LiveFlags, type Settings, settingsOf } from "../settings.ts";
import { type TargetFlags, targetOf } from "../what-if-target.ts";

interface WhatIfFlags extends LiveFlags, FileFlags, TargetFlags {
  asOf?: Date;
  format: "table" | "json" | "markdown";
  failOn?: Fate[];
}

export async function whatIfCommand(flags: WhatIfFlags): Promise<void> {
  const target = await targetOf(flags);
  const settings = await settingsOf(flags);
  const { inventory, failures, prices } = await readFor(target, flags, settings);
  const options = { ...settings.options, prices, asOf: flags.asOf ?? new Date() };
  const forecast = withContexts(whatIf(inventory, target, options), flags.context ?? []);

  const render = {
    json: toJson,
    markdown: forecastMarkdown,
    table: () => forecastTable(forecast, screenOf(process.stdout)),
  };
  await print(render[flags.format](forecast));
  const [cluster] = inventory.clusters;
  const areFailuresShown =
    cluster && forecast.touchesStorage !== false && flags.format === "table" && process.stdout.isTTY;
  if (!areFailuresShown) for (const failure of failures) complain(failure);

  if (failures.length > 0) process.exitCode = EXIT.readFailed;
  else if (!flags.failOn || forecast.touchesStorage === false) return;
  else if (flags.failOn.some((fate) => isMet(fate, forecast))) process.exitCode = EXIT.matchedOrStopped;
  else if (!cluster || isStorageUnread(cluster)) {
    const remedy = cluster
      ? "Add pv,pvc to the kubectl get command that made your --cluster-file, and save the file again."
      : "The change touches storage.";
    complain(`--fail-on fails, because no PV was read. ${remedy}`);
    process.exitCode = EXIT.matchedOrStopped;
  }
}

/**
 * Reads the clusters and disks that the forecast needs. A change to manifests (--from and --to) can be forecast without
 * reading them, which is useful in a CI pipeline that has no credentials.
 */
async function readFor(target: Target, flags: WhatIfFlags, settings: Settings): ReturnType<typeof inventoryFor> {
  const read = (): ReturnType<typeof inventoryFor> =>
    inventoryFor(flags, settings, {
      graph: { kind: flags.object?.kind },
      customKinds: target.type === "cluster" ? "never" : "always",
    });
  if (target.type !== "change" || flags.clusterFile) return read();
  const nothing = { inventory: { clusters: [] }, failures: [] };
  if (flags.cluster === false) return nothing;
  const { hasKubeconfig } = await import("../../shared/kubernetes/client/kubeconfig.ts");
  if (!flags.context && !hasKubeconfig()) return nothing;
  try {
    const found = await read();
    return found.inventory.clusters[0]?.graph ? found : { ...nothing, failures: found.failures };
  } catch (error) {
    if (!(error instanceof NothingReadError)) throw error;
    return { ...nothing, failures: [error.message] };
  }
}

/**
 * Whether the what-if forecast matches a `--fail-on` value. `--fail-on unknown` also matches if some of the input could
 * not be read.
 */
function isMet(fate: Fate, { outcomes, snapshots, coverage }: Forecast): boolean {
  return [...outcomes, ...snapshots].some((it) => it.fate === fate) || (fate === "unknown" && !coverage.complete);
}
