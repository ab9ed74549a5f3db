import { runSimulation } from "@cloud-copilot/iam-simulate";
import { HOME_ACCOUNT } from "../../sandbox/stand-ins/aws.ts";
import { tagsIn } from "../../sandbox/stand-ins/query.ts";

const pairs = (prefix, tags) => Object.fromEntries(tags.map(({ Key, Value }) => [`${prefix}/${Key}`, Value]));

/** Records the requests to the fake AWS server, as the IAM authorization checks that AWS would make for each. */
export function recordAuthorizations(aws, whoIsCalling) {
  const tagsById = new Map();
  const seen = new Map();
  aws.intercept = async (call, proceed) => {
    const role = whoIsCalling(call);
    for (const request of role ? authorizationsFor(call, (id) => tagsById.get(id) ?? []) : []) {
      const entry = { role, account: call.account, ...request };
      // Generated ids are ignored when removing duplicate requests, because no IAM policy depends on them.
      seen.set(JSON.stringify(entry).replace(/[0-9a-f-]{13,}/g, ""), entry);
    }
    const reply = await proceed();
    const made = { CreateSnapshot: /<snapshotId>(.+?)</, CreateVolume: /<volumeId>(.+?)</ }[call.action];
    const id = call.changes && (call.params["ResourceId.1"] ?? (made && reply.body.match(made)?.[1]));
    if (id) tagsById.set(id, [...(tagsById.get(id) ?? []), ...tagsIn(call.params)]);
    const described = call.action === "DescribeVolumes" && call.params["VolumeId.1"];
    if (described && reply.status === 200)
      tagsById.set(
        described,
        [...reply.body.matchAll(/<key>(.*?)<\/key>\s*<value>(.*?)</g)].map(([, Key, Value]) => ({ Key, Value })),
      );
    return reply;
  };
  return () => [...seen.values()];
}

function authorizationsFor({ service, action, params, region, account, url }, tagsOf) {
  // CloudWatch requests are signed for the service `monitoring`, but their IAM actions start with `cloudwatch`.
  const prefix = service === "monitoring" ? "cloudwatch" : service;
  const arn = (resource, owner = account) => `arn:aws:${service}:${region}:${owner}:${resource}`;
  const on = (resource, context = {}, name = action) => ({ action: `${prefix}:${name}`, resource, context });
  const ebs = (id) => (id.startsWith("snap") ? arn(`snapshot/${id}`, "") : arn(`volume/${id}`));
  const existing = (id, context = {}) => on(ebs(id), { ...pairs("aws:ResourceTag", tagsOf(id)), ...context });
  const tags = service === "ec2" ? tagsIn(params) : [];
  const tagging = {
    ...pairs("aws:RequestTag", tags),
    ...(tags.length > 0 && { "aws:TagKeys": tags.map(({ Key }) => Key) }),
  };
  const creating = (id) => [
    on(ebs(id), tagging),
    ...(tags.length > 0 ? [on(ebs(id), { ...tagging, "ec2:CreateAction": action }, "CreateTags")] : []),
  ];

  if (service === "dynamodb") {
    const [[batchTable, requests] = []] = Object.entries(params.RequestItems ?? {});
    const items = requests?.map(({ PutRequest }) => PutRequest.Item) ?? [params.Item ?? params.Key].filter(Boolean);
    const table = `table/${batchTable ?? params.TableName}${params.IndexName ? `/index/${params.IndexName}` : ""}`;
    return [
      on(arn(table), items.length > 0 ? { "dynamodb:LeadingKeys": [...new Set(items.map(({ pk }) => pk.S))] } : {}),
    ];
  }
  switch (action) {
    case "GetCallerIdentity":
      return [];
    case "CreateSnapshot":
      return [existing(params.VolumeId), ...creating("snap-new")];
    case "CreateVolume":
      return [existing(params.SnapshotId), ...creating("vol-new")];
    case "DeleteVolume":
    case "DeleteSnapshot":
      return [existing(params.VolumeId ?? params.SnapshotId)];
    case "CreateTags":
    case "DeleteTags":
      return [existing(params["ResourceId.1"], tagging)];
    case "AssumeRole":
      return [on(params.RoleArn, { "sts:ExternalId": params.ExternalId })];
    case "DescribeCluster":
      return [on(arn(`cluster/${url.pathname.split("/").at(-1)}`))];
    case "Invoke":
      return [on(arn(`function:${url.pathname.split("/")[3]}`), {}, "InvokeFunction")];
    case "DescribeKey":
      return [on(params.KeyId)];
    case "GetParameter":
      return [on(arn(`parameter${params.Name}`))];
    case "GetSecretValue":
      return [on(arn(`secret:${params.SecretId}-AbCdEf`))];
    case "SendMessageBatch":
      return [on(arn(params.QueueUrl.split("/").at(-1)), {}, "SendMessage")];
    case "Publish":
    case "GetTopicAttributes":
      return [on(params.TopicArn)];
    default:
      return [on("*")];
  }
}

/** Fills in a template's references, as CloudFormation would. */
export function resolved(template, parameters = {}) {
  const defaults = Object.fromEntries(
    Object.entries(template.Parameters ?? {}).map(([name, { Default }]) => [name, Default]),
  );
  const values = {
    "AWS::Partition": "aws",
    "AWS::Region": "us-east-1",
    "AWS::AccountId": HOME_ACCOUNT,
    ...defaults,
    ...parameters,
  };
  const holds = (condition) => {
    if (condition.Condition) return holds(template.Conditions[condition.Condition]);
    const [[operator, operands]] = Object.entries(condition);
    if (operator === "Fn::Equals") return values[operands[0].Ref] === operands[1];
    return operands.every(holds) === (operator === "Fn::And");
  };
  return JSON.parse(JSON.stringify(template), (_key, value) => {
    if (value?.["Fn::If"]) return value["Fn::If"][holds({ Condition: value["Fn::If"][0] }) ? 1 : 2];
    if (typeof value?.["Fn::Sub"] === "string")
      return value["Fn::Sub"].replace(/\$\{(.+?)\}/g, (_match, name) => values[name]);
    if (value?.Ref in values) return values[value.Ref];
    if (String(value?.["Fn::GetAtt"]) === "Queue,Arn") return `arn:aws:sqs:us-east-1:${HOME_ACCOUNT}:pv-auditor-audits`;
    return value;
  });
}

/**
 * Returns every IAM role in the given CloudFormation templates, by name, with its permission policies and its trust
 * policy.
 */
export function rolesIn(...templates) {
  const roles = templates.flatMap(({ Resources }) =>
    Object.values(Resources)
      .filter(({ Type }) => Type === "AWS::IAM::Role")
      .map(({ Properties: { RoleName, Policies = [], ManagedPolicyArns = [], AssumeRolePolicyDocument } }) => {
        const documents = [...Policies, ...ManagedPolicyArns.flatMap(({ Ref }) => Resources[Ref]?.Properties ?? [])];
        return [
          RoleName,
          { policies: documents.map(({ PolicyDocument }) => PolicyDocument), trust: AssumeRolePolicyDocument },
        ];
      }),
  );
  return Object.fromEntries(roles);
}

export async function isAllowed(roles, { role, action, resource, context = {}, account = HOME_ACCOUNT }) {
  const principal = `arn:aws:iam::${account}:role/${role}`;
  // The simulated KMS key policy delegates access to the account's IAM policies, as AWS's default key policy does.
  const keyPolicy = {
    Version: "2012-10-17",
    Statement: [
      { Effect: "Allow", Principal: { AWS: `arn:aws:iam::${account}:root` }, Action: "kms:*", Resource: "*" },
    ],
  };
  const result = await runSimulation(
    {
      request: {
        principal,
        action,
        resource: { resource, accountId: resource.split(":")[4] || account },
        contextVariables: { "aws:PrincipalArn": principal, ...context },
      },
      identityPolicies: roles[role].policies.map((policy, index) => ({ name: String(index), policy })),
      resourcePolicy:
        action === "sts:AssumeRole"
          ? roles[resource.split("/")[1]]?.trust
          : action.startsWith("kms:")
            ? keyPolicy
            : undefined,
      serviceControlPolicies: [],
      resourceControlPolicies: [],
    },
    {},
  );
  if (result.resultType === "error") throw new Error(`${action} on ${resource}: ${JSON.stringify(result.errors)}`);
  return result.overallResult === "Allowed";
}
