import { Metrics } from "@aws-lambda-powertools/metrics";
import { Tokens } from "../../access/tokens.ts";
import type { Config } from "../../config/schema.ts";
import { alarmTopicName, signingKeyName, stackRegion } from "../../config/scopes.ts";
import type { Deployment, Log } from "../../deployment.ts";
import { storeIn } from "../../store/store.ts";
import { AwsSecrets } from "./secrets.ts";
import { DynamoTable } from "./table.ts";

/** What the stack makes, and so can only tell its functions at run time. None of it is secret. */
export interface Addresses {
  queueUrl: string;
  topicArn: string;
  webUrl: string;
}

/** The Lambda stack, as its functions and the command line see it. What few functions use is loaded on first use. */
export function deploymentOf(
  config: Config,
  { queueUrl, topicArn, webUrl }: Addresses,
  log: Log,
  now: () => number = () => Date.now(),
): Deployment & { region: string } {
  const region = stackRegion(config);
  const secrets = new AwsSecrets(region);
  const store = storeIn(new DynamoTable(config.stack.name, region), now);
  return {
    ...{ host: "stack", config, region, store, secrets, log, webUrl, topicArn, now },
    alarmTopicArn: topicArn.replace(/[^:]+$/, alarmTopicName(config)),
    tokens: new Tokens(() => secrets.read(`secretsmanager:${signingKeyName(config)}`), now),
    queue: { send: async (requests) => (await import("./queue.ts")).sendToSqs(requests, queueUrl, region) },
    metrics: {
      record(values) {
        const metrics = new Metrics({ namespace: "pv-auditor", serviceName: config.stack.name });
        for (const [name, value] of Object.entries(values)) metrics.addMetric(name, "None", value);
        metrics.publishStoredMetrics();
      },
    },
    prices: async (regions) =>
      (await import("../../providers/aws/pricing.ts")).livePrices(regions, {}, store.scopes.prices),
    identity: async () => (await (await import("../../providers/aws/sts.ts")).callerIdentity(region)).arn,
  };
}
