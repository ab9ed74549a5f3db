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
        // Normally, quote the first line of the Azure SDK's error. If every way of signing in was unavailable, that
        // line says nothing useful, so tell the user how to see the details instead.
        const why = error.errors ? "AZURE_LOG_LEVEL=info shows what was tried" : messageOf(error).split("\n")[0];
        throw new Error(`no Azure credentials work; run az login, or pass --no-cloud (${why})`);
      });
      return { token, expiresAt: expiresOnTimestamp };
    }),
  };
}
