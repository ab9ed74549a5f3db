import type { Agent } from "node:https";
import type { HttpRequest, HttpResponse } from "../../util/http.ts";

export interface Credentials {
  agent: Agent;
  headers: Record<string, string>;
  /** The agent's certificates as PEM text, for a transport that makes its connections elsewhere. */
  tls: { ca?: string; cert?: string; key?: string; servername?: string };
}

export type ApiRequest = HttpRequest & Credentials & { timeoutMs: number };

/** Carries one request to an API server, once. It throws only if no response comes. */
export type Transport = (request: ApiRequest) => Promise<HttpResponse>;
