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

/**
 * Optional settings for reaching the API server indirectly: at an address other than the one that the cluster
 * advertises, or through a proxy.
 */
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
  // `endpoint` overrides the API server's usual address, but the server's certificate still has the usual host name.
  // So tell TLS to expect that host name. If the usual address is an IP address, there is no host name to give.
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
      // The API server may reject the same credentials on several requests at once. Only the first rejection renews
      // them, and the other requests use the renewed credentials.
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
 * Reads a kubeconfig user's token file, or runs the user's credential plugin. This is not left to
 * @kubernetes/client-node, because that library ignores `tokenFile` and hides a plugin's prompts.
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
