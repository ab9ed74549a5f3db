import { GetWebIdentityTokenCommand, STSClient } from "@aws-sdk/client-sts";
import { messageOf } from "../../util/errors.ts";
import { clientConfig, whyAwsFailed } from "../aws/session.ts";
import { type RestSession, request } from "../rest.ts";
import { cachedTokens } from "./tokens.ts";

export const TOKEN_AUDIENCE = "api://AzureADTokenExchange";

/**
 * Signs in to Azure by getting an identity token for the process's AWS role from AWS STS, and exchanging it for an
 * Entra ID access token. No client secret is stored.
 */
export function federatedCredentials(tenantId: string, clientId: string, awsRegion: string): RestSession {
  const sts = new STSClient(clientConfig(awsRegion));
  const authority = (process.env.AZURE_AUTHORITY_HOST ?? "https://login.microsoftonline.com").replace(/\/$/, "");
  return {
    name: `this AWS role, as client ${clientId}`,
    token: cachedTokens(async (scope) => {
      const command = new GetWebIdentityTokenCommand({
        Audience: [TOKEN_AUDIENCE],
        SigningAlgorithm: "RS256",
        DurationSeconds: 300,
      });
      const { WebIdentityToken = "" } = await sts.send(command).catch((cause) => {
        throw new Error(
          `AWS gave no identity token (${whyAwsFailed(cause, "sts:GetWebIdentityToken")}); check that outbound identity federation is enabled in the AWS account's IAM settings`,
          { cause },
        );
      });
      const form = {
        grant_type: "client_credentials",
        client_id: clientId,
        scope,
        client_assertion: WebIdentityToken,
        client_assertion_type: "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
      };
      const url = `${authority}/${tenantId}/oauth2/v2.0/token`;
      const { body } = await request<{ access_token: string; expires_in: number }>({}, "POST", url, { form }).catch(
        (cause) => {
          // The trace id and timestamp at the end of Entra ID's error are removed, so that repeats of one failure have
          // the same text and are not reported as new failures.
          throw new Error(
            `Entra ID did not accept this AWS role (${messageOf(cause).replace(/\s*Trace ID.*/, "")}); apply infra/azure, which sets up the Azure identities that trust pv-auditor`,
            { cause },
          );
        },
      );
      return { token: body.access_token, expiresAt: Date.now() + 1000 * body.expires_in };
    }),
  };
}
