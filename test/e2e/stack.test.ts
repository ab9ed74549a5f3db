import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { load } from "js-yaml";
import { afterAll, beforeAll, expect, test } from "vitest";
import { FUNCTIONS } from "../../infra/roles.ts";
import { HOME_ACCOUNT } from "../../sandbox/stand-ins/aws.ts";
import { VOLUME_TAGS } from "../../shared/providers/aws/tags.ts";
import { DAY } from "../../shared/util/time.ts";
import { isAllowed, recordAuthorizations } from "../support/iam.ts";
import { run } from "../support/run.ts";
import { ACTIONS_ON, stackWith } from "../support/stack.ts";
import { EXTERNAL_ID, MEMBER_ACCOUNT as MEMBER, packageStack } from "./support/packaged.ts";
import { applyRecipe } from "./support/terraform.ts";
import { tool } from "./support/tools.ts";

const folder = mkdtempSync(join(tmpdir(), "stacks-"));
const CONFIG = {
  ...ACTIONS_ON,
  accounts: [
    { id: HOME_ACCOUNT, regions: ["us-east-1"] },
    {
      id: MEMBER,
      regions: ["us-east-1"],
      externalId: EXTERNAL_ID,
      clusters: [{ name: "kops", kubeconfig: "ssm:/reader", actorKubeconfig: "ssm:/actor" }],
    },
  ],
  alerts: { slack: "ssm:/pv-auditor/slack" },
};

/** The example that has every option on, moved to the tests' account and region, and under another name. */
const SECURED = load(
  readFileSync("examples/multi-account.yaml", "utf8")
    .replaceAll("111122223333", HOME_ACCOUNT)
    .replace("[eu-west-1, us-east-1]", "[us-east-1]\n    clusters: [{ name: a, relay: home }]")
    .replaceAll("eu-west-1", "us-east-1")
    .replace("stack:", "stack:\n  name: second"),
);

let reportOnly;
let acting;
let secured;
let upgraded;

beforeAll(async () => {
  writeFileSync(join(folder, "acting.json"), JSON.stringify(CONFIG));
  reportOnly = await packageStack("examples/minimal.yaml", join(folder, "report-only"));
  writeFileSync(join(folder, "secured.json"), JSON.stringify(SECURED));
  secured = await packageStack(join(folder, "secured.json"), join(folder, "secured"), { OnlyKubernetesDisks: "on" });
  upgraded = await packageStack("test/stored/stack/0.1.0.yaml", join(folder, "upgraded"));
  acting = await packageStack(join(folder, "acting.json"), join(folder, "acting"));
});

afterAll(() => rmSync(folder, { recursive: true }));

test("cfn-lint passes the stack with every option off and on, and the other templates", async () => {
  const files = [
    ...[reportOnly, acting, secured, upgraded].map(({ file }) => file),
    join(secured.folder, "portable/template.json"),
    ...["member-account", "forward-events", "relay"].map((name) => `infra/${name}.yaml`),
  ];
  expect(await run(tool("python"), ["-c", "from cfnlint.runner import main; main()", ...files])).toEqual({
    status: 0,
    stdout: "",
    stderr: "",
  });
});

test.each(["schedule", "events", "audit", "web", "act"])("the zip of %s has its own SBOM and notices", async (name) => {
  const inZip = async (file) =>
    (await run("unzip", ["-p", join(acting.folder, `${name}.zip`), `dist/functions/${name}/${file}`])).stdout;
  const names = JSON.parse(await inZip("sbom.cdx.json")).components.map((component) => component.name);

  expect(names).toContain("jose");
  expect(names.includes("@kubernetes/client-node")).toEqual(name === "audit" || name === "act");
  expect(names).not.toContain("osls");
  expect(await inZip("THIRD-PARTY-LICENSES.txt")).toMatch(/^jose \d/m);
});

test("the default stack has no EC2 write at all, and its table outlives it", () => {
  const { Resources } = reportOnly.template;

  expect(new Set(JSON.stringify(Resources).match(/"(ec2|kms|sts):\w+"/g))).toEqual(
    new Set(['"ec2:DescribeVolumes"', '"ec2:DescribeSnapshots"', '"sts:AssumeRole"']),
  );
  expect(Resources.Table).toMatchObject({
    DeletionPolicy: "RetainExceptOnCreate",
    Properties: { PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true } },
  });
});

test("audits are bounded in number, and the environment holds only addresses", () => {
  const { Resources } = upgraded.template;

  expect(Resources.AuditEventSourceMappingSQSQueue.Properties).toMatchObject({
    BatchSize: 1,
    ScalingConfig: { MaximumConcurrency: 5 },
  });
  expect(Object.keys(Resources.WebLambdaFunction.Properties.Environment.Variables)).toEqual([
    "PV_AUDITOR_CONFIG",
    "QUEUE_URL",
    "TOPIC_ARN",
    "WEB_URL",
  ]);
});

const ofType = ({ template }, pattern) =>
  Object.entries(template.Resources).filter(([, { Type }]) => pattern.test(Type));

test("a released config keeps the table, the signing key and the API as they were, and the options only add to them", () => {
  const released = JSON.parse(readFileSync("test/stored/stack/0.1.0.json", "utf8"));
  const { Table, SigningKey } = JSON.parse(
    JSON.stringify(secured.template.Resources).replaceAll("second", "pv-auditor"),
  );
  // CloudFormation changes these in place.
  const [Tags, SSESpecification, KmsKeyId] = Array(3).fill(expect.anything());

  for (const [id, resource] of Object.entries(released)) expect(upgraded.template.Resources[id]).toEqual(resource);
  expect(Table.Properties).toEqual({ ...released.Table.Properties, Tags, SSESpecification });
  expect(SigningKey.Properties).toEqual({ ...released.SigningKey.Properties, Tags, KmsKeyId });
});

test("two stacks in one account and region share no name and no export", () => {
  const namesIn = ({ template }) =>
    JSON.stringify(template).match(
      /"(Name|(Function|LogGroup|Queue|Topic|Role|Table|Alarm)Name|StatementId)":"[^"]*(pv-auditor|second)[^"]*"/g,
    );

  expect(namesIn(secured).filter((name) => namesIn(acting).includes(name))).toEqual([]);
  expect(namesIn(acting)).toContain('"Name":"sls-pv-auditor-dev-HttpApiUrl"');
});

test("the tags are on all that takes them, the boundary on every role, and the key on all that stores", async () => {
  const { kmsKey, permissionsBoundary } = SECURED.stack;
  const untagged = ofType(secured, /./).filter(
    ([, { Properties }]) => !JSON.stringify(Properties.Tags ?? "").includes("4711"),
  );
  const script = `import sys; from cfnlint.schema import PROVIDER_SCHEMA_MANAGER as schemas
print([name for name in sys.argv[1:] if "Tags" in schemas.get_resource_schema("us-east-1", name).schema["properties"]])`;
  const taggable = await run(tool("python"), [
    "-c",
    script,
    "AWS::SQS::Queue",
    ...new Set(untagged.map(([, { Type }]) => Type)),
  ]);
  const stores = ofType(secured, /::(Table|Queue|Topic|LogGroup|Secret)$/);

  expect(taggable.stdout.trim(), taggable.stderr).toBe("['AWS::SQS::Queue']");
  expect(ofType(secured, /::Role$/).map(([, { Properties }]) => Properties.PermissionsBoundary)).toEqual(
    Array(5).fill(permissionsBoundary),
  );
  expect(stores.length).toBe(12);
  expect(stores.filter(([, resource]) => !JSON.stringify(resource).includes(kmsKey))).toEqual([]);
});

test("the access logs hold no path, and links name the domain", () => {
  const { HttpApiStage, WebUrl, AuditLambdaFunction } = secured.template.Resources;

  expect(HttpApiStage.Properties.AccessLogSettings.Format).toContain("$context.identity.sourceIp");
  expect(HttpApiStage.Properties.AccessLogSettings.Format).not.toMatch(/path|query|referer/i);
  expect([WebUrl.Properties.Value, AuditLambdaFunction.Properties.Environment.Variables.WEB_URL]).toEqual(
    Array(2).fill("https://storage.example.com"),
  );
});

const disk = `arn:aws:ec2:us-east-1:${HOME_ACCOUNT}:volume/vol-1`;
const snapshot = "arn:aws:ec2:us-east-1::snapshot/snap-1";
const ofKubernetes = { "aws:ResourceTag/CSIVolumeName": "pvc-1" };
const ours = { "aws:ResourceTag/pv-auditor/action": "delete-1" };
const kept = { "aws:ResourceTag/pv-auditor/keep": "" };
const noted = { "aws:ResourceTag/pv-auditor/keep-note": "with no end date" };
const tagging = (...keys) => ({ "aws:TagKeys": keys });
const writing = (key) => [
  `arn:aws:dynamodb:us-east-1:${HOME_ACCOUNT}:table/pv-auditor`,
  { "dynamodb:LeadingKeys": [key] },
];
const memberRole = (role, externalId = EXTERNAL_ID) => [
  `arn:aws:iam::${MEMBER}:role/pv-auditor-${role}`,
  { "sts:ExternalId": externalId },
];
const secret = (name) => [`arn:aws:ssm:us-east-1:${HOME_ACCOUNT}:parameter/${name}`];

/** Each denial stands beside the nearest request that is allowed, so that none passes by being malformed. */
test.each([
  ["a disk marked keep", ["act", "ec2:DeleteVolume", disk, kept], ["act", "ec2:DeleteVolume", disk]],
  [
    "a disk marked keep, in another account",
    ["actor", "ec2:DeleteVolume", disk, kept],
    ["actor", "ec2:DeleteVolume", disk],
  ],
  [
    "a snapshot that is not ours",
    ["act", "ec2:DeleteSnapshot", snapshot],
    ["act", "ec2:DeleteSnapshot", snapshot, ours],
  ],
  [
    "our snapshot, marked keep",
    ["act", "ec2:DeleteSnapshot", snapshot, { ...ours, ...kept }],
    ["act", "ec2:DeleteSnapshot", snapshot, ours],
  ],
  [
    "a disk from a stranger's snapshot",
    ["act", "ec2:CreateVolume", snapshot],
    ["act", "ec2:CreateVolume", snapshot, ours],
  ],
  [
    "relabelling a snapshot as ours",
    ["act", "ec2:CreateTags", snapshot, tagging("pv-auditor/keep", "pv-auditor/action")],
    ["act", "ec2:CreateTags", snapshot, tagging("pv-auditor/keep")],
  ],
  [
    "removing a mark that a person wrote",
    ["act", "ec2:DeleteTags", disk, { ...kept, ...tagging("pv-auditor/keep") }],
    ["act", "ec2:DeleteTags", disk, { ...kept, ...noted, ...tagging("pv-auditor/keep") }],
  ],
  [
    "removing any other tag",
    ["actor", "ec2:DeleteTags", disk, { ...noted, ...tagging("pv-auditor/keep", "Name") }],
    ["actor", "ec2:DeleteTags", disk, { ...noted, ...tagging("pv-auditor/keep", "pv-auditor/keep-note") }],
  ],
  [
    "passing a person's mark off as our own",
    ["act", "ec2:CreateTags", disk, { ...kept, ...tagging("pv-auditor/keep-note") }],
    ["act", "ec2:CreateTags", disk, tagging("pv-auditor/keep", "pv-auditor/keep-note")],
  ],
  ["detaching", ["act", "ec2:DetachVolume", disk], ["act", "ec2:CreateSnapshot", disk]],
  ...["audit", "reader", "web", "events", "schedule"].map((role) => [
    `a delete by ${role}`,
    [role, "ec2:DeleteVolume", disk],
    ["act", "ec2:DeleteVolume", disk],
  ]),
  ["web looking at EC2", ["web", "ec2:DescribeVolumes", "*"], ["audit", "ec2:DescribeVolumes", "*"]],
  [
    "web in another account",
    ["web", "sts:AssumeRole", ...memberRole("reader")],
    ["audit", "sts:AssumeRole", ...memberRole("reader")],
  ],
  [
    "audit as the actor",
    ["audit", "sts:AssumeRole", ...memberRole("actor")],
    ["act", "sts:AssumeRole", ...memberRole("actor")],
  ],
  [
    "a wrong external id",
    ["act", "sts:AssumeRole", ...memberRole("actor", "wrong")],
    ["act", "sts:AssumeRole", ...memberRole("actor")],
  ],
  [
    "audit reading the actor's kubeconfig",
    ["audit", "ssm:GetParameter", ...secret("actor")],
    ["act", "ssm:GetParameter", ...secret("actor")],
  ],
  [
    "web reading a kubeconfig",
    ["web", "ssm:GetParameter", ...secret("reader")],
    ["audit", "ssm:GetParameter", ...secret("reader")],
  ],
  [
    "audit writing an action",
    ["audit", "dynamodb:PutItem", ...writing("action#1")],
    ["web", "dynamodb:PutItem", ...writing("action#1")],
  ],
  [
    "web writing a finding",
    ["web", "dynamodb:PutItem", ...writing("findings#1")],
    ["audit", "dynamodb:PutItem", ...writing("findings#1")],
  ],
])("IAM denies %s", async (_, ...requests) => {
  const allowed = ([role, action, resource, context]) =>
    isAllowed(acting.roles, {
      role: `pv-auditor-${role}`,
      action,
      resource,
      context: { ...(resource === disk && ofKubernetes), ...context },
    });
  expect(await Promise.all(requests.map(allowed))).toEqual([false, true]);
});

const tagged = (key) => ({ [`aws:ResourceTag/${key}`]: "any" });
const relay = (account, name) => [`arn:aws:lambda:us-east-1:${account}:function:${name}`, {}, account];
const via = (service) => [SECURED.stack.kmsKey, { "kms:ViaService": `${service}.us-east-1.amazonaws.com` }];

test.each([
  ...["second-act", "pv-auditor-actor"].flatMap((role) =>
    VOLUME_TAGS.flatMap((key) => [
      ...["ec2:DeleteVolume", "ec2:CreateSnapshot"].map((action) => [
        `${action} by ${role} on a disk without ${key}`,
        [role, action, disk, tagged("ebs.csi.aws.com/cluster")],
        [role, action, disk, tagged(key)],
      ]),
      [
        `${role} adding ${key} to a disk that exists`,
        [role, "ec2:CreateTags", disk, { ...noted, ...tagging("pv-auditor/keep", key) }],
        [role, "ec2:CreateTags", disk, { ...tagging(key), "ec2:CreateAction": "CreateVolume" }],
      ],
    ]),
  ),
  [
    "any function but a relay",
    ["second-audit", "lambda:InvokeFunction", ...relay(HOME_ACCOUNT, "second-act")],
    ["second-audit", "lambda:InvokeFunction", ...relay(HOME_ACCOUNT, "second-relay-home")],
  ],
  [
    "any function but a relay, in another account",
    ["pv-auditor-reader", "lambda:InvokeFunction", ...relay(MEMBER, "payroll")],
    ["pv-auditor-reader", "lambda:InvokeFunction", ...relay(MEMBER, "pv-auditor-relay-payments")],
  ],
  ...["schedule", "events", "audit", "web", "act"].map((name) => [
    `${name} using the key other than through the stack's services`,
    [`second-${name}`, "kms:Decrypt", ...via("s3")],
    [`second-${name}`, "kms:Decrypt", ...via("dynamodb")],
  ]),
  [
    "the key for S3",
    ["second-schedule", "kms:GenerateDataKey", ...via("s3")],
    ["second-schedule", "kms:GenerateDataKey", ...via("sqs")],
  ],
])("with every option on, IAM denies %s", async (_, ...requests) => {
  const allowed = ([role, action, resource, context, account]) =>
    isAllowed(secured.roles, { role, action, resource, context, account });
  expect(await Promise.all(requests.map(allowed))).toEqual([false, true]);
});

// The simulator ignores encryption contexts, so this reads the policy itself.
test("the roles that send alerts may use a topic's key, for those topics only", () => {
  const topics = ["second-alerts", "payments-storage"].map((name) => `arn:aws:sns:us-east-1:${HOME_ACCOUNT}:${name}`);
  for (const role of ["second-audit", "second-act"])
    expect(secured.roles[role].policies[0].Statement).toContainEqual({
      Effect: "Allow",
      Action: ["kms:Decrypt", "kms:GenerateDataKey*"],
      Resource: ["*"],
      Condition: { StringEquals: { "kms:EncryptionContext:aws:sns:topicArn": topics } },
    });
});

test("the Terraform recipe hands CloudFormation a template whose code is all in the bucket", async () => {
  const { created, apply } = await applyRecipe(join(secured.folder, "portable"));

  expect(apply).toMatchObject({ status: 0, stderr: "" });
  expect(created).toMatchObject({
    capability: "CAPABILITY_NAMED_IAM",
    template: { Resources: { Table: {}, Domain: {} } },
  });
  expect(created.code).toEqual(FUNCTIONS.map((name) => statSync(join(secured.folder, `${name}.zip`)).size));
});

test("IAM allows the calls that the real loop has no time for: batches, keeps, snoozes, the pause switch and expiry", async () => {
  const stack = await stackWith((s) => [s.bound("shop/a"), s.orphan("shop/b")], {
    ...CONFIG,
    accounts: CONFIG.accounts.slice(0, 1),
  });
  const { sandbox } = stack;
  const invoke = sandbox.invoke.bind(sandbox);
  const { open } = await stack.signIn();
  let running;
  sandbox.invoke = (name, event) => {
    running = `pv-auditor-${name}`;
    return invoke(name, event);
  };
  const authorizations = recordAuthorizations(stack.aws, () => running);

  await stack.audit();
  const list = await open("/findings");
  await (await open(list.href("shop/a"))).submit("Snooze");
  const keep = await (await open(list.href("shop/a"))).submit("Approve: keep");
  await stack.act();
  await (await keep.reload()).submit("Approve: stop keeping");
  await stack.act();
  for (const label of ["Pause", "Resume"]) await (await open("/")).submit(label);
  const batch = await (await list.submit("Review batch", { kind: "delete" })).submit(/^Approve/);
  await stack.act();
  await (await (await batch.reload()).submit("Review a restore")).submit(/^Approve/);
  for (const days of [0, 28, 4]) {
    stack.skip(days * DAY);
    await stack.act();
  }

  const denied = [];
  for (const request of authorizations()) if (!(await isAllowed(acting.roles, request))) denied.push(request);
  expect(denied).toEqual([]);
  expect(stack.ec2.snapshots.size).toBe(0);
  expect(authorizations().map(({ action }) => action)).toEqual(
    expect.arrayContaining(["ec2:DeleteSnapshot", "ec2:DeleteTags"]),
  );
});
