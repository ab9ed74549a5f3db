import type { Agent } from "node:https";
import { gunzipSync } from "node:zlib";
import got, { type Method } from "got";

export interface Credentials {
  agent: Agent;
  headers: Record<string, string>;
  /** The agent's certificates as PEM text, for a transport that makes its connections elsewhere. */
  tls: { ca?: string; cert?: string; key?: string; servername?: string };
}

export interface Timeouts {
  /** Aborts every call, as when a Lambda is nearly out of time. */
  signal?: AbortSignal;
  /** How long one request may go without receiving any data. */
  timeoutMs?: number;
}

export interface ApiRequest extends Credentials, Timeouts {
  method: Method;
  url: string;
  body?: string;
  timeoutMs: number;
}

export interface Answer {
  status: number;
  statusText?: string;
  retryAfter?: string;
  body: Buffer;
}

/** Carries one request to an API server, once. It throws only if there is no answer to give. */
export type Transport = (request: ApiRequest) => Promise<Answer>;

/** The answer was more than the transport can carry. A list may be asked for in smaller pages. */
export class TooLargeError extends Error {
  override name = "TooLargeError";
}

export const direct: Transport = async ({ url, method, headers, body, agent, signal, timeoutMs }) => {
  const response = await got(url, {
    method,
    headers: { ...headers, "accept-encoding": "gzip" },
    body,
    signal,
    agent: { https: agent, http: agent },
    responseType: "buffer",
    // As a stream it is unzipped 16 KiB at a time, which costs more than decoding it does.
    decompress: false,
    followRedirect: false,
    timeout: { connect: Math.min(timeoutMs, 10_000), socket: timeoutMs, request: 6 * timeoutMs },
    retry: { limit: 0 },
    throwHttpErrors: false,
  });
  const { statusCode: status, statusMessage: statusText } = response;
  const { "content-encoding": encoding, "retry-after": retryAfter } = response.headers;
  const unzipped = encoding === "gzip" ? gunzipSync(response.body, { chunkSize: 2 ** 18 }) : response.body;
  return { status, statusText, retryAfter, body: unzipped };
};
