import { SendMessageBatchCommand, SQSClient } from "@aws-sdk/client-sqs";
import type { AuditRequest } from "../../jobs/deployment.ts";
import { clientConfig } from "../../providers/aws/session.ts";

const SQS_BATCH = 10;

export async function sendToSqs(requests: readonly AuditRequest[], QueueUrl: string, region: string): Promise<void> {
  const sqs = new SQSClient(clientConfig(region));
  const failed: string[] = [];
  for (let from = 0; from < requests.length; from += SQS_BATCH) {
    const Entries = requests
      .slice(from, from + SQS_BATCH)
      .map((request, index) => ({ Id: String(from + index), MessageBody: JSON.stringify(request) }));
    const { Failed = [] } = await sqs.send(new SendMessageBatchCommand({ QueueUrl, Entries }));
    failed.push(...Failed.map(({ Id }) => requests[Number(Id)]?.scope ?? ""));
  }
  if (failed.length > 0) throw new Error(`SQS did not accept the requests to audit ${failed.join(", ")}`);
}
