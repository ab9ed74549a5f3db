import type { EventBridgeEvent } from "aws-lambda";

export type CloudEvent = EventBridgeEvent<string, { eventName?: string; errorCode?: string } | undefined>;

const API_CALL = "AWS API Call via CloudTrail";

/**
 * The AWS events after which an EBS disk may be orphaned. The stack's EventBridge rules are also generated from this
 * list.
 */
export const EVENT_PATTERNS = [
  { source: ["aws.ec2"], "detail-type": ["EBS Volume Notification"] },
  { source: ["aws.ec2"], "detail-type": [API_CALL], detail: { eventName: ["DetachVolume"] } },
  { source: ["aws.eks"], "detail-type": [API_CALL], detail: { eventName: ["DeleteCluster"] } },
];

/** Whether an EventBridge event, such as a volume detach or a cluster deletion, may have orphaned an EBS disk. */
export const mayLeaveDisk = (event: CloudEvent): boolean =>
  !event.detail?.errorCode &&
  EVENT_PATTERNS.some(
    (pattern) =>
      pattern.source.includes(event.source) &&
      pattern["detail-type"].includes(event["detail-type"]) &&
      (pattern.detail?.eventName.includes(event.detail?.eventName ?? "") ?? true),
  );
