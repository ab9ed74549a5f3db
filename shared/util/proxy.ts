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
 * Chooses the proxy for an address from HTTPS_PROXY, HTTP_PROXY and NO_PROXY, as kubectl does. The package
 * `proxy-from-env` is not used, because it does not support CIDR ranges or let a domain cover its subdomains. A
 * cluster's NO_PROXY usually relies on both.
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

/** An agent that follows the environment's proxy settings. Undefined if there are none. */
export const proxyAgent = (): ProxyAgent | undefined =>
  hasProxy()
    ? new ProxyAgent({ keepAlive: true, timeout: IDLE_CONNECTION_MS, getProxyForUrl: (url) => proxyFor(url) ?? "" })
    : undefined;
