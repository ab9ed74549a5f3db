import { devNull } from "node:os";
import { TOKEN_PREFIX } from "./stand-ins/rest.ts";

/** Points the AWS SDK at loopback, and keeps it from every real profile and credential. */
export const awsEnvironment = (endpoint: string, accessKey = "sandbox"): Record<string, string> => ({
  AWS_ENDPOINT_URL: endpoint,
  AWS_ACCESS_KEY_ID: accessKey,
  AWS_SECRET_ACCESS_KEY: "sandbox",
  AWS_REGION: "us-east-1",
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_CONFIG_FILE: devNull,
  AWS_SHARED_CREDENTIALS_FILE: devNull,
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
});

/** Gives Google's library a token, and keeps it from the metadata server and from gcloud's files. */
export const googleEnvironment = (endpoint: string): Record<string, string> => ({
  CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE: `${endpoint}/compute/v1/`,
  ...Object.fromEntries(
    ["container", "cloudbilling", "cloudresourcemanager", "sts"].map((service) => [
      `CLOUDSDK_API_ENDPOINT_OVERRIDES_${service.toUpperCase()}`,
      `${endpoint}/${service}/`,
    ]),
  ),
  CLOUDSDK_AUTH_ACCESS_TOKEN: TOKEN_PREFIX,
  GOOGLE_APPLICATION_CREDENTIALS: devNull,
  METADATA_SERVER_DETECTION: "none",
});

/** Gives Azure's library a managed identity on loopback, and keeps it from the metadata server and from `az`. */
export const azureEnvironment = (endpoint: string): Record<string, string> => ({
  AZURE_RESOURCE_MANAGER_URL: endpoint,
  // Azure's library accepts only an https authority. A managed identity never calls it.
  AZURE_AUTHORITY_HOST: "https://127.0.0.1:0",
  AZURE_PRICES_URL: endpoint,
  AZURE_TOKEN_CREDENTIALS: "prod",
  IDENTITY_ENDPOINT: `${endpoint}/identity`,
  IDENTITY_HEADER: "sandbox",
});

const NOWHERE = "http://127.0.0.1:0";

/**
 * Replaces the machine's cloud settings with `variables`. A cloud that they leave out gets an address that cannot be
 * reached.
 */
export function enterEnvironment(variables: Record<string, string> = {}): void {
  for (const name of Object.keys(process.env))
    if (/^(AWS_|KUBE|CLOUDSDK_|GOOGLE_|GCE_|AZURE_|IDENTITY_|MSI_|IMDS_|(https?|no)_proxy$)/i.test(name))
      delete process.env[name];
  Object.assign(
    process.env,
    { KUBECONFIG: devNull },
    // The AWS SDK would take port 0 for port 80.
    awsEnvironment("http://127.0.0.1:65536"),
    googleEnvironment(NOWHERE),
    azureEnvironment(NOWHERE),
    variables,
  );
}

/** A kubeconfig with a context for each server, the first being current. */
export function kubeconfigFor(servers: Record<string, { url: string; ca?: string }>, token = "sandbox-token"): string {
  const entries = Object.entries(servers);
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": entries[0]?.[0],
    clusters: entries.map(([name, { url, ca }]) => ({
      name,
      cluster: { server: url, ...(ca ? { "certificate-authority-data": ca } : { "insecure-skip-tls-verify": true }) },
    })),
    users: [{ name: "user", user: { token } }],
    contexts: entries.map(([name]) => ({ name, context: { cluster: name, user: "user" } })),
  });
}
