import { STSClient } from "@aws-sdk/client-sts";
import { AwsClient, GoogleAuth } from "google-auth-library";
import { messageOf } from "../../util/errors.ts";
import { clientConfig } from "../aws/session.ts";
import type { RestSession } from "../rest.ts";
import { endpointOf } from "./api.ts";

const scopes = ["cloud-platform", "userinfo.email"].map((scope) => `https://www.googleapis.com/auth/${scope}`);

/**
 * Rethrows a sign-in error with only its message, because google-auth-library's errors include the request, which may
 * hold credentials.
 */
const failWith =
  (advice: string) =>
  (error: unknown): never => {
    throw new Error(
      `${advice} (${messageOf(error)
        .split("\n")[0]
        ?.replace(/ Browse to .*/, "")})`,
    );
  };

/**
 * Signs in with the token in CLOUDSDK_AUTH_ACCESS_TOKEN if it is set, and otherwise with Application Default
 * Credentials.
 */
export function usualCredentials(project: string): RestSession {
  // The project id is passed because google-auth-library would otherwise run gcloud to find one.
  const auth = new GoogleAuth({ scopes, projectId: project });
  const advice = "no Google credentials work; run gcloud auth application-default login, or pass --no-cloud";
  return {
    name: "the default Google credentials",
    token: async () =>
      process.env.CLOUDSDK_AUTH_ACCESS_TOKEN || ((await auth.getAccessToken().catch(failWith(advice))) ?? ""),
  };
}

/**
 * Signs in to Google by exchanging the process's AWS role credentials for an access token, through workload identity
 * federation. No service account key is stored.
 */
export function federatedCredentials(identityProvider: string, awsRegion: string): RestSession {
  const { credentials } = new STSClient(clientConfig(awsRegion)).config;
  const client = new AwsClient({
    scopes,
    audience: `//iam.googleapis.com/${identityProvider}`,
    subject_token_type: "urn:ietf:params:aws:token-type:aws4_request",
    token_url: `${endpointOf("sts")}v1/token`,
    aws_security_credentials_supplier: {
      getAwsRegion: async () => awsRegion,
      async getAwsSecurityCredentials() {
        const { accessKeyId, secretAccessKey, sessionToken } = await credentials();
        return { accessKeyId, secretAccessKey, token: sessionToken };
      },
    },
  });
  const advice = "Google did not accept this AWS role; check identityProvider, and apply infra/google";
  return {
    name: `this AWS role, through ${identityProvider}`,
    token: async () => (await client.getAccessToken().catch(failWith(advice))).token ?? "",
  };
}
