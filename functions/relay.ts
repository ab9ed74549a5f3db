import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { request } from "node:https";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import type { RelayAnswer, RelayRequest } from "../shared/kubernetes/client/relay.ts";

// The relay is a Lambda function that runs in a private cluster's VPC and forwards pv-auditor's requests to the
// cluster's API server. `npm run generate` copies its code into infra/relay.yaml, so it may import only Node's own
// modules. It logs nothing and never throws, because every request holds a token.

/** The largest response body that the relay passes on. In base64, it just fits Lambda's 6 MB response limit. */
const MOST_BYTES = 4_400_000;

const originOf = (address: string): string | undefined =>
  URL.canParse(address) && new URL(address).protocol === "https:" ? new URL(address).origin : undefined;

export async function handler(event: RelayRequest): Promise<RelayAnswer> {
  try {
    const origin = originOf(event.url);
    const isOwn = origin !== undefined && (process.env.ENDPOINTS ?? "").split(",").map(originOf).includes(origin);
    return isOwn ? await pass(event) : { failure: "not-its-cluster" };
  } catch (error) {
    // Only the error's code is returned, because its message may quote a request header that holds a token.
    return { failure: "no-answer", code: (error as { code?: string }).code };
  }
}

async function pass({ url, method, headers, body, tls, timeoutMs }: RelayRequest): Promise<RelayAnswer> {
  const sent = request(url, {
    method,
    headers: {
      ...headers,
      host: new URL(url).host,
      "accept-encoding": "gzip",
      "content-length": Buffer.byteLength(body ?? ""),
    },
    // Copy only these four of the caller's TLS options. Spreading the whole object would let a caller change the host
    // or turn off certificate checks.
    ca: tls.ca,
    cert: tls.cert,
    key: tls.key,
    servername: tls.servername,
    rejectUnauthorized: true,
    // Connections are not reused, because one that is kept while the Lambda is frozen would be dead at the next
    // request.
    agent: false,
    signal: AbortSignal.timeout(timeoutMs),
  });
  sent.end(body);
  const [response] = (await once(sent, "response")) as [IncomingMessage];
  // Once the response has begun, a request error is also raised on the response stream, and is handled there.
  sent.on("error", () => {});

  const chunks: Buffer[] = [];
  let size = 0;
  const collect = async (source: AsyncIterable<Buffer>): Promise<void> => {
    for await (const chunk of source) {
      size += chunk.length;
      if (size > MOST_BYTES) throw new Error("too large");
      chunks.push(chunk);
    }
  };
  try {
    if (response.headers["content-encoding"] === "gzip") await pipeline(response, collect);
    else await pipeline(response, createGzip(), collect);
  } catch (error) {
    if (size > MOST_BYTES) return { failure: "too-large" };
    throw error;
  }
  return {
    status: response.statusCode ?? 502,
    statusText: response.statusMessage,
    retryAfter: response.headers["retry-after"],
    gzipped: Buffer.concat(chunks).toString("base64"),
  };
}
