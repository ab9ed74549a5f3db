import { ProxyAgent } from "proxy-agent";
import { isInNetworks } from "./network.ts";

const variable = (name: string): string => process.env[name] || process.env[name.toLowerCase()] || "";

const NEVER_PROXIED = ["localhost", "127.0.0.0/8", "::1"];

/**
 * How long an idle HTTP connection stays open. Each audit opens its own connections, which would otherwise pile up in
 * the long-running `serve` process.
 */
export const IDLE_CONNECTION_MS = 15_000;

export const hasProxy = (): boolean => Boolean(variable("HTTPS_PROXY") || variable("HTTP_PROXY"));

/**
 * Chooses the proxy for an address from HTTPS_PROXY, HTTP_PROXY and NO_PROXY, as kubectl does. In a cluster, NO_PROXY
 * usually contains CIDR ranges, and domains that are meant to cover their subdomains. The package `proxy-from-env`
 * supports neither, so it is not used.
 */
export function proxyFor(address: string): string | undefined {
  if (!URL.canParse(address)) return undefined;
  const { protocol, hostname, port } = new URL(address);
  const proxy = variable(protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY");
  const host = hostname.replace(/^\[|\]$/g, "");
  const exemptions = [
    ...NEVER_PROXIED,
    ...variable("NO_PROXY")
      .toLowerCase()
      .split(/[\s,]+/),
  ];
  if (!proxy || exemptions.some((it) => exempts(it, host, port || (protocol === "https:" ? "443" : "80"))))
    return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

function exempts(entry: string, host: string, port: string): boolean {
  if (entry === "*") return true;
  if (entry.includes("/")) return isInNetworks(host, [entry]);
  const [, name = entry, onlyPort = port] = entry.match(/^\[?([^:\]]+|[^\]]+(?=\]))\]?:(\d+)$/) ?? [];
  const domain = name.replace(/^\*?\./, "");
  return domain !== "" && onlyPort === port && (host === name || host.endsWith(`.${domain}`));
}

/** Returns an HTTP agent that follows the proxy environment variables, or undefined if no proxy is set. */
export const proxyAgent = (): ProxyAgent | undefined =>
  hasProxy()
    ? new ProxyAgent({ keepAlive: true, timeout: IDLE_CONNECTION_MS, getProxyForUrl: (url) => proxyFor(url) ?? "" })
    : undefined;
