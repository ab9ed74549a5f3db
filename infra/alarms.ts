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
      "The audit function ran out of time or memory. See its log, and stack.memoryMiB.",
      errorsOf("audit"),
    ),
    DeadLetterAlarm: alarm("An audit failed five times, and was given up. See the audit function's log.", {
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
      "An action stopped, and needs a person. The trail says why, and what was changed.",
      own("StuckActions"),
    ),
    ActCrashAlarm: alarm("The act function keeps failing, so approved actions are not advancing.", errorsOf("act"), {
      EvaluationPeriods: 2,
    }),
    UndeliveredAlarm: alarm(
      "Alerts have waited for 15 minutes. Run pv-auditor doctor --deployed.",
      own("UndeliveredAlerts"),
      {
        EvaluationPeriods: 3,
      },
    ),
  };
}
