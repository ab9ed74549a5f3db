import { Logger } from "@aws-lambda-powertools/logger";
import { injectLambdaContext } from "@aws-lambda-powertools/logger/middleware";
import middy from "@middy/core";
import type { Context } from "aws-lambda";
import { loadStackConfig } from "../shared/config/load.ts";
import { requireHomeAccount } from "../shared/config/stack.ts";
import { deploymentOf } from "../shared/hosts/lambda/deployment.ts";
import type { Deployment } from "../shared/jobs/deployment.ts";

export interface Invocation {
  deployment: Deployment;
  timeLeftMs(): number;
}

export type Handler<Event, Result> = (event: Event, context: Context) => Promise<Result>;

function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`the environment has no ${name}; the stack sets it`);
  return value;
}

/**
 * Wraps a job as a Lambda handler. The wrapper loads the deployment's config and clients once, and sets up structured
 * logs. The incoming event is never logged.
 */
export function lambda<Event, Result>(
  name: string,
  job: (event: Event, invocation: Invocation) => Promise<Result>,
): Handler<Event, Result> {
  const logger = new Logger({ serviceName: name });
  let loaded: { file: string; deployment: Deployment } | undefined;

  async function run(event: Event, context: Context): Promise<Result> {
    const file = setting("PV_AUDITOR_CONFIG");
    if (loaded?.file !== file) {
      const addresses = { queueUrl: setting("QUEUE_URL"), topicArn: setting("TOPIC_ARN"), webUrl: setting("WEB_URL") };
      const config = await loadStackConfig(file);
      requireHomeAccount(config, addresses.topicArn.split(":")[4]);
      loaded = { file, deployment: deploymentOf(config, addresses, logger) };
    }
    const { deployment } = loaded;
    return job(event, { deployment, timeLeftMs: () => context.getRemainingTimeInMillis() });
  }

  // The middy library's early timeout is turned off, because each job keeps track of its own remaining time.
  return middy<Event, Result>(run, { timeoutEarlyInMillis: 0 })
    .use(injectLambdaContext(logger, { logEvent: false }))
    .onError(({ error }) => logger.error("failed", { reason: error?.message }));
}
