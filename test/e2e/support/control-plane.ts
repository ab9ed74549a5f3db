import { generateKeyPairSync, randomUUID } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { loadAll } from "js-yaml";
import { kubeconfigFor } from "../../../sandbox/environment.ts";
import { collectionOf } from "../../../sandbox/stand-ins/cluster.ts";
import { KubernetesApi } from "../../../shared/kubernetes/client/api.ts";
import { openContext, parseKubeconfig } from "../../../shared/kubernetes/client/kubeconfig.ts";
import { run } from "../../support/run.ts";
import { daemon, eventually, freePort, tool } from "./tools.ts";

const CONTROLLERS = "persistentvolume-binder,pv-protection,pvc-protection,statefulset,garbagecollector,namespace";
const GROUPS = {
  admin: "system:masters",
  reader: "pv-auditor-reader",
  actor: "pv-auditor-actor",
  nobody: "nobody",
  federated: "federated",
};
const PLURALS = {
  CustomResourceDefinition: "customresourcedefinitions",
  ValidatingAdmissionPolicy: "validatingadmissionpolicies",
};

function addressOf(object) {
  const { apiVersion, kind, metadata } = object;
  const plural = PLURALS[kind] ?? collectionOf(object).split("/")[1];
  return `${apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`}${metadata.namespace ? `/namespaces/${metadata.namespace}` : ""}/${plural}`;
}

/** A real etcd, API server and controller manager on loopback, with the shipped RBAC and admission policy. */
export async function startControlPlane(
  name,
  { tokenWebhook = "", controllers = true, moreControllers = [], flags = [] } = {},
) {
  const folder = mkdtempSync(join(tmpdir(), "control-plane-"));
  const file = (base, content) => {
    writeFileSync(join(folder, base), content);
    return join(folder, base);
  };
  const tokens = Object.fromEntries(Object.keys(GROUPS).map((user) => [user, randomUUID()]));
  const key = file(
    "sa.key",
    generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ type: "pkcs1", format: "pem" }),
  );
  const etcdPort = await freePort();
  const peerPort = await freePort();
  const port = await freePort();
  const etcd = `http://127.0.0.1:${etcdPort}`;
  const url = `https://127.0.0.1:${port}`;

  const stops = [
    daemon(folder, "etcd", [
      `--data-dir=${folder}/etcd`,
      "--unsafe-no-fsync",
      `--listen-peer-urls=http://127.0.0.1:${peerPort}`,
      `--listen-client-urls=${etcd}`,
      `--advertise-client-urls=${etcd}`,
    ]),
    daemon(folder, "kube-apiserver", [
      `--etcd-servers=${etcd}`,
      `--cert-dir=${folder}`,
      `--secure-port=${port}`,
      "--bind-address=127.0.0.1",
      "--advertise-address=127.0.0.1",
      "--endpoint-reconciler-type=none",
      "--service-cluster-ip-range=10.96.0.0/24",
      "--authorization-mode=RBAC",
      "--disable-admission-plugins=ServiceAccount",
      "--service-account-issuer=test",
      `--service-account-key-file=${key}`,
      `--service-account-signing-key-file=${key}`,
      `--token-auth-file=${file(
        "tokens.csv",
        Object.entries(GROUPS)
          .map(([user, group]) => `${tokens[user]},${user},${user},${group}`)
          .join("\n"),
      )}`,
      ...flags,
      ...(tokenWebhook
        ? [
            `--authentication-token-webhook-config-file=${file("webhook", kubeconfigFor({ webhook: { url: tokenWebhook } }))}`,
            "--authentication-token-webhook-version=v1",
          ]
        : []),
    ]),
  ];
  const ca = await eventually(() => readFileSync(join(folder, "apiserver.crt")).toString("base64"));
  const kubeconfigText = (user) => kubeconfigFor({ [name]: { url, ca } }, tokens[user]);
  const kubeconfigs = Object.fromEntries(
    Object.keys(GROUPS).map((user) => [user, file(`${user}.kubeconfig`, kubeconfigText(user))]),
  );
  const as = (user) => new KubernetesApi(openContext(parseKubeconfig(kubeconfigText(user), user)).access);
  const api = as("admin");
  await eventually(() => api.call("GET", "/readyz", undefined, { accept: "*/*", read: String }), 120);
  await eventually(() => api.call("GET", "/api/v1/namespaces/kube-system"));

  const plane = {
    name,
    folder,
    url,
    ca,
    as,
    kubeconfigText,
    kubeconfig: (user) => kubeconfigs[user],
    helm: (...args) =>
      run(tool("helm"), args, { env: { KUBECONFIG: plane.kubeconfig("admin"), HOME: folder, XDG_CACHE_HOME: folder } }),
    get: (object) => api.find(`${addressOf(object)}/${object.metadata.name}`),
    remove: (object) => api.call("DELETE", `${addressOf(object)}/${object.metadata.name}`, { gracePeriodSeconds: 0 }),
    patch: (object, patch, subresource = "") =>
      api.call("PATCH", `${addressOf(object)}/${object.metadata.name}${subresource}`, patch),
    phaseIs: (object, phase) => eventually(async () => (await plane.get(object))?.status?.phase === phase),
    isGone: (object) => eventually(async () => !(await plane.get(object))),

    /** Takes a Scene's objects too: what the server would set itself is left out. */
    async create(...objects) {
      for (const {
        status: _status,
        metadata: { uid: _uid, creationTimestamp: _time, ...metadata },
        ...object
      } of objects) {
        const spec = object.spec?.claimRef
          ? { ...object.spec, claimRef: { ...object.spec.claimRef, uid: undefined } }
          : object.spec;
        await api.call("POST", addressOf({ ...object, metadata }), { ...object, metadata, spec }).catch((error) => {
          if (object.kind !== "Namespace" || error.status !== 409) throw error;
        });
      }
    },

    stop() {
      for (const stop of stops) stop();
      rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    },
  };

  for (const manifest of ["reader", "actor"])
    await plane.create(...loadAll(readFileSync(`infra/kubernetes/${manifest}.yaml`, "utf8")));
  // The authorizer learns of new roles a moment after they are made.
  for (const user of ["reader", "actor"]) await eventually(() => as(user).call("GET", "/api/v1/persistentvolumes"));
  if (controllers)
    stops.push(
      daemon(folder, "kube-controller-manager", [
        `--kubeconfig=${plane.kubeconfig("admin")}`,
        "--leader-elect=false",
        "--secure-port=0",
        "--pvclaimbinder-sync-period=1s",
        `--controllers=${[CONTROLLERS, ...moreControllers]}`,
        "--kube-api-qps=500",
        "--kube-api-burst=500",
      ]),
    );
  return plane;
}
