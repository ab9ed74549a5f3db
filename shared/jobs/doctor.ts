import pMap from "p-map";
import { probeTopic } from "../alerts/channels/sns-probe.ts";
import { testNotice } from "../alerts/notices.ts";
import { ADDRESS_KEYS } from "../config/channels.ts";
import { type Scope, scopesOf } from "../config/scopes.ts";
import { DEFAULT_ROUTE } from "../history/routing.ts";
import type { ClusterConnection, ScopeConnections } from "../inventory/connect.ts";
import { withSampledLocations } from "../inventory/locations.ts";
import { probePrometheus } from "../inventory/monitoring/prometheus.ts";
import { deniedTo, TO_END_QUARANTINE, whoAmI } from "../kubernetes/client/permissions.ts";
import { servedVersions, whyUnreachable } from "../kubernetes/read.ts";
import type { ClusterFixes, Role } from "../providers/descriptor.ts";
import type { Provider } from "../providers/provider.ts";
import { type Check, check } from "../util/check.ts";
import { messageOf } from "../util/errors.ts";
import { formatList } from "../util/lists.ts";
import { plural } from "../util/text.ts";
import { destinationsOf } from "./deliver.ts";
import type { ChannelAccess, ScopeAccess } from "./deployment.ts";

export interface CheckUp {
  identity: string;
  role: Role;
  checks: Check[];
}

/** The event that makes the `audit` or `act` function check its own permissions and network access. */
export interface DoctorEvent {
  doctor: { send: boolean };
}

/**
 * Checks that one of pv-auditor's roles (`reader` or `actor`) can reach every cluster, cloud and alert channel that it
 * needs. Nothing is changed or sent, unless `sendTests` asks for a test message to each channel.
 */
export async function checkUp(
  deployment: ChannelAccess & ScopeAccess,
  role: Role,
  sendTests: boolean,
): Promise<CheckUp> {
  const identity = await deployment.identity();
  const scopes = await pMap(scopesOf(deployment.config), (scope) => checkScope(scope, role, deployment), {
    concurrency: 4,
  });
  const channels = role === "reader" ? await checkChannels(deployment, identity, sendTests) : [];
  return { identity, role, checks: [...scopes.flat(), ...channels] };
}

async function checkScope(
  scope: Scope,
  role: Role,
  access: ScopeAccess & Pick<ChannelAccess, "config">,
): Promise<Check[]> {
  const connections = await access.connectTo(scope, role, { timeoutMs: 5000 });
  const [location] = scope.locations;
  const checks = await (scope.account && location
    ? checkAccount({ ...scope, account: scope.account, location }, connections, role)
    : checkTopLevelClusters(scope, connections, role));
  const endsQuarantines = role === "actor" && access.config.actions.quarantine !== undefined;
  return [...checks, ...(endsQuarantines ? await Promise.all(connections.clusters.map(checkQuarantine)) : [])];
}

const checkQuarantine = ({ name, api }: ClusterConnection): Promise<Check> =>
  check(`quarantine in cluster ${name}`, async () => {
    if (!api || (await deniedTo(api, [], false, [TO_END_QUARANTINE])).length > 0)
      throw new Error("pv-auditor may not end a quarantine there; apply infra/kubernetes/quarantine.yaml");
    return "may end a quarantine";
  });

/**
 * Checks access to the disks in one region, project or subscription. Disk metrics are optional for an audit, so a
 * failure to read them is mentioned in the result but does not fail the check.
 */
async function checkDisks(provider: Provider, location: string, role: Role): Promise<string> {
  const disks = await provider.probe(location, role === "actor");
  const metrics = await provider.diskMetrics?.probe(location).then(
    () => "; may read the metrics that show when each disk was last used",
    (error) => `; audits cannot tell when each disk was last used, because ${messageOf(error)}`,
  );
  return disks + (metrics ?? "");
}

const checkPrometheus = ({ prometheus, clusters }: ScopeConnections): Promise<Check>[] =>
  prometheus
    ? clusters.map(({ name }) => check(`Prometheus for cluster ${name}`, () => probePrometheus(prometheus, name)))
    : [];

async function checkTopLevelClusters(scope: Scope, connections: ScopeConnections, role: Role): Promise<Check[]> {
  const clusters = connections.clusters.map((connection) =>
    check(`cluster ${connection.name}`, () => checkCluster(connection, connections, role, scope)),
  );
  const { locations } = await withSampledLocations(connections);
  const disks = locations.map((location) =>
    check(`disks in ${location}`, async () => checkDisks(await connections.providerOf(location), location, role)),
  );
  return Promise.all([...clusters, ...disks, ...checkPrometheus(connections)]);
}

async function checkAccount(
  scope: Required<Scope> & { location: string },
  connections: ScopeConnections,
  role: Role,
): Promise<Check[]> {
  const { id, location, account } = scope;
  const provider = await connections.providerOf(location);
  const identity = await check(`${id} identity`, async () => {
    const found = await provider.identity(location);
    if (found.account !== account.id)
      throw new Error(
        `these credentials are for account ${found.account}; use credentials for the account that pv-auditor is installed in, or set externalId for ${account.id} in the config`,
      );
    return found.name;
  });
  if (!identity.ok) return [identity];
  return Promise.all([
    identity,
    check(`${id} disks`, () => checkDisks(provider, location, role)),
    check(`${id} clusters`, async () => {
      const { otherClusters, unstartedClusters = [], unread } = await connections.unauditedClustersIn(location);
      if (unread[0]?.why === "failed") throw new Error(unread[0].reason);
      if (otherClusters.length > 0 && !scope.allClusters)
        throw new Error(
          `${formatList(otherClusters.map(({ name }) => name))} would not be audited, so no disk could be reported as orphaned, since an unaudited cluster might use it; set discover: true to audit every cluster, or allClusters: true if no other cluster uses these disks`,
        );
      if (connections.clusters.length === 0)
        throw new Error(
          `no cluster is listed or was discovered for ${id}, so pv-auditor cannot tell which of its disks are unused; add a cluster to its entry in the config, or remove that entry`,
        );
      return `${plural(connections.clusters.length, "cluster")} to audit${unstartedClusters.length > 0 ? `; skipping ${formatList(unstartedClusters)}, with no endpoint yet for its API server` : ""}`;
    }),
    ...connections.clusters.map((connection) =>
      check(`${id} cluster ${connection.name}`, () => checkCluster(connection, connections, role, scope)),
    ),
    ...checkPrometheus(connections),
  ]);
}

const TOP_LEVEL_CLUSTER_FIXES: ClusterFixes = {
  refused: "check this cluster's context and kubeconfig, under clusters in pv-auditor's config",
  unreachable: "check this cluster's context and kubeconfig, under clusters in pv-auditor's config",
  denied: "bind that file's ClusterRole to this user with a ClusterRoleBinding",
};

async function checkCluster(
  connection: ClusterConnection,
  { kinds }: ScopeConnections,
  role: Role,
  { account }: Scope,
): Promise<string> {
  if (!connection.api) throw new Error(connection.failure);
  const { api } = connection;
  const fixes = account?.cloud.config.clusterFixes(role) ?? TOP_LEVEL_CLUSTER_FIXES;
  const groups = await servedVersions(api).catch((error) => {
    const fix = error.status === 401 ? fixes.refused : fixes.unreachable;
    throw new Error(`${whyUnreachable(api.server, error)}; ${fix}`);
  });
  const [user, denied] = await Promise.all([
    whoAmI(api),
    deniedTo(
      api,
      kinds.filter((kind) => !kind.optional && (kind.version || groups.has(kind.group))),
      role === "actor",
    ),
  ]);
  if (denied.length > 0)
    throw new Error(`${user} may not ${formatList(denied)}; apply infra/kubernetes/${role}.yaml, and ${fixes.denied}`);
  const wanted =
    role === "reader" ? kinds.filter((kind) => kind.optional && (kind.version || groups.has(kind.group))) : [];
  const lacking = await deniedTo(api, wanted, false);
  return `${api.server} as ${user}${lacking.length > 0 ? `; audits would see more if this user could ${formatList(lacking)}, as infra/kubernetes/reader.yaml allows` : ""}`;
}

async function checkChannels(
  deployment: ChannelAccess & ScopeAccess,
  identity: string,
  sendTests: boolean,
): Promise<Check[]> {
  const { config, secrets, topicArn, alarmTopicArn } = deployment;
  const { sns, emails, routes } = config.alerts;
  const hasOtherChannel = ADDRESS_KEYS.some((key) => config.alerts[key]);
  const isSpare = (address: string): boolean => address === topicArn && hasOtherChannel && !sns && emails.length === 0;
  const channels = [DEFAULT_ROUTE, ...routes.map(({ name }) => name)].flatMap((route) =>
    destinationsOf(route, deployment).flatMap((to) => {
      const { label, probe } = to.channel.check ?? {};
      if (!probe) return [];
      return check(`route ${route}, ${label}`, async () => {
        const message = testNotice(route, identity, Date.now());
        if (sendTests) await to.channel.send({ message, items: [] }, to.address, { secrets });
        const state = await probe(to.address, { secrets, isReliedOn: !isSpare(to.address), testsKey: !sendTests });
        return `${state}; ${sendTests ? "a test message was sent" : "nothing was posted"}`;
      });
    }),
  );
  // pv-auditor never publishes to the SNS topic for alarms (CloudWatch does), so only the topic's subscribers are
  // checked.
  const ofAlarms = { isReliedOn: emails.length > 0, testsKey: false };
  return Promise.all([
    ...channels,
    ...(alarmTopicArn ? [check("alarms", () => probeTopic(alarmTopicArn, ofAlarms))] : []),
  ]);
}
