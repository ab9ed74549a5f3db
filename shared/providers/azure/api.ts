import { RefusedError } from "../../util/errors.ts";
import type { Method } from "../../util/http.ts";
import { formatList } from "../../util/lists.ts";
import { explainForStep, type Reply, RestError, type RestSession, request, watchOperation } from "../rest.ts";
import type { Lock } from "./resources.ts";

/** The URL of Azure Resource Manager. It can be overridden, because Azure's sovereign clouds use different URLs. */
export const managerUrl = (): string =>
  (process.env.AZURE_RESOURCE_MANAGER_URL ?? "https://management.azure.com").replace(/\/$/, "");

const VERSIONS: [RegExp, string][] = [
  [/authorization\/locks$/i, "2016-09-01"],
  [/authorization\/permissions$/i, "2022-04-01"],
  [/microsoft\.resources\/tags/i, "2021-04-01"],
  [/microsoft\.compute/i, "2025-01-02"],
  [/microsoft\.containerservice/i, "2025-01-01"],
  [/./, "2021-04-01"],
];

interface Operation {
  status?: string;
  error?: { code?: string; message?: string };
}

/** A client for Azure Resource Manager. A resource's id is also its path in the API. */
export class Manager {
  readonly #session: RestSession;

  constructor(session: RestSession) {
    this.#session = session;
  }

  #send<Body>(method: Method, path: string, json?: object): Promise<Reply<Body>> {
    const [, version] = VERSIONS.find(([pattern]) => pattern.test(path)) ?? [];
    const url = `${managerUrl()}${path.split("/").map(encodeURIComponent).join("/")}?api-version=${version}`;
    return request<Body>(this.#session, method, url, { json });
  }

  /**
   * Fetches a URL that a response gave, such as a next page. The request carries the access token, so any host but
   * Resource Manager is refused.
   */
  #follow<Body>(url: string): Promise<Reply<Body>> {
    if (!URL.canParse(url) || new URL(url).origin !== new URL(managerUrl()).origin)
      throw new Error("Azure's answer points to another host, which pv-auditor will not send its token to");
    return request<Body>(this.#session, "GET", url);
  }

  async call<Body>(method: Method, path: string, json?: object): Promise<Body> {
    return (await this.#send<Body>(method, path, json)).body;
  }

  async list<Raw>(path: string, onObject?: () => void): Promise<Raw[]> {
    type Page = { value?: Raw[]; nextLink?: string };
    const items: Raw[] = [];
    const followed = new Set<string>();
    for (let page = await this.call<Page>("GET", path); ; page = (await this.#follow<Page>(page.nextLink)).body) {
      if (!Array.isArray(page.value)) throw new Error("the answer is not a list");
      for (const item of page.value) {
        items.push(item);
        onObject?.();
      }
      if (!page.nextLink) return items;
      if (followed.has(page.nextLink))
        throw new Error("the list's pages do not advance: Azure keeps returning the same page");
      followed.add(page.nextLink);
    }
  }

  /** Lists every management lock in the subscription, including those on its resource groups and resources. */
  locks(subscription: string): Promise<Lock[]> {
    return this.list<Lock>(`${subscription}/providers/Microsoft.Authorization/locks`);
  }

  /** Starts a write, and returns whether Azure finished it within `forMs`. */
  async write(method: Method, path: string, json: object | undefined, forMs: number): Promise<boolean> {
    const operation = (await this.#send(method, path, json)).headers["azure-asyncoperation"];
    if (!operation) return true;
    return watchOperation(async () => {
      const { status, error } = (await this.#follow<Operation>(String(operation))).body;
      if (status !== "Failed" && status !== "Canceled") return status === "Succeeded";
      // Give an internal Azure error the status 500, because part of the write may have taken effect. Status 400 would
      // tell the caller that Azure refused the write and changed nothing.
      return new RestError(
        error?.message ?? `the operation ended as ${status}`,
        /internal/i.test(error?.code ?? "") ? 500 : 400,
        error?.code,
      );
    }, forMs);
  }

  /**
   * Throws unless the caller has the given Azure permissions. This check replaces a dry run, which Azure's API does not
   * offer. It covers role assignments, but not deny assignments or Azure Policy.
   */
  async requirePermissions(scope: string, actions: readonly string[]): Promise<void> {
    type Grant = { actions?: string[]; notActions?: string[] };
    const grants = await this.list<Grant>(`${scope}/providers/Microsoft.Authorization/permissions`).catch(
      explainForStep(formatList(actions)),
    );
    const covers = (patterns: string[] = [], action: string): boolean =>
      patterns.some((pattern) =>
        new RegExp(`^${pattern.replace(/[^\w*/]/g, "\\$&").replaceAll("*", ".*")}$`, "i").test(action),
      );
    const lacking = actions.filter(
      (action) => !grants.some((it) => covers(it.actions, action) && !covers(it.notActions, action)),
    );
    if (lacking.length > 0) throw new RefusedError(`access to ${scope} was denied; allow ${formatList(lacking)}`);
  }
}
