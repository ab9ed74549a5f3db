import { mkdir, readFile, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import type { ScopeConnections } from "../shared/inventory/connect.ts";
import { readScope } from "../shared/inventory/locations.ts";
import { failuresIn, pricesFor } from "../shared/inventory/read.ts";
import { KubernetesApi } from "../shared/kubernetes/client/api.ts";
import { localKubeconfig, openContext } from "../shared/kubernetes/client/kubeconfig.ts";
import { toClass } from "../shared/kubernetes/objects/storage.ts";
import type { ReadOptions } from "../shared/kubernetes/read.ts";
import type { Cluster, Inventory, StorageClass } from "../shared/model/inventory.ts";
import type { Prices } from "../shared/model/prices.ts";
import type { PriceCache } from "../shared/providers/provider.ts";
import { NothingReadError } from "../shared/util/errors.ts";
import { connectAsUser, scopeOfFlags } from "./connect.ts";
import { withProgress } from "./output.ts";
import type { ReceiptScope } from "./receipts.ts";
import type { LiveFlags, Settings } from "./settings.ts";

export interface LiveRead {
  inventory: Inventory;
  failures: string[];
  prices?: Prices;
  connections: ScopeConnections;
  /** The clusters and cloud locations that were read, including those that were chosen by default and not by a flag. */
  scope: ReceiptScope;
}

/**
 * Makes V8 collect garbage sooner. By default, on a large machine, V8 lets the heap grow to four times the live data.
 */
export function keepHeapSmall(growthPercent = 50): void {
  setFlagsFromString(`--heap-growing-percent=${growthPercent}`);
  setFlagsFromString("--semi-space-growth-factor=1");
}

export async function readLive(flags: LiveFlags, settings: Settings, options?: ReadOptions): Promise<LiveRead> {
  const scope = scopeOfFlags(flags);
  keepHeapSmall();
  const connections = await connectAsUser(scope, settings);
  // Sign in before the progress line starts, because that line would overwrite a credential plugin's prompt.
  await Promise.all(connections.clusters.map(({ api }) => api?.signIn()));
  const inventory = await withProgress((progress) => readScope(connections, progress, options));

  const failures = failuresIn(inventory);
  const locations = inventory.cloud?.locations ?? [];
  const noDisks = locations.every((location) =>
    inventory.cloud?.unread.some((unread) => unread.list === "disks" && unread.location === location),
  );
  if (noDisks && inventory.clusters.every(isWhollyUnread))
    throw new NothingReadError(`nothing could be read. ${failures[0]}.`);

  const priced = settings.livePrices && !noDisks;
  return {
    inventory,
    failures,
    connections,
    prices: priced ? await pricesFor(inventory, connections, fileCache) : undefined,
    scope: {
      contexts: connections.clusters.map(({ name }) => name),
      regions: locations,
      allClusters: scope.allClusters,
      ...scope.settings,
    },
  };
}

const isWhollyUnread = ({ unread }: Cluster): boolean =>
  ["volumes", "claims"].every((wanted) => unread.some(({ list }) => list === wanted));

const cacheFolder = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "pv-auditor");

/** Caches prices in files. Errors are ignored, because without the cache the prices are only fetched again. */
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
