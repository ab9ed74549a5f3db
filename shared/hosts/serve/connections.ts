import type { ClustersScope, Duty, Scope } from "../../config/scopes.ts";
import type { Deployment } from "../../deployment.ts";
import { messageOf } from "../../errors.ts";
import { kindsWith } from "../../kubernetes/kinds.ts";
import { type Context, localKubeconfig, openContext, openOwnCluster } from "../../kubernetes/kubeconfig.ts";
import type { Timeouts } from "../../kubernetes/transport.ts";
import { dialectOf } from "../../providers/dialects.ts";
import type { Provider } from "../../providers/provider.ts";
import { cloudsWithout } from "../../scope/areas.ts";
import type { ClusterConnection, ScopeConnections } from "../../scope/connections.ts";
import { deployedConnections, openKubeconfigAt } from "../../scope/deployed.ts";
import { localConnections, localProvider, withoutRepeats } from "../../scope/local.ts";
import { inAccount, inSameAccount } from "./account.ts";
import { localSecrets } from "./secrets.ts";

type Host = Pick<Deployment, "config" | "store">;

/** Connects with this machine's or this pod's own credentials. */
export async function connectLocally(
  scope: Scope,
  duty: Duty,
  timeouts: Timeouts,
  host: Host,
): Promise<ScopeConnections> {
  if (scope.cloud === "any") return connectClusters(scope, duty, timeouts, host);
  const own = await localProvider(
    scope.area,
    timeouts,
    scope.cloud === "azure" ? scope.account.snapshotGroup : undefined,
  );
  const provider = scope.cloud === "aws" ? inAccount(own, scope.account.id) : own;
  return deployedConnections(scope, { config: host.config, secrets: localSecrets, duty, timeouts, provider });
}

export async function openCluster(cluster: ClustersScope["clusters"][number], duty: Duty): Promise<Context> {
  const { name, context, inCluster, kubeconfig, actorKubeconfig } = cluster;
  const reference = (duty === "actor" && actorKubeconfig) || kubeconfig;
  if (reference) return { ...(await openKubeconfigAt(reference, cluster, localSecrets)), name };
  return inCluster
    ? openOwnCluster(name, cluster)
    : { ...openContext(localKubeconfig(), context ?? name, cluster), name };
}

async function connectClusters(
  { id, account: disks, areas, clusters }: ClustersScope,
  duty: Duty,
  timeouts: Timeouts,
  { config, store }: Host,
): Promise<ScopeConnections> {
  const contexts: Context[] = [];
  const unopened: ClusterConnection[] = [];
  for (const cluster of clusters)
    await openCluster(cluster, duty).then(
      (context) => contexts.push(context),
      (error) => unopened.push({ name: cluster.name, failure: messageOf(error) }),
    );
  const findsAreasIn = disks.read ? cloudsWithout(areas) : [];
  // An area is still read once its last node and volume have gone, since that is when disks are left there.
  const remembered = ((await store.scopes.get(id))?.areas ?? []).filter((area) =>
    findsAreasIn.includes(dialectOf(area)),
  );
  const connections = localConnections(
    {
      contexts: [],
      regions: [...areas, ...remembered],
      allClusters: disks.allClusters,
      snapshotGroup: disks.snapshotGroup,
    },
    { kinds: kindsWith(config.audit.workloadKinds), ...timeouts },
    contexts,
  );
  let inAws: Provider | undefined;
  const providerOf = async (area: string): Promise<Provider> => {
    const provider = await connections.providerOf(area);
    if (dialectOf(area).name !== "aws") return provider;
    inAws ??= inSameAccount(provider, id, store);
    return inAws;
  };
  return {
    ...connections,
    providerOf,
    findsAreasIn,
    clusters: [...(await withoutRepeats(connections.clusters)), ...unopened],
  };
}
