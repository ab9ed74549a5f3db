import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { SecretsManager } from "@aws-sdk/client-secrets-manager";
import { SNS } from "@aws-sdk/client-sns";
import { SQS } from "@aws-sdk/client-sqs";
import { SSM } from "@aws-sdk/client-ssm";
import { FUNCTIONS } from "../../../infra/roles.ts";
import { createTable } from "../../../sandbox/sandbox.ts";
import { AwsStandIn, HOME_ACCOUNT } from "../../../sandbox/stand-ins/aws.ts";
import { GatewayStandIn } from "../../../sandbox/stand-ins/gateway.ts";
import { close, listen } from "../../../sandbox/stand-ins/server.ts";
import { SlackStandIn } from "../../../sandbox/stand-ins/slack.ts";
import { recordAuthorizations } from "../../support/iam.ts";
import { startControlPlane } from "./control-plane.ts";
import { startMoto } from "./moto.ts";
import { EXTERNAL_ID, MEMBER_ACCOUNT, packageStack, startFunction, startRelay } from "./packaged.ts";

export const SECRETS = { signingKey: "k".repeat(64), webhook: "the-webhook-secret" };

const CONFIG = {
  accounts: [
    { id: HOME_ACCOUNT, regions: ["us-east-1"] },
    {
      id: MEMBER_ACCOUNT,
      regions: ["us-east-1"],
      externalId: EXTERNAL_ID,
      clusters: [{ name: "data", relay: "data" }],
    },
  ],
  audit: { minAge: 0 },
  alerts: { slack: "ssm:/pv-auditor/slack" },
  events: { interval: 0, webhookSecret: "ssm:/pv-auditor/webhook" },
  access: { mode: "links" },
  actions: { enabled: true, gracePeriod: 0, hold: "1s", snapshotRetention: "1h" },
};

/** As EKS access entries would map them. */
const GROUPS = {
  "pv-auditor-audit": "reader",
  "pv-auditor-reader": "reader",
  "pv-auditor-act": "actor",
  "pv-auditor-actor": "actor",
};

/**
 * The packaged functions on Node 24, two accounts on moto, and a real control plane in each. moto's EKS gives
 * endpoints that must never be contacted, so EKS, and Pricing, which it lacks, are answered by the stand-in.
 */
export async function startDeployment() {
  const folder = mkdtempSync(join(tmpdir(), "deployment-"));
  const [aws, slack] = await Promise.all([new AwsStandIn().start(), new SlackStandIn().start()]);
  const roleOf = (key) => (aws.roles.get(key) ?? key).replace(/.*\//, "");

  // The API servers ask this who holds an EKS token, as they ask EKS's authenticator.
  const authenticator = createServer(async (request, response) => {
    const review = await json(request);
    const url = new URL(
      Buffer.from(review.spec.token.replace("k8s-aws-v1.", ""), "base64url").toString(),
      "http://invalid",
    );
    const username = roleOf(url.searchParams.get("X-Amz-Credential")?.split("/")[0] ?? "");
    const status = {
      authenticated: username in GROUPS,
      user: { username, groups: [`pv-auditor-${GROUPS[username]}`] },
    };
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ ...review, status }));
  });
  const tokenWebhook = await listen(authenticator);
  const configFile = join(folder, "config.json");
  writeFileSync(configFile, JSON.stringify(CONFIG));
  const [moto, prod, data, stack] = await Promise.all([
    startMoto(),
    startControlPlane("prod", { tokenWebhook }),
    startControlPlane("data", { tokenWebhook }),
    packageStack(configFile, join(folder, "package"), { OnlyKubernetesDisks: "on" }),
  ]);

  for (const service of ["ec2", "sts", "kms", "sqs", "sns", "ssm", "secretsmanager", "dynamodb"])
    aws.upstreams.set(service, moto.endpoint);
  // The API server's certificate has this name, and nothing but the relay can resolve it.
  const privateEndpoint = data.url.replace("127.0.0.1", "kubernetes.default.svc");
  aws.eks = [
    [HOME_ACCOUNT, prod],
    [MEMBER_ACCOUNT, { ...data, url: privateEndpoint }],
  ].map(([id, { name, url, ca }]) => ({ scope: `${id}:us-east-1`, name, endpoint: url, ca }));
  const authorizations = recordAuthorizations(
    aws,
    ({ principal }) => roleOf(principal) in stack.roles && roleOf(principal),
  );

  const functions = {};
  const invoke = (name, event = {}) => functions[name].invoke(event);
  const web = await new GatewayStandIn(invoke).start();
  aws.onInvoke = (name, event) => invoke(name.replace("pv-auditor-", ""), event);

  const sqs = new SQS(moto.home);
  const sns = new SNS(moto.home);
  await createTable(new DynamoDBClient(moto.home));
  const { QueueUrl } = await sqs.createQueue({ QueueName: "pv-auditor-audits" });
  const { QueueUrl: inbox } = await sqs.createQueue({ QueueName: "inbox" });
  const { TopicArn } = await sns.createTopic({ Name: "pv-auditor-alerts" });
  const Attributes = { RawMessageDelivery: "true", FilterPolicy: JSON.stringify({ format: ["json"] }) };
  await sns.subscribe({
    TopicArn,
    Protocol: "sqs",
    Endpoint: `arn:aws:sqs:us-east-1:${HOME_ACCOUNT}:inbox`,
    Attributes,
  });
  await new SecretsManager(moto.home).createSecret({
    Name: "pv-auditor/signing-key",
    SecretString: SECRETS.signingKey,
  });
  const alarms = await sns.createTopic({ Name: "pv-auditor-alarms" });
  await sns.subscribe({
    TopicArn: alarms.TopicArn,
    Protocol: "sqs",
    Endpoint: `arn:aws:sqs:us-east-1:${HOME_ACCOUNT}:inbox`,
  });
  for (const [name, Value] of Object.entries({
    slack: `${slack.url}/secret-path`,
    webhook: SECRETS.webhook,
    "web-url": web.url,
  }))
    await new SSM(moto.home).putParameter({ Name: `/pv-auditor/${name}`, Value, Type: "SecureString" });

  const logs = [];
  const addresses = { QUEUE_URL: QueueUrl.replace(moto.endpoint, aws.url), TOPIC_ARN: TopicArn, WEB_URL: web.url };
  for (const name of FUNCTIONS) functions[name] = startFunction(stack, name, aws.url, addresses, logs);
  const relayLogs = [];
  functions["relay-data"] = startRelay(folder, privateEndpoint, relayLogs);

  async function take(queue) {
    const { Messages = [] } = await sqs.receiveMessage({ QueueUrl: queue, MaxNumberOfMessages: 10 });
    for (const { ReceiptHandle } of Messages) await sqs.deleteMessage({ QueueUrl: queue, ReceiptHandle });
    return Messages;
  }

  return {
    aws,
    slack,
    web,
    moto,
    prod,
    data,
    stack,
    configFile,
    logs,
    relayLogs,
    invoke,
    authorizations,
    home: await moto.account(HOME_ACCOUNT),
    member: await moto.account(MEMBER_ACCOUNT),
    /** The JSON alerts that have reached a subscribed queue since this was last asked. */
    alerts: async () => (await take(inbox)).map(({ Body }) => JSON.parse(Body)),
    async audit(event = {}) {
      await invoke("schedule", event);
      const Records = (await take(QueueUrl)).map(({ MessageId, Body }) => ({ messageId: MessageId, body: Body }));
      return { requests: Records.length, ...(await invoke("audit", { Records })) };
    },
    async stop() {
      for (const running of [...Object.values(functions), prod, data, moto]) running.stop();
      await Promise.all([aws.stop(), slack.stop(), web.stop(), close(authenticator)]);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
