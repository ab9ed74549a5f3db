import { readFile } from "node:fs/promises";
import type { Agent, RequestOptions } from "node:https";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { messageOf } from "../../util/errors.ts";
import { IDLE_CONNECTION_MS, proxyFor } from "../../util/proxy.ts";
import { type Access, KubernetesError } from "./api.ts";
import { pluginCredential } from "./plugin.ts";
import type { Credentials } from "./transport.ts";

// Turns a kubeconfig's cluster and user entries into the address, TLS settings and credentials for API requests.

type Cluster = KubeConfig["clusters"][number];
export type User = KubeConfig["users"][number] & { tokenFile?: string };

/** How to reach the API server, if not at the address that the cluster advertises. */
export interface ProxySettings {
  endpoint?: string;
  proxy?: string;
}

/** Keeps only an error's first line, because a parser's later lines quote the kubeconfig, which holds secrets. */
export const firstLine = (error: unknown): string => messageOf(error).trim().split("\n")[0] ?? "";

export const tokenAccess = (
  cluster: { server: string; caData?: string },
  settings: ProxySettings,
  token: () => Promise<string>,
): Access =>
  accessTo({ ...cluster, name: "cluster", skipTLSVerify: cluster.server.startsWith("http:") }, settings, async () => ({
    name: "user",
    token: await token(),
  }));

const RENEW_AFTER_MS = 5 * 60_000;

export function accessTo(cluster: Cluster, { endpoint, proxy }: ProxySettings, user: () => Promise<User>): Access {
  const server = endpoint ?? cluster.server;
  const advertised = URL.canParse(cluster.server) ? new URL(cluster.server).hostname : "";
  // When the API server is reached at another endpoint, its certificate still names the host that the cluster
  // advertises, so TLS must expect that name. An advertised IP address is not used as a server name.
  const tlsServerName = cluster.tlsServerName ?? (endpoint && /[a-z]/i.test(advertised) ? advertised : undefined);
  const reached = { ...cluster, server, tlsServerName, proxyUrl: proxy ?? cluster.proxyUrl ?? proxyFor(server) };

  const authenticate = async (wasRefused: boolean): Promise<Credentials> => {
    const config = new KubeConfig();
    const options: RequestOptions = {};
    try {
      config.loadFromClusterAndUser(reached, await withOwnCredentials(await user(), reached, wasRefused));
      await config.applyToHTTPSOptions(options);
    } catch (error) {
      throw new KubernetesError(`getting the cluster's credentials failed: ${firstLine(error)}`, 401);
    }
    const { ca, cert, key, servername, auth, headers } = options;
    const basic = auth && { Authorization: `Basic ${Buffer.from(auth).toString("base64")}` };
    const agent = Object.assign(options.agent as Agent, { keepAlive: true });
    agent.options.timeout = IDLE_CONNECTION_MS;
    return {
      agent,
      headers: { ...(headers as Record<string, string>), ...basic },
      tls: { ca: ca?.toString(), cert: cert?.toString(), key: key?.toString(), servername },
    };
  };

  let current: { since: number; credentials: Promise<Credentials>; issued?: Credentials } | undefined;
  return {
    server,
    credentials(refused) {
      // Several requests may be refused at once, and only the first needs to renew the credentials.
      const wasRefused = refused !== undefined && refused === current?.issued;
      if (!current || wasRefused || Date.now() - current.since > RENEW_AFTER_MS) {
        const renewal: NonNullable<typeof current> = {
          since: Date.now(),
          credentials: authenticate(wasRefused).then((issued) => Object.assign(renewal, { issued }).issued),
        };
        current = renewal;
      }
      return current.credentials;
    },
  };
}

/**
 * Reads the user's token file, or runs their credential plugin. @kubernetes/client-node ignores `tokenFile`, and hides
 * a plugin's prompts.
 */
async function withOwnCredentials(user: User, cluster: Cluster, wasRefused: boolean): Promise<User> {
  if (user.tokenFile) return { ...user, token: (await readFile(user.tokenFile, "utf8")).trim() };
  if (!user.exec || user.token) return { ...user, exec: undefined };
  const { token, clientCertificateData, clientKeyData } = await pluginCredential(user.exec, cluster, wasRefused);
  const encoded = (pem: string | undefined): string | undefined => pem && Buffer.from(pem).toString("base64");
  return {
    ...user,
    exec: undefined,
    token,
    certData: encoded(clientCertificateData) ?? user.certData,
    keyData: encoded(clientKeyData) ?? user.keyData,
  };
}
