import type { Config } from "../config/schema.ts";
import type { Approval } from "./action.ts";
import type { Plan } from "./plan.ts";
import { Stop } from "./stops.ts";
import { TokenError, type Tokens } from "./tokens.ts";

/** An action or a batch to be approved, identified by its id and by a hash of its plan or plans. */
export interface Approvable {
  id: string;
  digest: string;
}

/**
 * Builds the record of an approval that is given now. A delete starts only after a delay (`hold`), during which a
 * person can cancel it. Other actions start at once, because they make data safer and may be urgent.
 */
export function approvalNow(kind: Plan["kind"], by: string, { hold }: Config["actions"], now: number): Approval {
  return { by, at: now, startsAt: now + (kind === "delete" ? hold : 0) };
}

export async function signApproval(
  approval: Approval,
  { id, digest }: Approvable,
  tokens: Tokens,
  expiresAt: number,
): Promise<Approval> {
  const { by, startsAt } = approval;
  return { ...approval, token: await tokens.sign("approval", { id, plan: digest, by, startsAt }, expiresAt) };
}

/**
 * Verifies an approval, and returns its expiry time. Throws Stop if the approval has expired, has an invalid signature,
 * or was signed for a different action, plan, approver or start time.
 */
export async function verifyApproval(approval: Approval, { id, digest }: Approvable, tokens: Tokens): Promise<number> {
  const grant = await tokens.verify("approval", approval.token ?? "").catch((error) => {
    if (!(error instanceof TokenError)) throw error;
    throw new Stop({ code: error.expired ? "approval-expired" : "approval-unsigned" });
  });
  if (grant.id !== id || grant.plan !== digest || grant.by !== approval.by || grant.startsAt !== approval.startsAt)
    throw new Stop({ code: "approval-mismatch" });
  return grant.expiresAt;
}
