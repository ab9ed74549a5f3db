import * as z from "zod";
import type { AuditRequest } from "./deployment.ts";

/** The schema for the body of a message on the audit queue, which requests an audit of one scope. */
export const auditRequest = z.object({ scope: z.string(), requestedAt: z.number() }) satisfies z.ZodType<AuditRequest>;
