import { mkdir, readFile, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import type { Prices } from "../shared/audit/cost.ts";
import type { Cluster, Inventory, StorageClass } from "../shared/audit/inventory.ts";
import { InputError } from "../shared/errors.ts";
import { KubernetesApi } from "../shared/kubernetes/api.ts";
import { kindsWith } from "../shared/kubernetes/kinds.ts";
import { localKubeconfig, openContext } from "../shared/kubernetes/kubeconfig.ts";
import type { ReadOptions } from "../shared/kubernetes/read.ts";
import { toClass } from "../shared/kubernetes/storage.ts";
import type { PriceCache } from "../shared/providers/provider.ts";
import { cloudsWithout, readScope } from "../shared/scope/areas.ts";
import { failuresIn, pricesFor } from "../shared/scope/inventory.ts";
import { type LocalScope, localConnections, withoutRepeats } from "../shared/scope/local.ts";
import { withProgress } from "./output.ts";
import { AREA_FLAGS, type LiveFlags, type Settings } from "./settings.ts";

export interface LiveRead {
  inventory: Inventory;
  failures: string[];
  prices?: Prices;
  /** The scope that was read, with its default contexts and regions filled in. */
  scope: LocalScope;
}

/** On a large machine V8 lets garbage grow to four times the live heap, and its young generation to 48 MiB or more. */
export function keepHeapSmall(): void {
  setFlagsFromString("--heap-growing-percent=50");
  setFlagsFromString("--semi-space-growth-factor=1");
}

export async function readLive(flags: LiveFlags, settings: Settings, options?: ReadOptions): Promise<LiveRead> {
  const chosen = AREA_FLAGS.find((name) => flags[name]);
  if (!flags.cloud && chosen) throw new InputError(`--no-cloud contradicts --${chosen}. Leave one out.`);
  keepHeapSmall();
  const regions = [...new Set(AREA_FLAGS.flatMap((name) => flags[name] ?? []))];
  const scope = {
    contexts: flags.context ?? [],
    regions,
    allClusters: flags.allClusters ?? false,
    snapshotGroup: flags.snapshotGroup,
  };
  const connections = localConnections(scope, {
    kinds: kindsWith(settings.workloadKinds),
    timeoutMs: settings.timeoutMs,
  });
  // A credential plugin may prompt, so it runs before the progress line can overwrite its question.
  await Promise.all(connections.clusters.map(({ api }) => api?.signIn()));
  connections.clusters = await withoutRepeats(connections.clusters);
  if (flags.cloud) connections.findsAreasIn = cloudsWithout(regions);
  const inventory = await withProgress((progress) => readScope(connections, progress, options));

  const failures = failuresIn(inventory);
  const noDisks = connections.regions.every((name) =>
    inventory.cloud?.unread.some(({ list, region }) => list === "disks" && region === name),
  );
  if (noDisks && inventory.clusters.every(isWhollyUnread))
    throw new InputError(`nothing could be read. ${failures[0]}.`);

  const priced = settings.livePrices && !noDisks;
  return {
    inventory,
    failures,
    prices: priced ? await pricesFor(inventory, connections, fileCache) : undefined,
    scope: { ...scope, contexts: connections.clusters.map(({ name }) => name), regions: connections.regions },
  };
}

const isWhollyUnread = ({ unread }: Cluster): boolean =>
  ["volumes", "claims"].every((wanted) => unread.some(({ list }) => list === wanted));

const cacheFolder = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "pv-auditor");

/** A cache that cannot be read or written only costs a look-up. */
const fileCache: PriceCache = {
  get: (region) =>
    readFile(join(cacheFolder, `prices-${region}.json`), "utf8")
      .then(JSON.parse)
      .catch(() => undefined),
  set: (region, prices) =>
    mkdir(cacheFolder, { recursive: true })
      .then(() => writeFile(join(cacheFolder, `prices-${region}.json`), JSON.stringify(prices)))
      .catch(() => undefined),
};

export async function readClasses(context: string): Promise<StorageClass[]> {
  const api = new KubernetesApi(openContext(localKubeconfig(), context).access);
  return api.list("/apis/storage.k8s.io/v1/storageclasses", toClass);
}
