import * as z from "zod";
import type { AuditRequest } from "./deployment.ts";

/** The body of a message on the queue. */
export const auditRequest = z.object({ scope: z.string(), requestedAt: z.number() }) satisfies z.ZodType<AuditRequest>;
