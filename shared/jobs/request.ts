import * as z from "zod";

/** The body of a message on the queue. */
export const auditRequest = z.object({ scope: z.string(), requestedAt: z.number() });

export type AuditRequest = z.infer<typeof auditRequest>;
