import { readManifests } from "../../shared/lint/manifests.ts";
import type { Named } from "../../shared/model/inventory.ts";
import { badFile } from "../../shared/util/documents.ts";
import { InputError } from "../../shared/util/errors.ts";
import { toJson } from "../../shared/util/text.ts";
import type { Fate, Forecast, Target } from "../../shared/what-if/forecast.ts";
import { forecastMarkdown, forecastTable } from "../../shared/what-if/render.ts";
import { whatIf } from "../../shared/what-if/what-if.ts";
import type { FileFlags } from "../files.ts";
import { isStorageUnread } from "../gate.ts";
import { inventoryFor } from "../inventory.ts";
import { complain, EXIT, print, screenOf } from "../output.ts";
import { type LiveFlags, settingsOf } from "../settings.ts";

interface WhatIfFlags extends LiveFlags, FileFlags {
  namespace?: string;
  release?: Named;
  object?: Named & { kind: string };
  scale?: Named & { replicas: number };
  cluster?: boolean;
  from?: string;
  asOf?: Date;
  format: "table" | "json" | "markdown";
  failOn?: Fate[];
}

export async function whatIfCommand(flags: WhatIfFlags): Promise<void> {
  const target = await withManifest(targetOf(flags), flags);
  const settings = await settingsOf(flags);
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
  else if (flags.failOn?.some((fate) => isMet(fate, forecast))) process.exitCode = EXIT.matchedOrStopped;
  else if (flags.failOn && inventory.clusters.slice(0, 1).some(isStorageUnread)) {
    complain("--fail-on fails, because no PV was read. Add pv,pvc to the kubectl get command that made the dump.");
    process.exitCode = EXIT.matchedOrStopped;
  }
}

/**
 * Whether the what-if forecast matches a `--fail-on` value. If anything could not be read, the value `unknown` matches.
 */
function isMet(fate: Fate, { outcomes, snapshots, coverage }: Forecast): boolean {
  return [...outcomes, ...snapshots].some((it) => it.fate === fate) || (fate === "unknown" && !coverage.complete);
}

async function withManifest(target: Target, flags: WhatIfFlags): Promise<Target> {
  const { from, clusterFile = [], volumesFile = [], snapshotsFile = [] } = flags;
  if (from === undefined) return target;
  if (target.type !== "release") throw new InputError("--from gives a Helm release's manifest, so it needs --release.");
  if (from === "-" && [...clusterFile, ...volumesFile, ...snapshotsFile].some((file) => /(^|=)-$/.test(file)))
    throw new InputError("standard input can be read only once. Save the other inputs to files.");
  const { objects, skipped } = await readManifests(from);
  if (skipped[0]) throw badFile(skipped[0].file, skipped[0].reason);
  if (objects.length === 0) throw badFile(from, "it holds no Kubernetes objects. Did the command that made it fail?");
  const manifest = objects.map(({ group, kind, namespace, name, documentAnnotations }) => ({
    group,
    kind,
    namespace,
    name,
    annotations: documentAnnotations,
  }));
  return { ...target, manifest };
}

function targetOf({ namespace, release, object, scale, cluster }: WhatIfFlags): Target {
  const given: (Target | undefined | false)[] = [
    release && { type: "release", ...release },
    object && { type: "object", ...object },
    scale && { type: "scale", ...scale },
    cluster && { type: "cluster" },
  ];
  const [target, another] = given.filter((it) => it !== undefined && it !== false);
  if (!target && namespace) return { type: "namespace", name: namespace };
  // Alone, -n names a namespace to delete. With --release, --object or --scale, -n says which namespace that release
  // or object is in, as in kubectl.
  const isNamed = target && "namespace" in target;
  if (!target || another || (namespace && (!isNamed || target.namespace)))
    throw new InputError("give one of --namespace, --release, --object, --scale and --cluster.");
  if (!isNamed) return target;
  if (target.type !== "object" && !target.namespace && !namespace)
    throw new InputError(`give the namespace too, as NAMESPACE/${target.name} or with -n.`);
  return { ...target, namespace: namespace ?? target.namespace };
}
