import type { Config } from "../shared/config/schema.ts";
import { stackRegion } from "../shared/config/stack.ts";
import { EVENT_PATTERNS } from "../shared/providers/aws/events.ts";
import { capitalise } from "../shared/util/text.ts";
import { alarmsOf } from "./alarms.ts";
import { apiResources, stageSettings, webUrlOf } from "./api.ts";
import { attribute, type Resources } from "./cloudformation.ts";
import { resourcesOf } from "./resources.ts";
import { FUNCTIONS, roleOf } from "./roles.ts";

/** Builds the settings and CloudFormation resources that serverless.yml reads as `custom.built`. */
export function settingsOf(config: Config): object {
  const { name, vpc, memoryMiB, concurrentAudits, logRetentionDays, tags, api } = config.stack;
  const own: Resources = {
    ...resourcesOf(config),
    ...apiResources(config),
    ...Object.fromEntries(FUNCTIONS.map((name) => [`${capitalise(name)}Role`, roleOf(name, config)])),
    ...alarmsOf(config),
  };
  const resources = { ...own, ...madeByFramework(config) };
  for (const { Type, Properties } of Object.values(resources)) Properties.Tags = tagsFor(Type, tags);
  return {
    name,
    vpc,
    memoryMiB,
    concurrentAudits,
    logRetentionDays,
    region: stackRegion(config),
    schedule: config.schedule,
    webUrl: webUrlOf(config),
    eventTriggers: [
      ...EVENT_PATTERNS.map((event) => ({ cloudwatchEvent: { event } })),
      ...(config.events.webhookSecret ? [{ httpApi: "POST /events" }] : []),
    ],
    resources: {
      Resources: own,
      extensions: Object.fromEntries(
        Object.entries(resources).flatMap(([id, { Properties }]) => (id in own ? [] : [[id, { Properties }]])),
      ),
      Outputs: {
        AlertTopic: { Value: { Ref: "AlertTopic" } },
        AlarmTopic: { Value: { Ref: "AlarmTopic" } },
        ReaderRole: { Value: attribute("AuditRole", "Arn") },
        ActorRole: { Value: attribute("ActRole", "Arn") },
        DomainTarget: api.domain && { Value: attribute("Domain", "RegionalDomainName") },
      },
    },
  };
}

/**
 * Lists the resources that the Serverless Framework creates from serverless.yml, with the extra properties to set on
 * each.
 */
function madeByFramework(config: Config): Resources {
  const ofType = (Type: string, ids: readonly string[], properties: object = {}): Resources =>
    Object.fromEntries(ids.map((id) => [id, { Type, Properties: { ...properties } }]));
  const ofFunctions = (suffix: string): string[] => FUNCTIONS.map((name) => capitalise(name) + suffix);
  return {
    ...ofType("AWS::Lambda::Function", ofFunctions("LambdaFunction")),
    ...ofType("AWS::Logs::LogGroup", ofFunctions("LogGroup"), { KmsKeyId: config.stack.kmsKey }),
    ...ofType("AWS::Events::Rule", [
      ...[1, 2, 3].map((number) => `ScheduleEventsRuleSchedule${number}`),
      ...EVENT_PATTERNS.map((_, at) => `EventsEventsRuleCloudWatchEvent${at + 1}`),
      "ActEventsRuleSchedule1",
    ]),
    ...ofType("AWS::Lambda::EventSourceMapping", ["AuditEventSourceMappingSQSQueue"]),
    ...ofType("AWS::S3::Bucket", ["ServerlessDeploymentBucket"]),
    ...ofType("AWS::ApiGatewayV2::Api", ["HttpApi"]),
    ...ofType("AWS::ApiGatewayV2::Stage", ["HttpApiStage"], stageSettings(config)),
  };
}

/**
 * Returns the configured tags in the format that a CloudFormation resource type accepts, or undefined if the type
 * accepts none. Tags are set on each resource rather than on the stack, so that they apply whichever tool deploys the
 * template.
 */
function tagsFor(type: string, tags: Record<string, string>): object | undefined {
  if (Object.keys(tags).length === 0 || /::(Subscription|EventBusPolicy|ApiMapping|RecordSet)$/.test(type))
    return undefined;
  return /::(ApiGatewayV2|SSM)::/.test(type) ? tags : Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
}
