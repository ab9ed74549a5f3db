import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { digestOf } from "../shared/actions/plan.ts";
import type { ClusterConfig } from "../shared/config/accounts.ts";
import { DATABASE_FILE } from "../shared/hosts/server/folder.ts";
import { openLocalCluster } from "../shared/inventory/credentials.ts";
import { KubernetesApi } from "../shared/kubernetes/client/api.ts";
import { clusterUid, IDENTITY_NAMESPACE, toNamespace } from "../shared/kubernetes/objects/storage.ts";
import { InputError } from "../shared/util/errors.ts";
import { formatList } from "../shared/util/lists.ts";
import { SECOND } from "../shared/util/time.ts";

// Chooses the folder in which `pv-auditor serve` keeps its data, when --data does not name one. With a config, that is
// a folder beside the config. With none, each set of contexts has a folder in the user's state folder, so that after a
// switch of context the previous cluster does not seem to have vanished.

const LONGEST_WAIT_MS = 5 * SECOND;

/** What tells some clusters from others. It is saved beside each data folder in the state folder, as `FOLDER.json`. */
interface Identity {
  /** The addresses of the API servers. A local cluster may get another port each time that it starts. */
  servers: string;
  /** The uids of the kube-system namespaces. Absent if a cluster could not be reached. */
  uids?: string;
}

export interface DataFolder {
  path: string;
  /** If the folder has no data yet, the other folders that may have the history of the same clusters. */
  others: string[];
  /** Records whose data the folder holds, once `serve` has started on it. */
  remember?(): void;
}

export const stateFolder = (): string =>
  join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "pv-auditor");

export const folderBeside = (config: string): string => resolve(dirname(config), "pv-auditor-data");

const hasData = (folder: string): boolean => existsSync(join(folder, DATABASE_FILE));

export const foldersInState = (): string[] =>
  existsSync(stateFolder())
    ? readdirSync(stateFolder())
        .map((name) => join(stateFolder(), name))
        .filter(hasData)
    : [];

function identityOfFolder(folder: string): Identity | undefined {
  try {
    return JSON.parse(readFileSync(`${folder}.json`, "utf8"));
  } catch {
    return undefined;
  }
}

async function identify(clusters: readonly ClusterConfig[]): Promise<Identity & { addresses: string[] }> {
  const accesses = await Promise.all(
    clusters.map(async (cluster) => (await openLocalCluster(cluster, "reader")).access),
  );
  const uids = await Promise.all(
    accesses.map((access) =>
      // The reader's role may list namespaces, but not get one.
      new KubernetesApi(access, { signal: AbortSignal.timeout(LONGEST_WAIT_MS) })
        .list("/api/v1/namespaces", toNamespace, { fieldSelector: `metadata.name=${IDENTITY_NAMESPACE}` })
        .then(clusterUid, () => ""),
    ),
  );
  const addresses = accesses.map(({ server }) => server).sort();
  return { addresses, servers: addresses.join(" "), uids: uids.every(Boolean) ? uids.sort().join(" ") : undefined };
}

export async function findDataFolder(
  config: string | undefined,
  clusters: readonly ClusterConfig[],
): Promise<DataFolder> {
  const known = foldersInState().map((path) => ({ path, identity: identityOfFolder(path) }));
  if (config && (hasData(folderBeside(config)) || known.length === 0 || clusters.length === 0))
    return { path: folderBeside(config), others: [] };

  const { addresses, servers, uids } = await identify(clusters);
  const names = clusters.map(({ name }) => name).sort();
  const prefix = join(
    stateFolder(),
    `${names
      .join("+")
      .replace(/[^\w+-]+/g, "-")
      .slice(-40)}-`,
  );
  const byAddress = prefix + digestOf(names, addresses).slice(0, 6);
  const namesakes = known.filter(({ path }) => path.startsWith(prefix) && path.length === byAddress.length);
  const sameClusters = known.filter(({ identity }) => uids && identity?.uids === uids);
  const possible = [...sameClusters, ...namesakes.filter(({ identity }) => !uids || !identity?.uids)].map(
    ({ path }) => path,
  );
  if (config) return { path: folderBeside(config), others: possible };

  const found =
    namesakes.find((folder) => sameClusters.includes(folder)) ??
    namesakes.find(({ path, identity }) => (identity ? identity.servers === servers : path === byAddress));
  if (!found && !uids && namesakes.length > 0)
    throw new InputError(
      `${formatList(names)} cannot be reached, so it is not known whether the history in ${formatList(possible)} is its own. ` +
        "Try again when it answers, or pass --data.",
    );
  const path = found?.path ?? byAddress;
  return {
    path,
    others: hasData(path) ? [] : [...possible, ...[folderBeside("pv-auditor.yaml")].filter(hasData)],
    remember() {
      writeFileSync(`${path}.json`, JSON.stringify({ servers, uids: uids ?? found?.identity?.uids }));
    },
  };
}
