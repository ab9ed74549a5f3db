import { partitionOf, stackRegion } from "./regions.ts";
import type { Config } from "./schema.ts";

// The mistakes that no single key shows. Each is a key's path and what is wrong with it.

export type Contradictions = Generator<[(string | number)[], string]>;

const repeated = (items: readonly string[]): string | undefined =>
  items.find((item, index) => items.indexOf(item) < index);

export function* contradictions(config: Config): Contradictions {
  const { alerts, access, actions } = config;
  if (actions.enabled && !access)
    yield [["access"], "with actions on, choose who may approve: mode oidc or mode links"];
  if (actions.approvalExpiry <= actions.hold) yield [["actions", "approvalExpiry"], "expected more than actions.hold"];
  const route = repeated(alerts.routes.map(({ name }) => name));
  if (route) yield [["alerts", "routes"], `two routes are named ${route}`];
  for (const [at, { approvers }] of alerts.routes.entries())
    if (approvers.groups.length + approvers.emails.length > 0 && access?.mode !== "oidc")
      yield [
        ["alerts", "routes", at, "approvers"],
        "these need access.mode oidc, since a link does not say who holds it",
      ];
  for (const [at, { webhook, webhookSecret }] of [alerts, ...alerts.routes].entries())
    if (Boolean(webhook) !== Boolean(webhookSecret))
      yield [
        at === 0 ? ["alerts"] : ["alerts", "routes", at - 1],
        "expected both webhook and webhookSecret, or neither",
      ];
  yield* inAccounts(config);
  yield* inOtherClouds(config);
  yield* inClusters(config);
  yield* inStack(config);
}

function* inAccounts({ accounts }: Config): Contradictions {
  if (accounts.filter(({ externalId }) => !externalId).length > 1)
    yield [["accounts"], "every account but the stack's own needs an externalId"];
  const scope = repeated(accounts.flatMap(({ id, regions }) => regions.map((region) => `${id} in ${region}`)));
  if (scope) yield [["accounts"], `${scope} is listed twice`];

  for (const [at, { regions, clusters }] of accounts.entries()) {
    const twice = repeated(clusters.map(({ name, region }) => `${name} in ${region ?? regions[0]}`));
    if (twice) yield [["accounts", at, "clusters"], `${twice} is listed twice`];
    for (const [index, { region, relay, proxy, outsideAws, kubeconfig }] of clusters.entries()) {
      const path = ["accounts", at, "clusters", index];
      if (region ? !regions.includes(region) : regions.length > 1)
        yield [[...path, "region"], `expected one of ${regions.join(", ")}`];
      if (relay && proxy) yield [path, "expected a relay or a proxy, and not both"];
      if (outsideAws && !kubeconfig) yield [[...path, "outsideAws"], "a cluster with no kubeconfig is an EKS cluster"];
    }
  }
}

function* inOtherClouds({ projects, subscriptions }: Config): Contradictions {
  for (const [key, list] of Object.entries({ projects, subscriptions })) {
    const twice = repeated(list.map(({ id }) => id));
    if (twice) yield [[key], `${twice} is listed twice`];
    for (const [at, { clusters }] of list.entries()) {
      const cluster = repeated(clusters.map(({ name }) => name));
      if (cluster) yield [[key, at, "clusters"], `${cluster} is listed twice`];
    }
  }
}

function* inClusters({ clusters, disks, accounts, projects, subscriptions }: Config): Contradictions {
  // Two scopes that shared disks would each take the other's for orphans.
  if (clusters.length > 0 && accounts.length + projects.length + subscriptions.length > 0)
    yield [["clusters"], "beside accounts, projects or subscriptions, list each cluster under the one with its disks"];
  const twice = repeated(clusters.map(({ name }) => name));
  if (twice) yield [["clusters"], `${twice} is listed twice`];
  if (clusters.filter(({ inCluster }) => inCluster).length > 1) yield [["clusters"], "only one can be inCluster"];
  for (const [at, { inCluster, context, kubeconfig }] of clusters.entries())
    if (inCluster && (context || kubeconfig))
      yield [["clusters", at], "with inCluster, expected no context or kubeconfig"];
  if (!disks.read && disks.regions.length + disks.projects.length + disks.subscriptions.length > 0)
    yield [["disks"], "with read: false, expected no regions, projects or subscriptions"];
}

/** Of a resource's 50 tags, CloudFormation and the framework use a few. */
const MOST_TAGS = 45;
const TAG_TEXT = /^[\p{L}\p{N} _.:/=+@-]*$/u;

function* inStack(config: Config): Contradictions {
  const { stack, accounts, alerts } = config;
  const home = stackRegion(config);
  if (!home) return;
  const partition = partitionOf(home);
  const foreign = `is not in ${partition}, the stack's partition, and credentials do not cross partitions`;
  for (const [at, { regions }] of accounts.entries())
    for (const region of regions)
      if (partitionOf(region) !== partition) yield [["accounts", at, "regions"], `${region} ${foreign}`];
  for (const arn of [alerts.sns, ...alerts.routes.map(({ sns }) => sns)])
    if (arn && arn.split(":")[1] !== partition) yield [["alerts"], `${arn} ${foreign}`];

  for (const [path, arn] of [
    [["stack", "kmsKey"], stack.kmsKey],
    [["stack", "api", "domain", "certificate"], stack.api.domain?.certificate],
  ] as const)
    if (arn && arn.split(":")[3] !== home) yield [[...path], `expected one in ${home}, the stack's region`];

  const tags = Object.entries(stack.tags);
  if (tags.length > MOST_TAGS) yield [["stack", "tags"], `expected at most ${MOST_TAGS}`];
  for (const [key, value] of tags)
    if (/^aws:/i.test(key) || key.length > 128 || value.length > 256 || !TAG_TEXT.test(key + value))
      yield [
        ["stack", "tags", key],
        "expected letters, digits, spaces and _.:/=+@-, at most 128 in a key and 256 in a value, and no key under aws:",
      ];
}
