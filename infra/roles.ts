import { readFileSync } from "node:fs";
import { load } from "js-yaml";
import { CHANNEL_SECRET_KEYS } from "../shared/config/channels.ts";
import type { Config } from "../shared/config/schema.ts";
import { scopesOfAccounts } from "../shared/config/scopes.ts";
import {
  alarmTopicName,
  alertTopicName,
  relayFunctionName,
  signingKeyName,
  stackRegion,
} from "../shared/config/stack.ts";
import { memberRoleArn, partitionOf } from "../shared/providers/aws/partitions.ts";
import { TOKEN_AUDIENCE } from "../shared/providers/azure/federation.ts";
import type { Role } from "../shared/providers/descriptor.ts";
import { InputError } from "../shared/util/errors.ts";
import { formatNumber } from "../shared/util/text.ts";
import { arn, attribute, type Resource } from "./cloudformation.ts";

export const FUNCTIONS = ["schedule", "events", "audit", "web", "act"] as const;
export type FunctionName = (typeof FUNCTIONS)[number];

interface Statement {
  Effect: "Allow" | "Deny";
  Action: string | string[];
  Resource: unknown;
  Condition?: object;
}

/** Returns a list with one IAM Allow statement, or an empty list if there are no resources to allow. */
const allow = (Action: string | string[], Resource: unknown[], Condition?: object): Statement[] =>
  Resource.length > 0 ? [{ Effect: "Allow", Action, Resource, Condition }] : [];

/** For each Lambda function, the DynamoDB write actions that it may call and the partition keys that it may write. */
export const WRITES: Record<FunctionName, { actions: string[]; keys: string[] }> = {
  schedule: { actions: ["PutItem"], keys: ["due"] },
  events: { actions: ["PutItem"], keys: ["due", "spent#*"] },
  audit: {
    actions: ["PutItem", "BatchWriteItem", "DeleteItem"],
    keys: [
      "findings#*",
      "quiet#google:*",
      "quiet#azure:*",
      "memory#*",
      "scopes",
      "due",
      "prices",
      "outbox",
      "lease#*",
      "spent#*",
    ],
  },
  web: {
    actions: ["PutItem", "BatchWriteItem"],
    keys: ["action#*", "history#*", "lock#*", "batch#*", "plans#*", "quiet#*", "notes", "switches", "due", "spent#*"],
  },
  act: {
    actions: ["PutItem", "BatchWriteItem", "UpdateItem", "DeleteItem"],
    keys: [
      "action#*",
      "history#*",
      "lock#*",
      "batch#*",
      "findings#*",
      "scopes",
      "savings#*",
      "allowance",
      "due",
      "outbox",
      "lease#*",
      "spent#*",
    ],
  },
};

function common(name: FunctionName, { stack }: Config): Statement[] {
  const table = arn("dynamodb", `table/${stack.name}`);
  const { actions, keys } = WRITES[name];
  return [
    ...allow(
      ["logs:CreateLogStream", "logs:PutLogEvents"],
      [arn("logs", `log-group:/aws/lambda/${stack.name}-${name}:*`)],
    ),
    ...allow(["dynamodb:GetItem", "dynamodb:Query"], [table, arn("dynamodb", `table/${stack.name}/index/*`)]),
    ...allow(
      actions.map((action) => `dynamodb:${action}`),
      [table],
      { "ForAllValues:StringLike": { "dynamodb:LeadingKeys": keys } },
    ),
    ...allow(["kms:Decrypt", "kms:GenerateDataKey"], stack.kmsKey ? [stack.kmsKey] : [], {
      StringLike: {
        "kms:ViaService": ["dynamodb", "sqs", "secretsmanager", "ssm"].map((it) => `${it}.*.amazonaws.com*`),
      },
    }),
    ...allow(
      ["kms:Encrypt", "kms:Decrypt", "kms:ReEncrypt*", "kms:GenerateDataKey*", "kms:DescribeKey"],
      stack.kmsKey ? [stack.kmsKey] : [],
      {
        StringLike: { "kms:ViaService": "logs.*.amazonaws.com*" },
      },
    ),
  ];
}

function secrets(references: readonly (string | undefined)[]): Statement[] {
  const named = (prefix: string): string[] =>
    [...new Set(references)].flatMap((reference) =>
      reference?.startsWith(prefix) ? reference.slice(prefix.length) : [],
    );
  return [
    ...allow(
      "ssm:GetParameter",
      named("ssm:").map((path) => arn("ssm", `parameter${path}`)),
    ),
    // The `??????` wildcard matches the six random characters that Secrets Manager adds to each secret's ARN.
    ...allow(
      "secretsmanager:GetSecretValue",
      named("secretsmanager:").map((name) => arn("secretsmanager", `secret:${name}-??????`)),
    ),
  ];
}

const signingKey = (config: Config): string => `secretsmanager:${signingKeyName(config)}`;

function alerting(config: Config, topicActions: string[]): Statement[] {
  const { sns, routes } = config.alerts;
  const topics = [sns ?? arn("sns", alertTopicName(config)), ...routes.flatMap((route) => route.sns ?? [])];
  const mayHaveOwnKey = config.stack.kmsKey || topics.some((topic) => typeof topic === "string");
  return [
    ...allow(topicActions, [...new Set(topics)]),
    // The KMS key of an SNS alert topic is not known when the policy is built. The policy therefore allows any key, but
    // only for messages to the configured alert topics.
    ...allow(["kms:Decrypt", "kms:GenerateDataKey*"], mayHaveOwnKey ? ["*"] : [], {
      StringEquals: { "kms:EncryptionContext:aws:sns:topicArn": [...new Set(topics)] },
    }),
    ...secrets([
      signingKey(config),
      ...[config.alerts, ...routes].flatMap((to) => CHANNEL_SECRET_KEYS.map((key) => to[key])),
    ]),
  ];
}

/**
 * Reads an IAM policy from member-account.yaml, so that the stack's own account and the other audited accounts grant
 * the same permissions.
 */
export function memberPolicy(name: "ReadPolicy" | "ActPolicy" | "KubernetesDisksPolicy"): Statement[] {
  const template = load(readFileSync(new URL("member-account.yaml", import.meta.url), "utf8")) as {
    Resources: Record<typeof name, { Properties: { PolicyDocument: { Statement: Statement[] } } }>;
  };
  return template.Resources[name].Properties.PolicyDocument.Statement;
}

/**
 * The maximum number of AWS account ids in a role's policy, which IAM limits to 10,240 characters. With more accounts,
 * the policy uses `*` as the account id. Access is then restricted only by the trust policy in each account.
 */
const MOST_ACCOUNTS_NAMED = 80;

function connections(config: Config, role: Role): Statement[] {
  const members = config.accounts.filter(({ externalId }) => externalId);
  const auditsHome = members.length < config.accounts.length;
  const accountIds = members.length > MOST_ACCOUNTS_NAMED ? ["*"] : members.map(({ id }) => id);
  const clusters = scopesOfAccounts(config).flatMap((scope) => scope.clusters);
  const limit = config.actions.onlyKubernetesDisks ? memberPolicy("KubernetesDisksPolicy") : [];
  const homeRelays = config.accounts
    .filter(({ externalId }) => !externalId)
    .flatMap((account) => account.clusters.flatMap(({ relay }) => relay ?? []));
  return [
    ...(auditsHome ? memberPolicy("ReadPolicy") : []),
    ...(auditsHome && role === "actor" ? [...memberPolicy("ActPolicy"), ...limit] : []),
    ...allow(
      "lambda:InvokeFunction",
      [...new Set(homeRelays)].map((relay) => arn("lambda", `function:${relayFunctionName(config, relay)}`, "*")),
    ),
    ...allow(
      "sts:AssumeRole",
      accountIds.map((accountId) =>
        memberRoleArn({ name: config.stack.name, region: stackRegion(config), accountId, role }),
      ),
    ),
    ...allow("sts:GetWebIdentityToken", config.subscriptions.length > 0 ? ["*"] : [], {
      "ForAllValues:StringEquals": { "sts:IdentityTokenAudience": [TOKEN_AUDIENCE] },
    }),
    ...secrets([
      ...clusters.map(({ kubeconfig, actorKubeconfig }) => (role === "actor" && actorKubeconfig) || kubeconfig),
      config.audit.prometheus?.token,
    ]),
  ];
}

const NETWORK_INTERFACES = [
  "ec2:CreateNetworkInterface",
  "ec2:DeleteNetworkInterface",
  "ec2:DescribeNetworkInterfaces",
  "ec2:DescribeSubnets",
  "ec2:AssignPrivateIpAddresses",
  "ec2:UnassignPrivateIpAddresses",
];

/**
 * The permissions that Lambda needs to join a VPC. The Deny statement keeps the function's own code from using them.
 */
const inVpc = ({ stack }: Config): Statement[] =>
  stack.vpc
    ? [
        ...allow(NETWORK_INTERFACES, ["*"]),
        {
          Effect: "Deny",
          Action: NETWORK_INTERFACES,
          Resource: "*",
          Condition: { Null: { "lambda:SourceFunctionArn": "false" } },
        },
      ]
    : [];

function particular(name: FunctionName, config: Config): Statement[] {
  const queue = [attribute("Queue", "Arn")];
  switch (name) {
    case "schedule":
      return allow("sqs:SendMessage", queue);
    case "events":
      return secrets([config.events.webhookSecret]);
    case "web":
      return secrets([
        signingKey(config),
        config.readToken,
        config.access?.mode === "oidc" ? config.access.clientSecret : undefined,
      ]);
    case "audit":
      return [
        ...allow(["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"], queue),
        ...allow("pricing:GetProducts", config.audit.livePrices ? ["*"] : []),
        ...alerting(config, ["sns:Publish", "sns:GetTopicAttributes"]),
        ...allow("sns:GetTopicAttributes", [arn("sns", alarmTopicName(config))]),
        ...connections(config, "reader"),
        ...inVpc(config),
      ];
    case "act":
      return [
        ...alerting(config, ["sns:Publish"]),
        ...(config.actions.enabled ? connections(config, "actor") : []),
        ...inVpc(config),
      ];
  }
}

const LONGEST_POLICY = 10_240;

/** The length of a policy as IAM counts it, which is after CloudFormation has filled in the references. */
function lengthOf(policy: object, config: Config): number {
  const region = stackRegion(config);
  const values: Record<string, string> = { Partition: partitionOf(region), Region: region, AccountId: "0".repeat(12) };
  const filled = (value: Record<string, unknown> | null): unknown => {
    const text = (value?.["Fn::GetAtt"] ? (arn("sqs", `${config.stack.name}-audits`) as typeof value) : value)?.[
      "Fn::Sub"
    ];
    return typeof text === "string" ? text.replace(/\$\{AWS::(\w+)\}/g, (_, name) => values[name] ?? "") : value;
  };
  return JSON.stringify(policy, (_key, value) => filled(value)).length;
}

export function roleOf(name: FunctionName, config: Config): Resource {
  const PolicyDocument = { Version: "2012-10-17", Statement: [...common(name, config), ...particular(name, config)] };
  const length = lengthOf(PolicyDocument, config);
  if (length > LONGEST_POLICY)
    throw new InputError(
      `the role of ${name} would need a policy of ${formatNumber(length)} characters, but IAM allows only ${formatNumber(LONGEST_POLICY)}. The policy lists each account, relay, secret and topic: use fewer or shorter names, or divide the accounts between two stacks.`,
    );
  return {
    Type: "AWS::IAM::Role",
    Properties: {
      // The IAM role has a fixed name, because member accounts and clusters refer to it before the stack exists.
      RoleName: `${config.stack.name}-${name}`,
      PermissionsBoundary: config.stack.permissionsBoundary,
      AssumeRolePolicyDocument: {
        Version: "2012-10-17",
        Statement: [{ Effect: "Allow", Action: "sts:AssumeRole", Principal: { Service: "lambda.amazonaws.com" } }],
      },
      Policies: [{ PolicyName: name, PolicyDocument }],
    },
  };
}
