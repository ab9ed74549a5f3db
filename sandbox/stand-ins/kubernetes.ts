import type { ServerResponse } from "node:http";
import mergePatch from "json-merge-patch";
import type { Manifest } from "../../shared/kubernetes/objects/metadata.ts";
import { type Change, ClusterState } from "./cluster.ts";
import { json, type Reply, type Request, StandIn } from "./server.ts";

export interface KubernetesCall extends Request {
  /**
   * The resource that a Kubernetes request addresses, as `<group>/<plural>`. It is empty for API discovery requests.
   */
  collection: string;
  namespace?: string;
  name?: string;
  /** True if the Kubernetes request is a write and is not a dry run. */
  changes: boolean;
}

const ADDRESS = /^\/(?:api|apis\/([^/]+))\/[^/]+(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/([^/]+))?$/;
const BUILT_IN = ["", "apps", "batch", "autoscaling", "storage.k8s.io"];

export const failure = (code: number, message: string, headers?: Reply["headers"]): Reply =>
  json(code, { kind: "Status", apiVersion: "v1", status: "Failure", code, message }, headers);

/**
 * A fake Kubernetes API server with the features that pv-auditor uses: paged lists, watches, merge patches,
 * preconditions and dry runs. It answers in JSON even when the client prefers protobuf, as a proxy might.
 */
export class KubernetesStandIn extends StandIn<KubernetesCall> {
  state = new ClusterState();
  pageSize = Number.POSITIVE_INFINITY;
  /**
   * The permissions that the fake cluster denies, each as `<verb> <plural>`. They affect access reviews, lists and
   * watches.
   */
  denied: string[] = [];
  /** The open watch streams. A test destroys one to simulate a dropped connection. */
  readonly watches = new Set<ServerResponse>();
  /** The full results of each list that a client is still paging through, so that later pages match the first. */
  readonly #views = new Map<string, Manifest[]>();
  #viewsMade = 0;

  protected parse(request: Request): KubernetesCall {
    const [, group = "", namespace, plural, name] = decodeURIComponent(request.url.pathname).match(ADDRESS) ?? [];
    const isDryRun = request.url.searchParams.has("dryRun");
    const changes = request.method !== "GET" && !isDryRun && !plural?.startsWith("selfsubject");
    return { ...request, collection: plural ? `${group}/${plural}` : "", namespace, name, changes };
  }

  protected answer(call: KubernetesCall): Reply {
    const { collection, method, name, headers } = call;
    if (!headers.authorization) return failure(401, "Unauthorized");
    if (!collection) return this.#discovery(call.url.pathname.split("/")[2]);
    if (collection.endsWith("/selfsubjectreviews"))
      return json(201, { status: { userInfo: { username: "pv-auditor" } } });
    if (collection.endsWith("/selfsubjectaccessreviews")) {
      const { verb, resource } = JSON.parse(call.body).spec.resourceAttributes;
      return json(201, { status: { allowed: !this.denied.includes(`${verb} ${resource}`) } });
    }
    const verb = name || method !== "GET" ? "" : call.url.searchParams.has("watch") ? "watch" : "list";
    if (this.denied.includes(`${verb} ${collection.split("/")[1]}`)) return failure(403, `${collection} is forbidden`);
    if (!BUILT_IN.includes(collection.split("/")[0] ?? "") && !this.state.collections.has(collection))
      return failure(404, "the server could not find the requested resource");
    if (method === "POST") return this.#create(call);
    if (verb === "watch") return this.#watch(call);
    return name ? this.#onObject(call) : this.#list(call);
  }

  #discovery(group?: string): Reply {
    if (group) {
      const resources = [...this.state.kinds]
        .filter(([collection]) => collection.startsWith(`${group}/`))
        .map(([collection, kind]) => ({ name: collection.split("/")[1], kind, verbs: ["get", "list"] }));
      return resources.length > 0 ? json(200, { kind: "APIResourceList", resources }) : failure(404, "not found");
    }
    const groups = new Set([...BUILT_IN, ...[...this.state.collections.keys()].map((key) => key.split("/")[0])]);
    return json(200, {
      kind: "APIGroupList",
      groups: [...groups].filter(Boolean).map((name) => ({ name, versions: [{ version: "v1" }] })),
    });
  }

  #list({ collection, namespace, url }: KubernetesCall): Reply {
    const [view = String(this.#viewsMade++), from = "0"] = url.searchParams.get("continue")?.split(":") ?? [];
    const objects =
      this.#views.get(view) ??
      [...this.state.all(collection).values()].filter(
        ({ metadata }) => !namespace || metadata?.namespace === namespace,
      );
    const to = Number(from) + Math.min(Number(url.searchParams.get("limit") ?? objects.length), this.pageSize);
    if (to < objects.length) this.#views.set(view, objects);
    else this.#views.delete(view);
    // As on a real Kubernetes API server, the items in a list have no `kind` or `apiVersion`.
    const items = objects.slice(Number(from), to).map(({ kind: _kind, apiVersion: _version, ...item }) => item);
    return json(200, {
      kind: "List",
      metadata: {
        resourceVersion: String(this.state.versions.latest),
        continue: to < objects.length ? `${view}:${to}` : undefined,
      },
      items,
    });
  }

  /** Serves a Kubernetes watch. Its events contain only object metadata, which is all that pv-auditor asks for. */
  #watch({ collection, url }: KubernetesCall): Reply {
    const since = Number(url.searchParams.get("resourceVersion"));
    const stream = (outgoing: ServerResponse): void => {
      const { changes, versions, watchers } = this.state;
      const send = (type: string, object: object): unknown => outgoing.write(`${JSON.stringify({ type, object })}\n`);
      // A real server reports an expired watch as an error event, in a response whose status is 200.
      if (since < versions.earliest) {
        send("ERROR", JSON.parse(failure(410, "too old resource version").body));
        return void outgoing.end();
      }
      const watcher = ({ type, metadata, ...change }: Change): void => {
        if (change.collection === collection && Number(metadata.resourceVersion) > since)
          send(type, { kind: "PartialObjectMetadata", apiVersion: "meta.k8s.io/v1", metadata });
      };
      outgoing.flushHeaders();
      changes.forEach(watcher);
      watchers.add(watcher);
      this.watches.add(outgoing);
      const timeout = setTimeout(() => outgoing.end(), 1000 * Number(url.searchParams.get("timeoutSeconds") ?? 1800));
      outgoing.on("close", () => {
        clearTimeout(timeout);
        watchers.delete(watcher);
        this.watches.delete(outgoing);
      });
    };
    return { ...json(200, {}), stream };
  }

  #create({ collection, namespace = "", body, changes }: KubernetesCall): Reply {
    const object: Manifest = JSON.parse(body);
    if (namespace && !this.state.all("/namespaces").has(`/${namespace}`))
      return failure(404, `namespaces "${namespace}" not found`);
    if (this.state.all(collection).has(`${namespace}/${object.metadata?.name}`))
      return failure(409, `"${object.metadata?.name}" already exists`);
    if (changes) this.state.apply(object);
    return json(201, object);
  }

  #onObject({ collection, namespace = "", name, method, body, changes }: KubernetesCall): Reply {
    const object = this.state.all(collection).get(`${namespace}/${name}`);
    if (!object) return failure(404, `"${name}" not found`);
    if (method === "GET") return json(200, object);

    const sent = JSON.parse(body);
    const expected = (method === "DELETE" ? sent.preconditions : sent.metadata) ?? {};
    for (const field of ["uid", "resourceVersion"] as const)
      if (expected[field] && expected[field] !== object.metadata?.[field])
        return failure(409, "the object has been modified");
    // A real Kubernetes API server reads a DELETE's options, such as `dryRun`, only from the request body.
    if (method === "DELETE" && !sent.dryRun) this.state.remove(object);
    if (method === "PATCH" && changes) this.state.apply(mergePatch.apply(structuredClone(object), sent));
    return json(200, object);
  }
}
