import pMap from "p-map";
import { probeClient } from "../access/oidc.ts";
import { testNotice } from "../alerts/notices.ts";
import { probeTopic } from "../alerts/sns-probe.ts";
import { listed, plural } from "../audit/words.ts";
import { type Check, check } from "../check.ts";
import { type CloudScope, type ClustersScope, type Duty, type Scope, scopesOf } from "../config/scopes.ts";
import type { Deployment } from "../deployment.ts";
import { DEFAULT_ROUTE } from "../history/routing.ts";
import { deniedTo, whoAmI } from "../kubernetes/permissions.ts";
import { servedVersions, whyUnreachable } from "../kubernetes/read.ts";
import { sampleAreas } from "../scope/areas.ts";
import type { ClusterConnection, ScopeConnections } from "../scope/connections.ts";
import { connectTo } from "./connect.ts";
import { destinationsOf, send } from "./deliver.ts";

export interface CheckUp {
  identity: string;
  duty: Duty;
  checks: Check[];
}

/** Sent to `audit` or `act`, to have it examine its own role and network. */
export interface DoctorEvent {
  doctor: { send: boolean };
}

/** Changes nothing, unless `sendTests` asks for a message to each channel. */
export async function checkUp(deployment: Deployment, duty: Duty, sendTests: boolean): Promise<CheckUp> {
  const identity = await deployment.identity();
  const scopes = await pMap(scopesOf(deployment.config), (scope) => checkScope(scope, duty, deployment), {
    concurrency: 4,
  });
  const channels = duty === "reader" ? await checkChannels(deployment, identity, sendTests) : [];
  return { identity, duty, checks: [...scopes.flat(), ...channels] };
}

/** Checks sign-in. It is not part of `checkUp`, since neither `audit` nor `act` may read the client's secret. */
export async function checkSignIn({ config: { access }, secrets }: Deployment): Promise<Check[]> {
  if (access?.mode !== "oidc") return [];
  return [await check("sign-in", async () => probeClient(access, await secrets.read(access.clientSecret)))];
}

async function checkScope(scope: Scope, duty: Duty, deployment: Deployment): Promise<Check[]> {
  const connections = await connectTo(scope, duty, { timeoutMs: 5000 }, deployment);
  return scope.cloud === "any" ? checkClusters(scope, connections, duty) : checkCloud(scope, connections, duty);
}

/** Top-level clusters, and the disks wherever they are. */
async function checkClusters(scope: ClustersScope, connections: ScopeConnections, duty: Duty): Promise<Check[]> {
  const clusters = connections.clusters.map((connection) =>
    check(`cluster ${connection.name}`, () => checkCluster(connection, connections, duty, scope)),
  );
  await sampleAreas(connections);
  const disks = connections.regions.map((area) =>
    check(`disks in ${area}`, async () => (await connections.providerOf(area)).probe(area, duty === "actor")),
  );
  return Promise.all([...clusters, ...disks]);
}

async function checkCloud(scope: CloudScope, connections: ScopeConnections, duty: Duty): Promise<Check[]> {
  const { id, area, account } = scope;
  const provider = await connections.providerOf(area);
  const identity = await check(`${id} identity`, async () => {
    const found = await provider.identity(area);
    if (found.account !== account.id)
      throw new Error(
        `these credentials are for account ${found.account}; use the stack's own account, or give ${account.id} an externalId`,
      );
    return found.name;
  });
  if (!identity.ok) return [identity];
  return Promise.all([
    identity,
    check(`${id} disks`, () => provider.probe(area, duty === "actor")),
    check(`${id} clusters`, async () => {
      const { otherClusters, unstartedClusters = [], unread } = await connections.others(area);
      if (unread[0]?.why === "failed") throw new Error(unread[0].reason);
      if (otherClusters.length > 0 && !account.allClusters)
        throw new Error(
          `${listed(otherClusters.map(({ name }) => name))} would not be audited, so no disk could be called an orphan; set discover: true, or allClusters: true`,
        );
      if (connections.clusters.length === 0)
        throw new Error(
          "there is no cluster here, so no disk could be called an orphan; list one, or remove this scope",
        );
      return `${plural(connections.clusters.length, "cluster")} to audit${unstartedClusters.length > 0 ? `; not ${listed(unstartedClusters)}, with no endpoint yet` : ""}`;
    }),
    ...connections.clusters.map((connection) =>
      check(`${id} cluster ${connection.name}`, () => checkCluster(connection, connections, duty, scope)),
    ),
  ]);
}

function clusterFixes(cloud: Scope["cloud"], duty: Duty): Record<"refused" | "unreachable" | "denied", string> {
  if (cloud === "any")
    return {
      refused: "check its entry under clusters",
      unreachable: "check its entry under clusters",
      denied: "bind it to this user",
    };
  return cloud === "aws"
    ? {
        refused: `on EKS, give this role an access entry in the group pv-auditor-${duty}`,
        unreachable: "a private endpoint needs a relay in its VPC, whose security group it admits on port 443",
        denied: `put this identity in the group pv-auditor-${duty}`,
      }
    : {
        refused: "see docs/clouds.md for its access",
        unreachable: "it must admit the stack's address, or have a proxy",
        denied: "bind it to this user, as docs/clouds.md shows",
      };
}

async function checkCluster(
  connection: ClusterConnection,
  { kinds }: ScopeConnections,
  duty: Duty,
  { cloud }: Scope,
): Promise<string> {
  if (!connection.api) throw new Error(connection.failure);
  const { api } = connection;
  const fixes = clusterFixes(cloud, duty);
  const groups = await servedVersions(api).catch((error) => {
    const fix = error.status === 401 ? fixes.refused : fixes.unreachable;
    throw new Error(`${whyUnreachable(api.server, error)}; ${fix}`);
  });
  const [user, denied] = await Promise.all([
    whoAmI(api),
    deniedTo(
      api,
      kinds.filter((kind) => !kind.optional && (kind.version || groups.has(kind.group))),
      duty === "actor",
    ),
  ]);
  if (denied.length > 0)
    throw new Error(`${user} may not ${listed(denied)}; apply infra/kubernetes/${duty}.yaml, and ${fixes.denied}`);
  const wanted =
    duty === "reader" ? kinds.filter((kind) => kind.optional && (kind.version || groups.has(kind.group))) : [];
  const lacking = await deniedTo(api, wanted, false);
  return `${api.server} as ${user}${lacking.length > 0 ? `; audits would see more if it could ${listed(lacking)}, as infra/kubernetes/reader.yaml allows` : ""}`;
}

async function checkChannels(deployment: Deployment, identity: string, sendTests: boolean): Promise<Check[]> {
  const { config, secrets, now, topicArn, alarmTopicArn } = deployment;
  const { slack, teams, webhook, sns, emails, routes } = config.alerts;
  const isSpare = (address: string): boolean =>
    address === topicArn && Boolean(slack ?? teams ?? webhook) && !sns && emails.length === 0;
  const channels = [DEFAULT_ROUTE, ...routes.map(({ name }) => name)].flatMap((route) =>
    destinationsOf(route, deployment).flatMap((to) => {
      const { label, probe } = to.channel.check ?? {};
      if (!probe) return [];
      return check(`route ${route}, ${label}`, async () => {
        if (sendTests) await send({ message: testNotice(route, identity, now()) }, to, deployment);
        const state = await probe(to.address, { secrets, isReliedOn: !isSpare(to.address), testsKey: !sendTests });
        return `${state}; ${sendTests ? "a test message was sent" : "nothing was posted"}`;
      });
    }),
  );
  // The alarms' topic is published to by the cloud, so only its subscribers are checked.
  const ofAlarms = { isReliedOn: emails.length > 0, testsKey: false };
  return Promise.all([
    ...channels,
    ...(alarmTopicArn ? [check("alarms", () => probeTopic(alarmTopicArn, ofAlarms))] : []),
  ]);
}
