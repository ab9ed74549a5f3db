import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import type { Invoke } from "../../providers/aws/lambda.ts";
import { RefusedError } from "../../util/errors.ts";
import { TooLargeError } from "../../util/http.ts";
import type { ApiRequest, Transport } from "./transport.ts";

// A relay is a Lambda function that forwards requests to a private API server. Relays are upgraded separately from the
// main stack, so the request and answer types may change only by gaining optional fields.

export type RelayRequest = Pick<ApiRequest, "url" | "method" | "headers" | "body" | "tls" | "timeoutMs">;

export type RelayAnswer =
  | { status: number; statusText?: string; retryAfter?: string; gzipped: string }
  | { failure: "not-its-cluster" | "too-large" | "no-answer"; code?: string };

/** Sends requests to a private API server through the Lambda function that infra/relay.yaml creates in its VPC. */
export const throughRelay =
  (name: string, invoke: Invoke): Transport =>
  async ({ url, method, headers, body, tls, timeoutMs }) => {
    const answer = await invoke<RelayAnswer>(name, { url, method, headers, body, tls, timeoutMs });
    if ("gzipped" in answer) {
      const { status, statusText, retryAfter, gzipped } = answer;
      const unzipped = await promisify(gunzip)(Buffer.from(gzipped, "base64"));
      return { status, statusText, headers: { "retry-after": retryAfter }, body: unzipped };
    }
    if (answer.failure === "too-large")
      throw new TooLargeError(
        `the answer is too large for the relay ${name}, the Lambda function that forwards requests to this private cluster`,
      );
    if (answer.failure === "not-its-cluster")
      throw new RefusedError(
        `the relay ${name} does not serve this cluster; add the cluster's endpoint to the Endpoints parameter of the relay's stack`,
      );
    throw new Error(`the relay ${name} got ${answer.code === "ABORT_ERR" ? "no answer" : (answer.code ?? "an error")}`);
  };
