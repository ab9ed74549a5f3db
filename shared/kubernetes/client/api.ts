import { setImmediate } from "node:timers/promises";
import { messageOf } from "../../util/errors.ts";
import {
  DEFAULT_TIMEOUT_MS,
  HttpError,
  type HttpResponse,
  hasStatus,
  type Method,
  retryAfterMsOf,
  retryIfRead,
  sendRequest,
  type Timeouts,
  TooLargeError,
} from "../../util/http.ts";
import { type Form, messageIn, WHOLE } from "../decode/encodings.ts";
import { UndecodableError } from "../decode/protobuf.ts";
import type { Credentials, Transport } from "./transport.ts";

/** How to reach one API server. */
export interface Access {
  server: string;
  /**
   * Returns the credentials for the API server. It is called before every request, so that expired tokens are renewed.
   * To force a renewal, pass the credentials that the server has just rejected as `refused`.
   */
  credentials(refused?: Credentials): Promise<Credentials>;
}

export class KubernetesError extends HttpError {
  override name = "KubernetesError";
}

interface Page<Item> {
  items: Iterable<Item> | null;
  metadata?: { continue?: string };
}

interface ListOptions {
  form?: Form;
  fieldSelector?: string;
}

/** Objects are listed this many at a time. Larger pages are hardly faster, and several are in memory at once. */
const PAGE_SIZE = 500;
const RESTARTS_AFTER_EXPIRY = 2;

/**
 * A small client for the Kubernetes REST API. It is used instead of @kubernetes/client-node's typed client, whose lists
 * keep every object whole in memory.
 */
export class KubernetesApi {
  readonly #access: Access;
  readonly #timeouts: Timeouts;
  readonly #transport: Transport;

  constructor(access: Access, timeouts: Timeouts = {}, transport: Transport = sendRequest) {
    this.#access = access;
    this.#timeouts = timeouts;
    this.#transport = transport;
  }

  get server(): string {
    return this.#access.server;
  }

  get access(): Access {
    return this.#access;
  }

  /**
   * Fetches the credentials ahead of the first API call. A failure is ignored here, because that call will report it.
   */
  async signIn(): Promise<void> {
    await this.#access.credentials().catch(() => undefined);
  }

  async call<Result>(method: Method, path: string, body?: object, form: Form = WHOLE): Promise<Result> {
    const credentials = await this.#access.credentials();
    try {
      return await this.#send<Result>(method, path, body, credentials, form);
    } catch (error) {
      if (!hasStatus(error, 401)) throw error;
      return this.#send<Result>(method, path, body, await this.#access.credentials(credentials), form);
    }
  }

  async find<Result>(path: string): Promise<Result | undefined> {
    try {
      return await this.call<Result>("GET", path);
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  /**
   * Lists Kubernetes objects page by page. It returns the whole list or throws, and never returns part of the list.
   * `reduce` is applied to each object as its page arrives, so that whole objects do not pile up in memory.
   */
  async list<Raw, Item>(
    path: string,
    reduce: (raw: Raw) => Item | undefined,
    options: ListOptions = {},
  ): Promise<Item[]> {
    for (let restarts = 0; ; restarts++) {
      try {
        return await this.#listOnce(path, reduce, options);
      } catch (error) {
        // Status 410 means that the continue token expired. The list restarts from the beginning, because the
        // replacement token that the server offers would give an inconsistent list.
        if (!hasStatus(error, 410) || restarts === RESTARTS_AFTER_EXPIRY) throw error;
      }
    }
  }

  async #listOnce<Raw, Item>(
    path: string,
    reduce: (raw: Raw) => Item | undefined,
    { form = WHOLE, fieldSelector }: ListOptions,
  ): Promise<Item[]> {
    const pages: Item[][] = [];
    let limit = PAGE_SIZE;
    const ask = (token: string): Promise<Page<Raw>> => {
      const selector = fieldSelector ? `&fieldSelector=${encodeURIComponent(fieldSelector)}` : "";
      const query = `limit=${limit}${selector}${token && `&continue=${encodeURIComponent(token)}`}`;
      const page = this.call<Page<Raw>>("GET", `${path}?${query}`, undefined, form);
      // The next page is requested ahead of time, so the request may fail before anything awaits it. This empty handler
      // stops Node from treating that failure as an unhandled rejection.
      page.catch(() => {});
      return page;
    };
    for (let token = "", coming = ask(token); ; ) {
      try {
        const page = await coming;
        const next = page?.metadata?.continue;
        if (next && next === token)
          throw new KubernetesError("the list's pages do not advance: the API server keeps returning the same page");
        if (next) {
          // Request the next page, and yield to the event loop so that the request is sent now. The server then
          // prepares the next page while the current page is processed.
          coming = ask(next);
          await setImmediate();
        }
        pages.push(reducePage(page, reduce));
        if (!next) return pages.flat() as Item[];
        token = next;
      } catch (error) {
        if (error instanceof TooLargeError && limit > 1) limit = Math.ceil(limit / 4);
        else if (form.fallback && (error instanceof UndecodableError || hasStatus(error, 406))) form = form.fallback;
        else throw error;
        // Retry the same page. A continue token stays valid when the page size or the response format changes.
        coming = ask(token);
      }
    }
  }

  async #send<Result>(
    method: Method,
    path: string,
    json: object | undefined,
    credentials: Credentials,
    form: Form,
  ): Promise<Result> {
    const { signal, timeoutMs = DEFAULT_TIMEOUT_MS } = this.#timeouts;
    const request = {
      ...credentials,
      method,
      signal,
      timeoutMs,
      url: this.server.replace(/\/+$/, "") + path,
      body: json && JSON.stringify(json),
      headers: {
        ...credentials.headers,
        accept: form.accept,
        "user-agent": "pv-auditor",
        "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
      },
    };
    try {
      const { body } = await retryIfRead(request, async () => {
        const response = await this.#transport(request);
        if (response.status >= 300) throw failureIn(response);
        return response;
      });
      return form.read(body) as Result;
    } catch (error) {
      throw explain(error, signal);
    }
  }
}

function reducePage<Raw, Item>(page: Page<Raw> | null, reduce: (raw: Raw) => Item | undefined): Item[] {
  if (page?.items === undefined) throw new KubernetesError("the answer is not a Kubernetes list");
  return Array.from(page.items ?? [], (raw) => reduce(raw)).filter((item) => item !== undefined);
}

export function failureIn(response: HttpResponse): KubernetesError {
  const { status, statusText = "", body } = response;
  const error = new KubernetesError(messageIn(body) ?? `${status} ${statusText}`.trim(), status);
  return Object.assign(error, { retryAfterMs: retryAfterMsOf(response) });
}

/**
 * Converts a failed Kubernetes request's error into one that is safe to show. The original is never attached as
 * `cause`, because an HTTP library's error may hold the request's headers, including the bearer token.
 */
export function explain(error: unknown, signal: AbortSignal | undefined): Error {
  if (signal?.aborted) return new KubernetesError("time ran out");
  if (error instanceof KubernetesError || error instanceof TooLargeError || error instanceof UndecodableError)
    return error;
  if (error instanceof SyntaxError) return new KubernetesError("the answer is not JSON");
  return new KubernetesError(messageOf(error) || (error as { code?: string }).code || "no answer");
}
