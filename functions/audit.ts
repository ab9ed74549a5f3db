import type { SQSBatchResponse, SQSEvent } from "aws-lambda";
import { stackAccess } from "../shared/hosts/lambda/credentials.ts";
import { serveAuditRequest } from "../shared/jobs/audit.ts";
import { checkUp, type DoctorEvent } from "../shared/jobs/doctor.ts";
import { type DrillEvent, serveDrill } from "../shared/jobs/drill.ts";
import { messageOf } from "../shared/util/errors.ts";
import { lambda } from "./lambda.ts";

export const handler = lambda(
  "audit",
  async (event: SQSEvent | DoctorEvent | DrillEvent, { deployment: stack, timeLeftMs }) => {
    const deployment = { ...stack, ...stackAccess(stack) };
    if ("doctor" in event) return checkUp(deployment, "reader", event.doctor.send);
    if ("drill" in event) return serveDrill(event, "reader", deployment, timeLeftMs());

    const response: SQSBatchResponse = { batchItemFailures: [] };
    for (const { messageId, body } of event.Records) {
      try {
        const result = await serveAuditRequest(body, deployment, timeLeftMs());
        if (result === "busy") response.batchItemFailures.push({ itemIdentifier: messageId });
        else if (result !== "skipped") deployment.metrics.record({ FailedAudits: Math.sign(result.failedReads) });
      } catch (error) {
        deployment.log.error("audit failed", { messageId, reason: messageOf(error) });
        deployment.metrics.record({ FailedAudits: 1 });
        response.batchItemFailures.push({ itemIdentifier: messageId });
      }
    }
    return response;
  },
);
