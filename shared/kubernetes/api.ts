import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import type { Method } from "got";
import pRetry from "p-retry";
import { messageOf, RefusedError } from "../errors.ts";
import { type Form, messageIn, WHOLE } from "./forms.ts";
import { UndecodableError } from "./protobuf.ts";
import { type Answer, type Credentials, direct, type Timeouts, TooLargeError, type Transport } from "./transport.ts";

/** How to reach one API server. */
export interface Access {
  server: string;
  /** Called before every request, so that tokens are renewed. `refused` are the ones that the server just turned down. */
  credentials(refused?: Credentials): Promise<Credentials>;
}

export class KubernetesError extends Error {
  override name = "KubernetesError";
  /** Absent when the server gave no answer. */
  readonly status?: number;

  constructor(message: string, status?: number) {
    super(message);
    this.status = status;
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): boolean =>
  error instanceof KubernetesError && statuses.includes(error.status ?? 0);

interface Page<Item> {
  items: Iterable<Item> | null;
  metadata?: { continue?: string };
}

interface ListOptions {
  form?: Form;
}

/** Larger pages are hardly faster, and several are in memory at once. */
const PAGE_SIZE = 500;
const RESTARTS_AFTER_EXPIRY = 2;
const WORTH_RETRYING = [408, 429, 500, 502, 503, 504, 521, 522, 524];
const LONGEST_RETRY_AFTER_SECONDS = 60;

/** The Kubernetes REST API. The typed client's list calls would keep every object whole. */
export class KubernetesApi {
  readonly #access: Access;
  readonly #timeouts: Timeouts;
  readonly #transport: Transport;

  constructor(access: Access, timeouts: Timeouts = {}, transport: Transport = direct) {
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

  /** Gets the credentials now, and not at the first call. A failure is left for that call to report. */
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

  /** Returns the whole list or throws, and never returns part of it. Each object is reduced as its page arrives. */
  async list<Raw, Item>(
    path: string,
    reduce: (raw: Raw) => Item | undefined,
    options: ListOptions = {},
  ): Promise<Item[]> {
    for (let restarts = 0; ; restarts++) {
      try {
        return await this.#listOnce(path, reduce, options);
      } catch (error) {
        // After a 410 the list starts again, because the continue token that comes with it gives an inconsistent list.
        if (!hasStatus(error, 410) || restarts === RESTARTS_AFTER_EXPIRY) throw error;
      }
    }
  }

  async #listOnce<Raw, Item>(
    path: string,
    reduce: (raw: Raw) => Item | undefined,
    { form = WHOLE }: ListOptions,
  ): Promise<Item[]> {
    const pages: Item[][] = [];
    let limit = PAGE_SIZE;
    const ask = (token: string): Promise<Page<Raw>> => {
      const query = `limit=${limit}${token && `&continue=${encodeURIComponent(token)}`}`;
      const page = this.call<Page<Raw>>("GET", `${path}?${query}`, undefined, form);
      // It may fail before it is awaited, or after the list has.
      page.catch(() => {});
      return page;
    };
    for (let token = "", coming = ask(token); ; ) {
      try {
        const page = await coming;
        const next = page?.metadata?.continue;
        if (next && next === token) throw new KubernetesError("the list's pages do not advance");
        if (next) {
          // The request gets a turn to go out, so that the server makes the next page while this one is reduced.
          coming = ask(next);
          await setImmediate();
        }
        pages.push(reduced(page, reduce));
        if (!next) return pages.flat() as Item[];
        token = next;
      } catch (error) {
        if (error instanceof TooLargeError && limit > 1) limit = Math.ceil(limit / 4);
        else if (form.fallback && (error instanceof UndecodableError || hasStatus(error, 406))) form = form.fallback;
        else throw error;
        // A continue token is good for any size of page, and in any form.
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
    const { signal, timeoutMs = 20_000 } = this.#timeouts;
    const request = {
      ...{ ...credentials, method, signal, timeoutMs },
      url: this.server.replace(/\/+$/, "") + path,
      body: json && JSON.stringify(json),
      headers: {
        ...credentials.headers,
        accept: form.accept,
        "user-agent": "pv-auditor",
        "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
      },
    };
    let retryAfter = 0;
    const attempt = async (): Promise<Answer> => {
      if (retryAfter > 0) await sleep(retryAfter * 1000, undefined, { signal });
      retryAfter = 0;
      const answer = await this.#transport(request);
      if (answer.status < 300) return answer;
      retryAfter = Number(answer.retryAfter) || 0;
      throw failureIn(answer);
    };
    try {
      const { body } = await pRetry(attempt, {
        // Writes are not retried here, because their step must first check the live state again.
        retries: method === "GET" ? 3 : 0,
        shouldRetry: ({ error }) => mayPass(error) && retryAfter <= LONGEST_RETRY_AFTER_SECONDS,
        ...{ minTimeout: 150, maxTimeout: 400, randomize: true, signal },
      });
      return form.read(body) as Result;
    } catch (error) {
      throw explain(error, signal);
    }
  }
}

function reduced<Raw, Item>(page: Page<Raw> | null, reduce: (raw: Raw) => Item | undefined): Item[] {
  if (page?.items === undefined) throw new KubernetesError("the answer is not a Kubernetes list");
  return Array.from(page.items ?? [], (raw) => reduce(raw)).filter((item) => item !== undefined);
}

function mayPass(error: Error): boolean {
  if (error instanceof KubernetesError) return hasStatus(error, ...WORTH_RETRYING);
  return !(error instanceof TooLargeError || error instanceof RefusedError);
}

export function failureIn({ status, statusText = "", body }: Answer): KubernetesError {
  return new KubernetesError(messageIn(body) ?? `${status} ${statusText}`.trim(), status);
}

/** Makes a new error with no cause, because a transport's own error may carry the request's headers, and so its token. */
export function explain(error: unknown, signal: AbortSignal | undefined): Error {
  if (signal?.aborted) return new KubernetesError("time ran out");
  if (error instanceof KubernetesError || error instanceof TooLargeError || error instanceof UndecodableError)
    return error;
  if (error instanceof SyntaxError) return new KubernetesError("the answer is not JSON");
  return new KubernetesError(messageOf(error) || (error as { code?: string }).code || "no answer");
}
