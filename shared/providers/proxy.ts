import { ProxyAgent } from "proxy-agent";
import { hasProxy, IDLE_CONNECTION_MS, proxyFor } from "../network.ts";

/** An agent that follows the environment's proxy settings. Undefined if there are none. */
export const proxyAgent = (): ProxyAgent | undefined =>
  hasProxy()
    ? new ProxyAgent({ keepAlive: true, timeout: IDLE_CONNECTION_MS, getProxyForUrl: (url) => proxyFor(url) ?? "" })
    : undefined;
