import type { Config } from "../shared/config/schema.ts";
import type { Resource, Resources } from "./cloudformation.ts";

const FIVE_MINUTES = 300;

export function alarmsOf({ stack }: Config): Resources {
  const own = (MetricName: string): object => ({
    Namespace: "pv-auditor",
    MetricName,
    Dimensions: [{ Name: "service", Value: stack.name }],
  });
  const errorsOf = (name: string): object => ({
    Namespace: "AWS/Lambda",
    MetricName: "Errors",
    Dimensions: [{ Name: "FunctionName", Value: `${stack.name}-${name}` }],
  });
  const alarm = (AlarmDescription: string, metric: object, settings: object = {}): Resource => ({
    Type: "AWS::CloudWatch::Alarm",
    Properties: {
      AlarmDescription,
      ...metric,
      Statistic: "Maximum",
      Period: FIVE_MINUTES,
      EvaluationPeriods: 1,
      ComparisonOperator: "GreaterThanThreshold",
      Threshold: 0,
      TreatMissingData: "notBreaching",
      AlarmActions: [{ Ref: "AlarmTopic" }],
      ...settings,
    },
  });

  return {
    FailedAuditAlarm: alarm(
      "An audit failed, or could not read everything. Run pv-auditor doctor --deployed.",
      own("FailedAudits"),
    ),
    AuditCrashAlarm: alarm(
      "The audit function ran out of time or memory. Check its log, and raise stack.memoryMiB if needed.",
      errorsOf("audit"),
    ),
    DeadLetterAlarm: alarm("An audit failed five times and will not be retried. See the audit function's log.", {
      Namespace: "AWS/SQS",
      MetricName: "ApproximateNumberOfMessagesVisible",
      Dimensions: [{ Name: "QueueName", Value: { "Fn::GetAtt": ["DeadLetters", "QueueName"] } }],
    }),
    // Missing data raises the "no recent audit" alarm, because a missing metric means that the schedule has stopped.
    NoAuditAlarm: alarm(
      "A scope has not been audited for too long, or the schedule has stopped.",
      own("AuditAgeHours"),
      {
        Period: 3600,
        Threshold: stack.silenceAlarmHours,
        TreatMissingData: "breaching",
      },
    ),
    StuckActionAlarm: alarm(
      "An approved action stopped and needs attention. Its dashboard page says why, and what changed.",
      own("StuckActions"),
    ),
    ActCrashAlarm: alarm("The act function keeps failing, so approved actions are not advancing.", errorsOf("act"), {
      EvaluationPeriods: 2,
    }),
    UndeliveredAlarm: alarm(
      "Alerts have gone undelivered for 15 minutes. Run pv-auditor doctor --deployed.",
      own("UndeliveredAlerts"),
      {
        EvaluationPeriods: 3,
      },
    ),
  };
}
