import { afterAll, beforeAll, expect, test } from "vitest";
import { KubernetesApi } from "../../shared/kubernetes/client/api.ts";
import { listKind } from "../../shared/kubernetes/client/list.ts";
import { isProtobuf } from "../../shared/kubernetes/decode/protobuf.ts";
import { ITEMS } from "../../shared/kubernetes/decode/protobuf-fields.ts";
import { KINDS, reduce } from "../../shared/kubernetes/objects/kinds.ts";
import { toMember } from "../../shared/kubernetes/objects/members.ts";
import { showsVelero } from "../../shared/kubernetes/objects/workloads.ts";
import { readCluster } from "../../shared/kubernetes/read.ts";
import { sendRequest } from "../../shared/util/http.ts";
import { run } from "../support/run.ts";
import { startControlPlane } from "./support/control-plane.ts";
import { EVERY_FIELD, POD_SOURCES, VOLUME_SOURCES } from "./support/every-field.ts";
import { tool } from "./support/tools.ts";

const AS_PROTOBUF = KINDS.filter(
  ({ group, version, kind }) => [group, version, kind].filter(Boolean).join("/") in ITEMS,
);

let plane;

beforeAll(async () => {
  const flags = ["--feature-gates=ImageVolume=true,CrossNamespaceVolumeDataSource=true"];
  plane = await startControlPlane("lab", { controllers: false, flags });
  for (const object of EVERY_FIELD) {
    await plane.create(object);
    if (object.spec?.claimRef?.uid) await plane.patch(object, { spec: { claimRef: object.spec.claimRef } });
    if (object.status) await plane.patch(object, { status: object.status }, "/status");
    if (object.metadata.finalizers) await plane.remove(object);
  }
  const { status: _, ...applied } = EVERY_FIELD.find(({ metadata }) => metadata.name === "reserved");
  const kubectl = await run(tool("kubectl"), ["apply", "--server-side", "--field-manager=gitops", "-f", "-"], {
    env: { KUBECONFIG: plane.kubeconfig("admin"), KUBECACHEDIR: plane.folder },
    input: JSON.stringify(applied),
  });
  expect(kubectl).toMatchObject({ status: 0 });
});

afterAll(() => plane?.stop());

/** The reader's API, through a proxy that may rewrite what is asked for. It notes the wire format of each list. */
function through(accept = undefined, user = "reader") {
  const formats = {};
  const api = new KubernetesApi(plane.as(user).access, {}, async (request) => {
    const answer = await sendRequest({ ...request, headers: { ...request.headers, ...(accept && { accept }) } });
    formats[new URL(request.url).pathname.split("/").at(-1)] = isProtobuf(answer.body) ? "protobuf" : "JSON";
    return answer;
  });
  return { api, formats };
}

async function inventory(api) {
  const cluster = await readCluster("lab", api, { graph: {} });
  for (const list of [cluster.workloads, cluster.graph.members, cluster.graph.listed])
    list.sort((a, b) => `${a.kind} ${a.group} ${a.name}`.localeCompare(`${b.kind} ${b.group} ${b.name}`));
  return cluster;
}

test("both wire formats give the same inventory", async () => {
  const quick = through();
  const plain = through("application/json");
  const fromProtobuf = await inventory(quick.api);
  const fromJson = await inventory(plain.api);

  expect(AS_PROTOBUF).toHaveLength(Object.keys(ITEMS).length);
  for (const { plural } of AS_PROTOBUF) {
    expect(quick.formats[plural], String(plural)).toBe("protobuf");
    expect(plain.formats[plural], String(plural)).toBe("JSON");
  }
  expect(fromJson).toMatchObject({ unread: [], runsVelero: true, volumes: { length: VOLUME_SOURCES.length + 2 } });
  expect(fromProtobuf).toEqual(fromJson);
});

test("those objects have every volume source that the server knows", async () => {
  const { schemas } = (await plane.as("admin").call("GET", "/openapi/v3/api/v1")).components;
  const known = (type) =>
    Object.entries(schemas[`io.k8s.api.core.v1.${type}`].properties)
      .filter(([, { allOf }]) => allOf?.[0].$ref.endsWith("Source"))
      .map(([name]) => name);
  const used = (sources) => new Set(sources.map((source) => Object.keys(source)[0]));

  expect(used(VOLUME_SOURCES)).toEqual(new Set(known("PersistentVolumeSpec")));
  expect(used(POD_SOURCES)).toEqual(new Set(known("Volume")));
});

/** Reducers are shared between kinds and with dumps, and so look for these. A server's lists have none. */
const NEVER_SENT = [
  "Node.metadata.namespace",
  "PersistentVolume.metadata.namespace",
  // Read only where there is no dataSourceRef, into which the server copies it.
  "PersistentVolumeClaim.spec.dataSource",
  "Pod.apiVersion",
  "Pod.spec.volumes.csi.volumeHandle",
  "Pod.spec.volumes.local",
  "Pod.spec.volumes.mountOptions",
  "VolumeAttachment.metadata.namespace",
  "VolumeAttachment.spec.source.inlineVolumeSpec.awsElasticBlockStore",
];

/** Notes each field that is read, and whether any object had it. It compares each value with `decoded`'s. */
function watched(value, decoded, path, fields) {
  if (typeof value !== "object" || value === null || /\.(labels|annotations|fieldsV1)$/.test(path)) return value;
  return new Proxy(value, {
    get(target, key) {
      const found = target[key];
      if (typeof key === "symbol" || typeof found === "function" || key === "length" || key === "toJSON") return found;
      const place = Array.isArray(target) ? path : `${path}.${key}`;
      const other = decoded?.[key] instanceof Date ? decoded[key].toISOString().replace(".000", "") : decoded?.[key];
      fields.set(place, fields.get(place) || found !== undefined);
      if (typeof found !== "object") expect(other, String(place)).toEqual(found);
      return watched(found, other, place, fields);
    },
  });
}

test("those objects set every field that a reducer reads, and each is decoded", async () => {
  const fields = new Map();
  // A workload's reducer walks whatever it is given. What it finds in a template is compared above.
  for (const kind of AS_PROTOBUF.filter(({ list }) => list !== "workloads")) {
    const list = (accept) => listKind(through(accept).api, kind, [], (object) => object);
    const plain = await list("application/json");
    const decoded = await list();
    for (const [at, raw] of plain.entries()) {
      expect(raw).toMatchObject(JSON.parse(JSON.stringify(decoded[at]).replaceAll(".000Z", "Z")));
      const object = watched(raw, decoded[at], kind.kind, fields);
      reduce(kind, object);
      toMember(object, kind);
      if (kind.list === "pods") showsVelero(object);
    }
  }

  expect(fields.get("PersistentVolume.metadata.managedFields.manager")).toBe(true);
  expect([...fields].flatMap(([place, isSet]) => (isSet ? [] : place)).sort()).toEqual(NEVER_SENT);
});

test("a refusal that comes as protobuf keeps its message", async () => {
  const { api, formats } = through(undefined, "nobody");

  await expect(listKind(api, KINDS[0], [], (pod) => pod)).rejects.toMatchObject({
    status: 403,
    message: expect.stringContaining('User "nobody" cannot list resource "pods"'),
  });
  expect(formats).toEqual({ pods: "protobuf" });
});
