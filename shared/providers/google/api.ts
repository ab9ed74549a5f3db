import { RefusedError } from "../../util/errors.ts";
import type { Method } from "../../util/http.ts";
import { formatList } from "../../util/lists.ts";
import { explainForStep, RestError, type RestSession, request, watchOperation } from "../rest.ts";
import { itemsOfPage, type Page, unreachableIn } from "./resources.ts";

/** The URL of a Google API. gcloud's endpoint override variables are honoured, such as for a private endpoint. */
export const endpointOf = (service: string): string =>
  process.env[`CLOUDSDK_API_ENDPOINT_OVERRIDES_${service.toUpperCase()}`] ??
  `https://${service}.googleapis.com/${service === "compute" ? "compute/v1/" : ""}`;

interface Operation {
  selfLink?: string;
  status?: string;
  httpErrorStatusCode?: number;
  error?: { errors?: { code?: string; message?: string }[] };
}

/** A client for Compute Engine. A resource's id is also its path in the API. */
export class Compute {
  readonly #session: RestSession;

  constructor(session: RestSession) {
    this.#session = session;
  }

  async call<Body>(method: Method, path: string, json?: object): Promise<Body> {
    return (await request<Body>(this.#session, method, endpointOf("compute") + path, { json })).body;
  }

  /**
   * Reads every page of a list. Throws if any zone or region could not be listed, so that a partial list is never
   * returned.
   */
  async list<Raw>(path: string, filter?: string, onObject?: () => void): Promise<Raw[]> {
    const items: Raw[] = [];
    let pageToken = "";
    do {
      const query = new URLSearchParams({
        maxResults: "500",
        ...(filter && { filter }),
        ...(pageToken && { pageToken }),
      });
      if (path.includes("/aggregated/")) query.set("returnPartialSuccess", "true");
      const page = await this.call<Page>("GET", `${path}?${query}`);
      if (!page.kind?.endsWith("List")) throw new Error("the answer is not a list");
      const unreachable = unreachableIn(page);
      if (unreachable.length > 0) throw new Error(`${formatList(unreachable)} could not be reached`);
      if (pageToken && page.nextPageToken === pageToken)
        throw new Error("the list's pages do not advance: Google keeps returning the same page");
      for (const item of itemsOfPage(page)) {
        items.push(item as Raw);
        onObject?.();
      }
      pageToken = page.nextPageToken ?? "";
    } while (pageToken);
    return items;
  }

  /**
   * Starts a write, and returns whether Google finished it within `forMs`. An operation whose status is DONE may still
   * have failed, so its errors are checked too.
   */
  async write(method: Method, path: string, json: object | undefined, forMs: number): Promise<boolean> {
    let operation = await this.call<Operation>(method, path, json);
    return watchOperation(async () => {
      if (operation.status !== "DONE")
        operation = await this.call("GET", operation.selfLink?.replace(/^.*?\/(?=projects\/)/, "") ?? "");
      const [failure] = operation.error?.errors ?? [];
      if (failure)
        return new RestError(failure.message ?? "the operation failed", operation.httpErrorStatusCode, failure.code);
      return operation.status === "DONE";
    }, forMs);
  }

  /**
   * Throws unless the caller has the given IAM permissions on `resource`, which is a Google project or a resource in
   * one. This check replaces a dry run, which Google's API does not offer.
   */
  async requirePermissions(resource: string, permissions: readonly string[]): Promise<void> {
    const url = /^projects\/[^/]+$/.test(resource)
      ? `${endpointOf("cloudresourcemanager")}v1/${resource}:testIamPermissions`
      : `${endpointOf("compute")}${resource}/testIamPermissions`;
    const { body } = await request<{ permissions?: string[] }>(this.#session, "POST", url, {
      json: { permissions },
    }).catch(explainForStep(`a test of ${formatList(permissions)}`));
    const lacking = permissions.filter((permission) => !body.permissions?.includes(permission));
    if (lacking.length > 0) throw new RefusedError(`access to ${resource} was denied; allow ${formatList(lacking)}`);
  }
}
