import { digestOf } from "../shared/actions/plan.ts";
import type { Config } from "../shared/config/schema.ts";
import { alarmTopicName, alertTopicName, signingKeyName } from "../shared/config/stack.ts";
import { LAYOUT } from "../shared/hosts/lambda/layout.ts";
import { arn, attribute, type Resources } from "./cloudformation.ts";

// This file defines the DynamoDB table, queues, topics and secret that the Lambda functions use. Changing a resource's
// logical id or name makes CloudFormation replace the resource, which loses its data.

export const resourcesOf = (config: Config): Resources => ({
  ...queues(config),
  ...topics(config),
  ...subscriptions(config),
  ...table(config),
  ...signingKey(config),
  ...forwardedEvents(config),
});

function queues({ stack: { name, kmsKey } }: Config): Resources {
  const encryption = kmsKey ? { KmsMasterKeyId: kmsKey } : { SqsManagedSseEnabled: true };
  return {
    Queue: {
      Type: "AWS::SQS::Queue",
      Properties: {
        QueueName: `${name}-audits`,
        ...encryption,
        // The visibility timeout must exceed the audit function's timeout. The margin is kept small, because a failed
        // audit waits for the whole visibility timeout before it is retried.
        VisibilityTimeout: 960,
        RedrivePolicy: { deadLetterTargetArn: attribute("DeadLetters", "Arn"), maxReceiveCount: 5 },
      },
    },
    DeadLetters: {
      Type: "AWS::SQS::Queue",
      Properties: { QueueName: `${name}-dead-letters`, ...encryption, MessageRetentionPeriod: 14 * 86_400 },
    },
  };
}

const topics = (config: Config): Resources => ({
  AlertTopic: {
    Type: "AWS::SNS::Topic",
    Properties: { TopicName: alertTopicName(config), KmsMasterKeyId: config.stack.kmsKey ?? "alias/aws/sns" },
  },
  // CloudWatch cannot publish to an SNS topic that is encrypted with the AWS-managed key. So the alarm topic is left
  // unencrypted unless the config names a KMS key. This is safe, because alarms contain no signed links.
  AlarmTopic: {
    Type: "AWS::SNS::Topic",
    Properties: { TopicName: alarmTopicName(config), KmsMasterKeyId: config.stack.kmsKey },
  },
});

const signingKey = (config: Config): Resources => ({
  SigningKey: {
    Type: "AWS::SecretsManager::Secret",
    Properties: {
      Name: signingKeyName(config),
      Description: "Signs links, sessions and approvals. To rotate, put a new key and a space before the old one.",
      // Any change to `GenerateSecretString` makes Secrets Manager generate a new signing key.
      GenerateSecretString: { PasswordLength: 64, ExcludePunctuation: true },
      KmsKeyId: config.stack.kmsKey,
    },
  },
});

/**
 * The DynamoDB table is kept when the stack is deleted, because it holds the records needed to restore deleted storage.
 */
function table({ stack }: Config): Resources {
  if (stack.existingTable) return {};
  const Properties = {
    ...LAYOUT,
    TableName: stack.name,
    PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
    SSESpecification: stack.kmsKey && { SSEEnabled: true, SSEType: "KMS", KMSMasterKeyId: stack.kmsKey },
    TimeToLiveSpecification: { AttributeName: "expiresAt", Enabled: true },
  };
  return {
    Table: {
      Type: "AWS::DynamoDB::Table",
      DeletionPolicy: "RetainExceptOnCreate",
      UpdateReplacePolicy: "Retain",
      Properties,
    },
  };
}

function subscriptions({ alerts }: Config): Resources {
  const topics = {
    AlertTopic: alerts.sns
      ? { TopicArn: alerts.sns, Region: alerts.sns.split(":")[3] }
      : { TopicArn: { Ref: "AlertTopic" } },
    AlarmTopic: { TopicArn: { Ref: "AlarmTopic" } },
  };
  const subscription = (
    topic: keyof typeof topics,
    Endpoint: string,
    FilterPolicy?: object,
  ): [string, Resources[string]] => [
    `${topic}To${digestOf(Endpoint).slice(0, 8)}`,
    {
      Type: "AWS::SNS::Subscription",
      Properties: { ...topics[topic], Protocol: "email", Endpoint, FilterPolicy },
    },
  ];
  return Object.fromEntries(
    alerts.emails.flatMap((email) => [
      subscription("AlertTopic", email, { format: ["text"] }),
      subscription("AlarmTopic", email),
    ]),
  );
}

/**
 * Allows the other audited AWS accounts to put EC2 and EKS events on this account's default EventBridge bus. Those
 * accounts send the events by deploying forward-events.yaml.
 */
function forwardedEvents({ accounts, stack }: Config): Resources {
  const members = accounts.filter(({ externalId }) => externalId).map(({ id }) => id);
  if (members.length === 0) return {};
  const Statement = {
    Effect: "Allow",
    Action: "events:PutEvents",
    Principal: { AWS: members.map((id) => ({ "Fn::Sub": `arn:\${AWS::Partition}:iam::${id}:root` })) },
    Resource: arn("events", "event-bus/default"),
    Condition: { "ForAllValues:StringEquals": { "events:source": ["aws.ec2", "aws.eks"] } },
  };
  return {
    ForwardedEvents: { Type: "AWS::Events::EventBusPolicy", Properties: { StatementId: stack.name, Statement } },
  };
}
