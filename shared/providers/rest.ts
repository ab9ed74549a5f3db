import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Cloud, CloudList } from "../model/inventory.ts";
import { BusyError, messageOf, RefusedError } from "../util/errors.ts";
import {
  HttpError,
  type HttpResponse,
  hasStatus,
  type Method,
  retryAfterMsOf,
  retryIfRead,
  sendRequest,
} from "../util/http.ts";
import { excerpt } from "../util/text.ts";

// HTTP helpers that the clients for Google's and Azure's JSON APIs share.

/** The credentials and timeouts for calls to Google's or Azure's API. */
export interface RestSession {
  /** A description of the signed-in identity, for display to users. */
  name: string;
  /**
   * Returns an access token. If there are no credentials, throws an error that says how to sign in. Azure issues a
   * separate token for each `audience`.
   */
  token(audience?: string): Promise<string>;
  signal?: AbortSignal;
  timeoutMs?: number;
}

/** A failed call to a cloud's JSON API. */
export class RestError extends HttpError {
  override name = "RestError";
  /** The cloud's name for the error, such as `rateLimitExceeded` or `ScopeLocked`. */
  readonly reason: string;

  constructor(message: string, status?: number, reason = "") {
    super(excerpt(message.split("\n")[0] ?? "", 400), status);
    this.reason = reason;
  }

  /**
   * Whether the call was rate-limited. The error's reason is checked too, because Google can throttle with HTTP 403.
   */
  override get isThrottled(): boolean {
    return super.isThrottled || /rate_?limit|RATE_EXCEEDED|TooManyRequests|NotReady|NOT_READY/i.test(this.reason);
  }
}

export interface Reply<Body> {
  body: Body;
  headers: Record<string, string | string[] | undefined>;
}

/** Calls a JSON API. With no `token`, the call is anonymous. */
export function request<Body>(
  { token, signal, timeoutMs }: Partial<RestSession>,
  method: Method,
  url: string,
  { json, form }: { json?: object; form?: Record<string, string> } = {},
): Promise<Reply<Body>> {
  const content = form
    ? { type: "application/x-www-form-urlencoded", text: String(new URLSearchParams(form)) }
    : json && { type: "application/json", text: JSON.stringify(json) };
  return retryIfRead({ method, signal }, async () => {
    const bearer = await token?.().catch((error) => {
      throw new RestError(messageOf(error), 401, "credentials");
    });
    const headers = { authorization: bearer && `Bearer ${bearer}`, "content-type": content?.type };
    const response = await sendRequest({ method, url, headers, body: content?.text, signal, timeoutMs }).catch(
      (error) => {
        throw new RestError(messageOf(error));
      },
    );
    const body = parseJson(response.body.toString());
    if (response.status >= 300) throw toRestError(response, body);
    if (!body) throw new RestError("the answer is not JSON");
    return { body: body as Body, headers: response.headers };
  });
}

function toRestError(response: HttpResponse, { error = {}, error_description }: ErrorBody = {}): RestError {
  const message = error.message ?? error_description ?? `the API returned HTTP ${response.status}`;
  const reason = String(error.errors?.[0]?.reason ?? error.status ?? error.code ?? "");
  return Object.assign(new RestError(message, response.status, reason), { retryAfterMs: retryAfterMsOf(response) });
}

interface ErrorBody {
  error?: { message?: string; code?: string; status?: string; errors?: { reason?: string }[] };
  error_description?: string;
}

function parseJson(text: string): ErrorBody | undefined {
  try {
    return JSON.parse(text || "{}") ?? undefined;
  } catch {
    return undefined;
  }
}

/** Describes a failed call, and how to fix it. */
export function whyFailed(error: unknown, permission: string): string {
  if (!(error instanceof RestError) || error.reason === "credentials") return messageOf(error);
  if (error.isThrottled) return "the cloud's API is throttling requests";
  if (error.status === 401) return `the credentials were refused (${error.message}); sign in again`;
  // An HTTP 403 can also mean that an API is disabled or that a policy blocked the call. In those cases the cloud's own
  // error message is more useful than advice to grant a permission.
  const isDenied = error.status === 403 && /^(forbidden|PERMISSION_DENIED|AuthorizationFailed|)$/.test(error.reason);
  return isDenied && !/disabled|not been used/.test(error.message)
    ? `access was denied; allow ${permission}`
    : error.message;
}

/**
 * Returns an error handler for a cloud API call that is made during a delete or restore. The handler throws BusyError
 * if the call was throttled or conflicted with another write, and RefusedError if the call was rejected. Both mean that
 * the call had no effect. Any other failure is thrown as a plain Error, because the call may have taken effect.
 */
export const explainForStep =
  (permission: string) =>
  (cause: unknown): never => {
    if (!(cause instanceof RestError)) throw cause;
    const message = `${permission}: ${whyFailed(cause, permission)}`;
    // A 4xx error is normally permanent. Three kinds are worth retrying: throttling, HTTP 412 (another writer changed
    // the resource first), and a failure to fetch the credentials.
    if (cause.isThrottled || cause.status === 412) throw new BusyError(message, { cause });
    const isRefused = (cause.status ?? 500) < 500 && cause.reason !== "credentials";
    throw new (isRefused ? RefusedError : Error)(message, { cause });
  };

export const ignoreIfGone = (error: unknown): undefined => {
  if (!hasStatus(error, 404)) throw error;
};

export function failedRead(
  list: CloudList,
  location: string,
  error: unknown,
  permission: string,
): Cloud["unread"][number] {
  // Without valid credentials, listing disks and listing snapshots both fail for the same reason. Both failures get the
  // same message, so that the user sees it only once.
  const what = hasStatus(error, 401) ? "the cloud could not be read" : `listing ${list} failed`;
  return { list, location, why: "failed", reason: `${location}: ${what} (${whyFailed(error, permission)})` };
}

/**
 * Reads the disks and snapshots of a Google project or an Azure subscription. If listing either kind fails part-way,
 * the partial results are discarded and the failure is returned in `unread`.
 */
export async function readLocation(
  location: string,
  lists: { [List in "disks" | "snapshots"]: { permission: string; read(): Promise<Cloud[List]> } },
): Promise<Cloud> {
  const unread: Cloud["unread"] = [];
  const whole = <Item extends { id: string }>(list: "disks" | "snapshots", items: Promise<Item[]>): Promise<Item[]> =>
    items.then(
      // A list can change between pages, so one item may come twice.
      (found) => [...new Map(found.map((item) => [item.id, item])).values()],
      (error) => {
        unread.push(failedRead(list, location, error, lists[list].permission));
        return [];
      },
    );
  const [disks, snapshots] = await Promise.all([
    whole("disks", lists.disks.read()),
    whole("snapshots", lists.snapshots.read()),
  ]);
  return { locations: [location], disks, snapshots, otherClusters: [], unread };
}

/**
 * How long to poll a cloud operation after starting it. If a later step verifies the result, the operation is polled
 * only briefly, to catch an early failure.
 */
export const WATCH_MS = { briefly: 3000, toItsEnd: 60_000 };

/**
 * Polls a cloud operation for up to `forMs`, and returns whether it finished.
 * - If `poll` returns true, the operation has finished.
 * - If `poll` returns a RestError, the operation has failed, and this function throws that error.
 * - If `poll` throws, only the status check has failed, so polling continues.
 */
export async function watchOperation(poll: () => Promise<boolean | RestError>, forMs: number): Promise<boolean> {
  const until = performance.now() + forMs;
  for (let pause = 20; ; pause = Math.min(2 * pause, 1000)) {
    const state = await poll().catch(() => false);
    if (state instanceof RestError) throw state;
    if (state || performance.now() > until) return state;
    await sleep(pause);
  }
}

/**
 * Returns the name for a restored disk. The name is derived from the idempotency token, so that a retry finds the disk
 * that the first attempt created.
 */
export const nameForCopy = (original: string, token: string): string =>
  `${original.replace(/-r[0-9a-f]{10}$/, "").slice(0, 50)}-r${createHash("sha256").update(token).digest("hex").slice(0, 10)}`;
