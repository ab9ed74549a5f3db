import { DefaultAzureCredential } from "@azure/identity";
import { messageOf } from "../../util/errors.ts";
import type { RestSession } from "../rest.ts";
import { cachedTokens } from "./tokens.ts";

/** Signs in as Azure's SDKs do by default: with environment variables, a managed identity or `az login`. */
export function usualCredentials(): RestSession {
  const credential = new DefaultAzureCredential();
  return {
    name: "the default Azure credentials",
    token: cachedTokens(async (scope) => {
      const { token, expiresOnTimestamp } = await credential.getToken(scope).catch((error) => {
        // When no credential source is available, the Azure SDK's error has an uninformative first line and then one
        // line for each source. In that case the message tells the user how to see the details.
        const why = error.errors ? "AZURE_LOG_LEVEL=info shows what was tried" : messageOf(error).split("\n")[0];
        throw new Error(`no Azure credentials work; run az login, or pass --no-cloud (${why})`);
      });
      return { token, expiresAt: expiresOnTimestamp };
    }),
  };
}
