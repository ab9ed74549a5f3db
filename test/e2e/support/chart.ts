import { join } from "node:path";
import { tokenAccess } from "../../../shared/kubernetes/client/access.ts";
import { KubernetesApi } from "../../../shared/kubernetes/client/api.ts";
import { DAY } from "../../../shared/util/time.ts";
import { workspace } from "../../support/run.ts";
import { startServe } from "../../support/serve.ts";

/** The Helm chart, in the namespace `storage` of a real control plane. */
export async function chartOn(plane) {
  const labels = { "pod-security.kubernetes.io/warn": "restricted" };
  await plane.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: "storage", labels } });

  const helm = (command, values) =>
    plane.helm(
      ...[...command, "pv-auditor", "infra/helm/pv-auditor", "--namespace", "storage"],
      ...["--values", workspace().write("values.json", { image: { repository: "pv-auditor" }, ...values })],
    );
  const installed = (apiVersion, kind) =>
    plane.get({ apiVersion, kind, metadata: { namespace: "storage", name: "pv-auditor" } });

  async function serviceAccount() {
    const path = "/api/v1/namespaces/storage/serviceaccounts/pv-auditor/token";
    const { token } = (await plane.as("admin").call("POST", path, { spec: {} })).status;
    const access = tokenAccess({ server: plane.url, caData: plane.ca }, {}, async () => token);
    return { token, api: new KubernetesApi(access) };
  }

  /**
   * There is no kubelet, so a test plays the pod: the chart's arguments and config, and its ServiceAccount's token.
   * Returns a function that starts the pod, with its clock some days ahead if the test asks for that.
   */
  async function preparePod(port, slack) {
    const { folder, write } = workspace();
    write("token", (await serviceAccount()).token);
    write("ca.crt", Buffer.from(plane.ca, "base64"));
    const inThisTest = {
      "/config/pv-auditor.yaml": write("pv-auditor.yaml", (await installed("v1", "ConfigMap")).data["pv-auditor.yaml"]),
      "/data": join(folder, "data"),
      "0.0.0.0": "127.0.0.1",
      8080: port,
    };
    const [, ...args] = (await installed("apps/v1", "Deployment")).spec.template.spec.containers[0].args;
    return ({ daysLater = 0 } = {}) => {
      const clock = write("clock.mjs", `const { now } = Date; Date.now = () => now() + ${daysLater * DAY};`);
      const env = {
        KUBERNETES_SERVICE_HOST: "127.0.0.1",
        KUBERNETES_SERVICE_PORT: new URL(plane.url).port,
        PV_AUDITOR_SERVICE_ACCOUNT: folder,
        SLACK_URL: slack.url,
        NODE_OPTIONS: `--import=${clock}`,
      };
      return startServe(
        args.map((arg) => inThisTest[arg] ?? arg),
        { env },
      );
    };
  }

  return { helm, install: (values) => helm(["upgrade", "--install"], values), installed, serviceAccount, preparePod };
}
