import type { Config } from "../config/schema.ts";
import { type CloudScope, type Duty, memberRoleArn, relayFunctionName, stackRegion } from "../config/scopes.ts";
import { fileIn, type Secrets } from "../config/secrets.ts";
import { messageOf } from "../errors.ts";
import { type ProxySettings, tokenAccess } from "../kubernetes/access.ts";
import { type Access, KubernetesApi } from "../kubernetes/api.ts";
import { kindsWith } from "../kubernetes/kinds.ts";
import { type Context, openContext, openSecretContext, readKubeconfig } from "../kubernetes/kubeconfig.ts";
import { direct, type Timeouts, type Transport } from "../kubernetes/transport.ts";
import { invokerIn } from "../providers/aws/lambda.ts";
import { awsProvider } from "../providers/aws/provider.ts";
import type { AwsSession } from "../providers/aws/session.ts";
import { assumeRole } from "../providers/aws/sts.ts";
import { isServedAt } from "../providers/clusters.ts";
import { dialectOf } from "../providers/dialects.ts";
import type { Provider } from "../providers/provider.ts";
import type { ClusterConnection, ScopeConnections } from "./connections.ts";
import { throughRelay } from "./relay.ts";

export interface Caller {
  config: Config;
  secrets: Secrets;
  duty: Duty;
  timeouts: Timeouts;
  /** For a host that signs in to the cloud by itself, and not through the stack's roles. */
  provider?: Provider;
}

/** A `file:` is the operator's own, so it is opened as kubectl would open it, with its plugins and relative paths. */
export async function openKubeconfigAt(
  reference: string,
  settings: ProxySettings & { context?: string },
  secrets: Secrets,
): Promise<Context> {
  const file = fileIn(reference);
  return file
    ? openContext(readKubeconfig(file), settings.context, settings)
    : openSecretContext(await secrets.read(reference), reference, settings);
}

function awsSession(scope: CloudScope, { config, duty, timeouts }: Caller): AwsSession {
  if (scope.cloud !== "aws" || !scope.account.externalId) return timeouts;
  const { id, externalId } = scope.account;
  // STS in an opt-in region refuses an account that has not opted in, while a token from any other region works there.
  return assumeRole(memberRoleArn(config, id, duty), stackRegion(config), externalId, timeouts);
}

/** Another cloud's code is loaded only for a scope of its own. */
async function providerFor(
  scope: CloudScope,
  session: AwsSession,
  { config, duty, timeouts }: Caller,
): Promise<Provider> {
  switch (scope.cloud) {
    case "aws":
      return awsProvider(session);
    case "google": {
      const { federatedCredentials } = await import("../providers/google/credentials.ts");
      const { googleProvider } = await import("../providers/google/provider.ts");
      return googleProvider({
        ...timeouts,
        ...federatedCredentials(scope.account.identityProvider ?? "", stackRegion(config)),
      });
    }
    case "azure": {
      const { federatedCredentials } = await import("../providers/azure/federation.ts");
      const { azureProvider } = await import("../providers/azure/provider.ts");
      const { tenantId = "", clientId = "", actorClientId = "", snapshotGroup } = scope.account;
      const credentials = federatedCredentials(
        tenantId,
        duty === "actor" ? actorClientId : clientId,
        stackRegion(config),
      );
      return azureProvider({ ...timeouts, ...credentials }, snapshotGroup);
    }
  }
}

/** Longer than a relay may run, so that its own account of a time-out arrives. */
const RELAY_TIMEOUT_MS = 45_000;

/** Connects to a scope. A cluster that cannot be opened does not throw: its ClusterConnection holds the reason. */
export async function deployedConnections(scope: CloudScope, caller: Caller): Promise<ScopeConnections> {
  const { account, area } = scope;
  const service = dialectOf(area).advice.clusterService;
  const session = awsSession(scope, caller);
  const provider = caller.provider ?? (await providerFor(scope, session, caller));
  const needsList = account.discover || !account.allClusters || scope.clusters.some(({ kubeconfig }) => !kubeconfig);
  const { found: all, unread } = needsList ? await provider.clusters(area) : { found: [], unread: [] };
  const found = all.filter(({ neverStarted }) => !neverStarted);
  const unstartedClusters = all.filter(({ neverStarted }) => neverStarted).map(({ name }) => name);
  const listed = scope.clusters.filter(({ name, kubeconfig }) => kubeconfig || !unstartedClusters.includes(name));

  const access = async (cluster: CloudScope["clusters"][number]): Promise<Access> => {
    const reference = (caller.duty === "actor" && cluster.actorKubeconfig) || cluster.kubeconfig;
    if (reference) return (await openKubeconfigAt(reference, cluster, caller.secrets)).access;
    const managed = found.find(({ name }) => name === cluster.name);
    if (!managed)
      throw new Error(unread[0]?.reason ?? `${service} has no such cluster in ${area}; fix or remove it in the config`);
    const caData = await managed.authority();
    if (!managed.endpoint) throw new Error(`${service} gives no endpoint for it`);
    return tokenAccess({ server: managed.endpoint, caData }, cluster, managed.token);
  };
  const transportFor = (relay: string | undefined): Transport =>
    relay
      ? throughRelay(
          relayFunctionName(caller.config, relay),
          invokerIn(area, { ...session, timeoutMs: RELAY_TIMEOUT_MS }),
        )
      : direct;
  const open = async (cluster: CloudScope["clusters"][number]): Promise<ClusterConnection> => {
    const known = { name: cluster.name, outsideCloud: cluster.outsideAws };
    try {
      return { ...known, api: new KubernetesApi(await access(cluster), caller.timeouts, transportFor(cluster.relay)) };
    } catch (error) {
      return { ...known, failure: messageOf(error) };
    }
  };

  const opened = await Promise.all(listed.map(open));
  // A listed kubeconfig may lead to one of the managed clusters, which only a matching endpoint can show.
  const rest = found.filter(
    (cluster) =>
      !listed.some((it) => it.name === cluster.name && !it.kubeconfig) &&
      !opened.some(({ api }) => api && isServedAt(cluster, api.server)),
  );
  const discovered = account.discover ? rest.filter(({ name }) => !listed.some((it) => it.name === name)) : [];
  opened.push(...(await Promise.all(discovered.map(({ name }) => open({ name })))));
  // This stands in the report for the clusters that a failed discovery would have found.
  if (account.discover && unread[0]) opened.push({ name: `(${service} discovery)`, failure: unread[0].reason });

  const isManaged = ({ name, api }: ClusterConnection): boolean =>
    found.some(
      (cluster) =>
        (api && isServedAt(cluster, api.server)) ||
        (cluster.name === name && !listed.some((it) => it.name === name && it.kubeconfig)),
    );
  const otherClusters = rest
    .filter((cluster) => !discovered.includes(cluster))
    .map(({ name }) => ({ name, region: area }));
  const notAsked = { list: "clusters", why: "omitted", reason: `${service} was not asked for its clusters` } as const;
  return {
    clusters: opened.map((connection) => ({ ...connection, managed: isManaged(connection) })),
    kinds: kindsWith(caller.config.audit.workloadKinds),
    providerOf: async () => provider,
    regions: [area],
    others: async () => ({ otherClusters, unstartedClusters, unread: needsList ? unread : [notAsked] }),
  };
}
