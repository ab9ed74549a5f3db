import type { STSClientConfig } from "@aws-sdk/client-sts";
import { messageOf } from "../../util/errors.ts";
import { IDLE_CONNECTION_MS, proxyAgent } from "../../util/proxy.ts";

/** The credentials and timeouts for calls to AWS. */
export interface AwsSession {
  /** The AWS credentials to use. If undefined, the SDK uses the process's default credentials. */
  credentials?: STSClientConfig["credentials"];
  /** A profile of the AWS CLI to use instead of the default one. */
  profile?: string;
  signal?: AbortSignal;
  timeoutMs?: number;
}

type ClientConfig = Pick<STSClientConfig, "credentials" | "profile" | "region" | "maxAttempts" | "requestHandler">;

/** The settings for an SDK client. They include timeouts, because by default the SDK waits for ever. */
export function clientConfig(region: string | undefined, session: AwsSession = {}): ClientConfig {
  const { credentials, profile, timeoutMs = 20_000 } = session;
  const agent = proxyAgent() ?? { timeout: IDLE_CONNECTION_MS };
  return {
    region,
    credentials,
    profile,
    maxAttempts: 5,
    requestHandler: {
      httpAgent: agent,
      httpsAgent: agent,
      connectionTimeout: 5_000,
      requestTimeout: timeoutMs,
      socketTimeout: timeoutMs,
      throwOnRequestTimeout: true,
    },
  };
}

export const isNamed = (error: unknown, ...names: string[]): boolean =>
  error instanceof Error && names.includes(error.name);

export const isDenied = (error: unknown): boolean =>
  isNamed(error, "UnauthorizedOperation", "AccessDenied", "AccessDeniedException", "AuthorizationErrorException");

const REFUSED_CREDENTIALS = [
  "AuthFailure",
  "ExpiredToken",
  "ExpiredTokenException",
  "RequestExpired",
  "InvalidClientTokenId",
  "UnrecognizedClientException",
];

export const lacksCredentials = (error: unknown): boolean =>
  isNamed(error, "CredentialsProviderError", ...REFUSED_CREDENTIALS);

/**
 * Describes an AWS error and how to fix it. Request ids are left out, so that repeats of one failure have the same text
 * and are not reported as new failures.
 */
export function whyAwsFailed(error: unknown, permission: string): string {
  if (isNamed(error, ...REFUSED_CREDENTIALS)) return "AWS refused the credentials; sign in again";
  if (lacksCredentials(error)) return "no AWS credentials were found; set AWS_PROFILE or sign in, or pass --no-cloud";
  if (isNamed(error, "AbortError")) return "time ran out";
  if (isDenied(error))
    return /sts:AssumeRole/.test(messageOf(error))
      ? "the account's role could not be assumed; check its trust policy and external id"
      : `access was denied; allow ${permission}`;
  const { code, $metadata } = error as { code?: string; $metadata?: { httpStatusCode?: number } };
  const isUnanswered = isNamed(error, "TimeoutError") || (code?.startsWith("E") && !$metadata?.httpStatusCode);
  if (isUnanswered)
    return `AWS ${code ? `could not be reached (${code})` : "did not answer in time"}; check the network path, any proxy, and any AWS_ENDPOINT_URL`;
  return messageOf(error).split("\n")[0] || "no answer";
}
