import { RefusedError } from "../../util/errors.ts";
import type { Method } from "../../util/http.ts";
import { formatList } from "../../util/lists.ts";
import { explainForStep, type Reply, RestError, type RestSession, request, watchOperation } from "../rest.ts";
import type { Lock } from "./resources.ts";

/** The Resource Manager's address, which is another in Azure's sovereign clouds. */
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

/** The Resource Manager, by resource ids. */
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

  /** Follows an address from an answer. The token goes with it, so it must be the Resource Manager's own. */
  #follow<Body>(url: string): Promise<Reply<Body>> {
    if (!URL.canParse(url) || new URL(url).origin !== new URL(managerUrl()).origin)
      throw new Error("the answer points to another host");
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
      if (followed.has(page.nextLink)) throw new Error("the list's pages do not advance");
      followed.add(page.nextLink);
    }
  }

  /** Every lock in the subscription, on itself, its groups and their resources. */
  locks(subscription: string): Promise<Lock[]> {
    return this.list<Lock>(`${subscription}/providers/Microsoft.Authorization/locks`);
  }

  /** Begins a write, and gives whether its operation ended within `forMs`. */
  async write(method: Method, path: string, json: object | undefined, forMs: number): Promise<boolean> {
    const operation = (await this.#send(method, path, json)).headers["azure-asyncoperation"];
    if (!operation) return true;
    return watchOperation(async () => {
      const { status, error } = (await this.#follow<Operation>(String(operation))).body;
      if (status !== "Failed" && status !== "Canceled") return status === "Succeeded";
      // After a failure of Azure's own, part of the write may have been made.
      return new RestError(
        error?.message ?? `the operation ended as ${status}`,
        /internal/i.test(error?.code ?? "") ? 500 : 400,
        error?.code,
      );
    }, forMs);
  }

  /** Stands in for a dry run, which Azure lacks. It sees roles, but not deny assignments or policies. */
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
