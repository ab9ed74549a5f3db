import { BlockList, isIP } from "node:net";

/** Whether two addresses name one server, whatever their case, default port or closing slash. */
export function isSameServer(a = "", b = ""): boolean {
  const plain = (url: string): string => (URL.canParse(url) ? new URL(url).href : url).replace(/\/+$/, "");
  return plain(a) === plain(b);
}

/** Whether a URL is HTTPS or on loopback, so that nothing sent to it crosses a network unencrypted. */
export const isSafeUrl = ({ protocol, hostname }: URL): boolean =>
  protocol === "https:" || (protocol === "http:" && ["127.0.0.1", "localhost", "[::1]"].includes(hostname));

/**
 * Whether pv-auditor can be served at this URL. The URL must have no path, and must use HTTPS or a loopback address.
 * Over plain HTTP, an eavesdropper could steal a link or a cookie and use it to approve actions.
 */
export const isPublicUrl = (text: string): boolean =>
  URL.canParse(text) && isSafeUrl(new URL(text)) && new URL(text).href === `${new URL(text).origin}/`;

export const PUBLIC_URL_HINT = "expected an https:// address with no path, or http:// on 127.0.0.1";

const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 6 ? "ipv6" : "ipv4");

/** Whether an IP address is in any of the networks, each written like `10.0.0.0/8`. Malformed networks are ignored. */
export function isInNetworks(address: string, networks: readonly string[]): boolean {
  const list = new BlockList();
  for (const network of networks) {
    const [base = "", bits = ""] = network.split("/");
    if (isIP(base) && /^\d+$/.test(bits) && Number(bits) <= (isIP(base) === 6 ? 128 : 32))
      list.addSubnet(base, Number(bits), familyOf(base));
  }
  return isIP(address) !== 0 && list.check(address, familyOf(address));
}

export const PROMETHEUS_URL_HINT =
  "expected an address such as http://prometheus:9090, with no password or query; a token goes in audit.prometheus.token";

/**
 * Whether a URL is an acceptable Prometheus address. The address is shown in suggested commands, so it must have no
 * user name, password, query or fragment, any of which could hold a secret.
 */
export function isPrometheusUrl(text: string): boolean {
  const url = URL.parse(text);
  return url !== null && /^https?:$/.test(url.protocol) && !(url.username || url.password || url.search || url.hash);
}

/** Whether a host name or an address, which may be in a URL's square brackets, is this machine's own. */
export const isLoopback = (host: string): boolean =>
  host === "localhost" || isInNetworks(host.replace(/^\[(.*)\]$/, "$1"), ["127.0.0.0/8", "::1/128"]);
