import { randomBytes, randomUUID } from "node:crypto";
import { shortName } from "../../shared/model/names.ts";
import type { GoogleDisk, GoogleSnapshot } from "../../shared/providers/google/resources.ts";
import { Refusal, type RestCall, RestStandIn, refuse, type SceneDisk, TOKEN_PREFIX } from "./rest.ts";
import { json, type Reply, type Request } from "./server.ts";

export const PROJECT = "shop-prod";
export const IDENTITY_PROVIDER = "projects/421337/locations/global/workloadIdentityPools/pv-auditor/providers/aws";

type Resource = GoogleDisk & GoogleSnapshot & { kind?: string };
type Operation = { selfLink: string; status: string; httpErrorStatusCode?: number; error?: object };

const LINK = "https://www.googleapis.com/compute/v1/";
const RESOURCE = /^(projects\/[^/]+\/(?:global|\w+\/[^/]+))\/(disks|snapshots|operations)(?:\/([^/]+))?(?:\/(\w+))?$/;

const fresh = (id: string): Resource => ({
  kind: id.includes("/disks/") ? "compute#disk" : "compute#snapshot",
  id: randomBytes(8).readBigUInt64BE().toString(),
  name: shortName(id),
  selfLink: LINK + id,
  creationTimestamp: new Date(Date.now()).toISOString(),
  labelFingerprint: randomUUID(),
});

function checkLabels(labels: object = {}): void {
  const entries = Object.entries(labels);
  if (entries.length > 64 || entries.some((entry) => !/^[a-z][a-z0-9_-]{0,62}=[a-z0-9_-]{0,63}$/.test(entry.join("="))))
    refuse(400, "invalid", "Invalid value for field 'labels'");
}

/**
 * Tests a disk or snapshot against a Compute Engine list filter. Only the three forms that pv-auditor sends are
 * supported: `name eq PATTERN`, `labels.KEY:*` and `labels.KEY=VALUE`.
 */
function matches({ name = "", labels = {} }: Resource, filter: string | null): boolean {
  if (!filter) return true;
  const [, pattern, key = "", value] =
    filter.match(/^name eq (.+)|^labels\.([\w-]+)(?::\*|=(.+))$/) ?? refuse(400, "invalid");
  return pattern ? new RegExp(`^${pattern}$`).test(name) : key in labels && (value ?? labels[key]) === labels[key];
}

/**
 * A fake Google Cloud server. It serves Compute Engine, GKE's cluster list, the price catalogue and the token exchange,
 * each under its own URL path prefix.
 */
export class GoogleStandIn extends RestStandIn<Resource, object> {
  /** The zones that Compute Engine's disk list reports as unreachable, in the form `zones/us-central1-a`. */
  unreachable: string[] = [];
  /** The zones that GKE's cluster list reports as missing from its results. */
  missingZones: string[] = [];
  skus: object[] = [];
  readonly #operations = new Map<string, Operation>();

  failure({ status, code, message }: Refusal): Reply {
    return json(status, { error: { code: status, message, errors: [{ reason: code, message }] } });
  }

  addCluster(name: string, endpoint: string, clusterCaCertificate: string): void {
    this.clusters.push({
      name,
      location: "us-central1",
      status: "RUNNING",
      endpoint,
      masterAuth: { clusterCaCertificate },
    });
  }

  hasCompleteSnapshot(diskId: string): boolean {
    const { id } = this.disks.get(diskId) ?? {};
    return [...this.snapshots.values()].some(({ sourceDiskId, status }) => sourceDiskId === id && status === "READY");
  }

  protected fromScene({ VolumeId: id = "", names, labels, ...disk }: SceneDisk): Resource {
    const facts = names && {
      "kubernetes.io/created-for/pv/name": names.volume,
      "kubernetes.io/created-for/pvc/name": names.claim,
      "kubernetes.io/created-for/pvc/namespace": names.namespace,
      "storage.gke.io/created-by": "pd.csi.storage.gke.io",
    };
    return {
      ...fresh(id),
      creationTimestamp: disk.CreateTime?.toISOString(),
      status: "READY",
      sizeGb: String(disk.Size),
      type: LINK + id.replace(/disks\/.*/, `diskTypes/${disk.VolumeType}`),
      provisionedIops: disk.Iops?.toString(),
      provisionedThroughput: disk.Throughput?.toString(),
      description: JSON.stringify(facts),
      labels: Object.keys(labels).length > 0 ? labels : undefined,
      lastAttachTimestamp: disk.CreateTime?.toISOString(),
      users: disk.Attachments?.length ? disk.Attachments.map(({ InstanceId }) => LINK + InstanceId) : undefined,
      diskEncryptionKey: disk.KmsKeyId ? { kmsKeyName: `${disk.KmsKeyId}/cryptoKeyVersions/1` } : undefined,
    };
  }

  protected parse(request: Request): RestCall {
    const { method, url } = request;
    const changes = method !== "GET" && /^\/compute\/(?!.*testIamPermissions$)/.test(url.pathname);
    return { ...request, changes, path: decodeURIComponent(url.pathname).replace(/^\/\w+\/v1\//, "") };
  }

  protected route(call: RestCall): Reply {
    const { path, body, url } = call;
    if (path === "token") return this.#exchange(new URLSearchParams(body));
    if (!this.isSignedIn(call)) refuse(401, "authError", "Request had invalid authentication credentials.");
    if (path.endsWith("testIamPermissions"))
      return json(200, { permissions: JSON.parse(body).permissions.filter((it: string) => !this.denied.includes(it)) });
    if (path.endsWith("/skus")) {
      const { page, next = "" } = this.pageOf(this.skus, url.searchParams.get("pageToken"));
      return json(200, { skus: page, nextPageToken: next });
    }
    if (path.endsWith("/locations/-/clusters")) {
      this.#require("container.clusters.list");
      return json(200, { clusters: this.clusters, missingZones: this.missingZones });
    }
    return json(200, path.endsWith("/aggregated/disks") ? this.#listDisks(call) : this.#compute(call));
  }

  /**
   * Exchanges an AWS identity for a Google access token. The caller proves its identity with a signed AWS
   * GetCallerIdentity request, and must name the workload identity provider as the audience.
   */
  #exchange(form: URLSearchParams): Reply {
    const proof = decodeURIComponent(form.get("subject_token") ?? "");
    const isTrusted =
      proof.includes("AWS4-HMAC-SHA256") && form.get("audience") === `//iam.googleapis.com/${IDENTITY_PROVIDER}`;
    return isTrusted
      ? json(200, { access_token: `${TOKEN_PREFIX}-federated`, token_type: "Bearer", expires_in: 3600 })
      : json(400, {
          error: "invalid_target",
          error_description: "The target service indicated by the audience is invalid.",
        });
  }

  #require(permission: string): void {
    if (this.isDenied(permission)) refuse(403, "forbidden", `Required '${permission}' permission`);
  }

  #page(
    resources: Map<string, Resource>,
    { path, url: { searchParams } }: RestCall,
  ): { page: Resource[]; next?: string } {
    const project = `${path.split("/", 2).join("/")}/`;
    const found = [...resources].filter(
      ([id, it]) => id.startsWith(project) && matches(it, searchParams.get("filter")),
    );
    return this.pageOf(
      found.map(([, it]) => it),
      searchParams.get("pageToken"),
    );
  }

  #listDisks(call: RestCall): object {
    this.#require("compute.disks.list");
    const { page, next } = this.#page(this.disks, call);
    const byPlace = new Map<string, Resource[]>();
    for (const disk of page) {
      const place = disk.selfLink?.split("/").slice(-4, -2).join("/") ?? "";
      byPlace.set(place, [...(byPlace.get(place) ?? []), disk]);
    }
    const items = {
      "zones/asia-east1-a": { warning: { code: "NO_RESULTS_ON_PAGE" } },
      ...Object.fromEntries([...byPlace].map(([place, disks]) => [place, { disks }])),
      ...Object.fromEntries(this.unreachable.map((place) => [place, { warning: { code: "UNREACHABLE" } }])),
    };
    return { kind: "compute#diskAggregatedList", items, nextPageToken: next };
  }

  #compute(call: RestCall): object {
    const [, place = "", noun = "", name, verb] = call.path.match(RESOURCE) ?? refuse(404, "notFound");
    const id = `${place}/${noun}/${name}`;
    if (noun === "operations") return this.#operations.get(id) ?? refuse(404, "notFound");
    const resources = noun === "disks" ? this.disks : this.snapshots;
    const verbs: Record<string, string> = { GET: name ? "get" : "list", POST: "create", DELETE: "delete" };
    this.#require(`compute.${noun}.${verb ?? verbs[call.method]}`);
    const body = JSON.parse(call.body || "{}");
    checkLabels(body.labels);
    if (!name && call.method === "POST") return this.#insert(resources, `${place}/${noun}/${body.name}`, body);
    if (!name) {
      const { page, next } = this.#page(resources, call);
      return { kind: "compute#snapshotList", items: page.length > 0 ? page : undefined, nextPageToken: next };
    }
    const resource = resources.get(id) ?? refuse(404, "notFound", `The resource '${id}' was not found`);
    if (call.method === "GET") return resource;
    if (verb === "setLabels") {
      if (body.labelFingerprint !== resource.labelFingerprint) refuse(412, "conditionNotMet");
      return this.#operation(id, () =>
        Object.assign(resource, { labels: body.labels, labelFingerprint: randomUUID() }),
      );
    }
    if (resource.users) refuse(400, "resourceInUseByAnotherResource", `'${id}' is already being used`);
    if (resource.status === "DELETING") refuse(400, "resourceNotReady");
    resource.status = "DELETING";
    this.onChange?.(`${noun.slice(0, -1)} ${name} deleted`);
    return this.#operation(id, () => resources.delete(id));
  }

  #insert(resources: Map<string, Resource>, id: string, body: Resource): Operation {
    if (!/^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/.test(body.name ?? ""))
      refuse(400, "invalid", "Invalid value for field 'name'");
    if (resources.has(id)) refuse(409, "alreadyExists");
    const made: Resource = { ...body, ...fresh(id), status: "CREATING" };
    const finish = resources === this.disks ? this.#beginDisk(id, made) : this.#beginSnapshot(made);
    resources.set(id, made);
    const source = body.sourceDisk ?? body.sourceSnapshot;
    if (source) this.contents.copy(source, id);
    return this.#operation(id, finish);
  }

  #beginSnapshot(made: Resource): () => void {
    this.#require("compute.disks.createSnapshot");
    const disk = this.disks.get(made.sourceDisk ?? "") ?? refuse(404, "notFound");
    Object.assign(made, { sourceDisk: disk.selfLink, sourceDiskId: disk.id });
    this.onChange?.(`snapshot ${made.name} of disk ${disk.name} started`);
    this.later(() => Object.assign(made, { status: "READY", diskSizeGb: disk.sizeGb }), this.snapshotMs);
    return () => undefined;
  }

  #beginDisk(id: string, made: Resource): () => void {
    const { sourceSnapshot, type = "", provisionedIops, diskEncryptionKey: { kmsKeyName = "" } = {} } = made;
    if (provisionedIops && /\/pd-(?!extreme)/.test(type))
      refuse(400, "invalid", "Provisioned IOPS cannot be specified");
    if (kmsKeyName.includes("cryptoKeyVersions")) refuse(400, "invalid", "Invalid value for field 'kmsKeyName'");
    if (sourceSnapshot) {
      const snapshot = this.snapshots.get(sourceSnapshot) ?? refuse(404, "notFound");
      if (snapshot.status !== "READY") refuse(400, "resourceNotReady");
      made.sourceSnapshot = snapshot.selfLink;
    }
    if (kmsKeyName) made.diskEncryptionKey = { kmsKeyName: `${kmsKeyName}/cryptoKeyVersions/1` };
    this.onChange?.(`disk ${made.name} made${sourceSnapshot ? ` from snapshot ${shortName(sourceSnapshot)}` : ""}`);
    return () => {
      made.status = "READY";
      if (!this.refusingKeys.has(kmsKeyName)) return;
      this.disks.delete(id);
      refuse(400, "KMS_PERMISSION_DENIED", "Cloud KMS error when using key");
    };
  }

  /**
   * Starts a Compute Engine operation. As in Google Cloud, the operation is first reported as RUNNING, and may end as
   * DONE with an error.
   */
  #operation(target: string, finish: () => unknown): Operation {
    const id = target.replace(/\/(disks|snapshots)\/.*/, `/operations/operation-${randomUUID()}`);
    const operation: Operation = { selfLink: LINK + id, status: "RUNNING" };
    this.#operations.set(id, operation);
    this.later(() => {
      operation.status = "DONE";
      try {
        finish();
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        const { status, code, message } = error;
        Object.assign(operation, { httpErrorStatusCode: status, error: { errors: [{ code, message }] } });
      }
    });
    return operation;
  }
}
