import type { Agent } from "node:https";
import type { HttpRequest, HttpResponse } from "../../util/http.ts";

export interface Credentials {
  agent: Agent;
  headers: Record<string, string>;
  /** The TLS certificates and key as PEM text, for a transport that cannot use `agent`, such as the Lambda relay. */
  tls: { ca?: string; cert?: string; key?: string; servername?: string };
}

export type ApiRequest = HttpRequest & Credentials & { timeoutMs: number };

/** Sends one request to a Kubernetes API server, without retrying. It throws only if no response comes. */
export type Transport = (request: ApiRequest) => Promise<HttpResponse>;
