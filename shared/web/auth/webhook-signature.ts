import { createHmac, timingSafeEqual } from "node:crypto";
import { MINUTE } from "../../util/time.ts";

export const SIGNATURE_HEADER = "x-pv-auditor-signature";
export const SIGNATURE_GOOD_FOR_MS = 5 * MINUTE;

/**
 * Verifies a webhook's signature header, which must be `t=<epoch seconds>,v1=<hex HMAC-SHA256 of "<t>.<body>">`.
 * Returns the signature if it is correct and recent, and otherwise undefined.
 */
export function verifiedSignature(
  header: string | undefined,
  body: Buffer,
  secret: string,
  now: number,
): string | undefined {
  const [, seconds, signature] = header?.match(/^t=(\d{1,12}),v1=([0-9a-f]{64})$/) ?? [];
  if (!signature || Math.abs(now - Number(seconds) * 1000) > SIGNATURE_GOOD_FOR_MS) return undefined;
  const expected = createHmac("sha256", secret).update(`${seconds}.`).update(body).digest();
  return timingSafeEqual(expected, Buffer.from(signature, "hex")) ? signature : undefined;
}
