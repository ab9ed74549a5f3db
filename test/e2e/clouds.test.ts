import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Scene } from "../../sandbox/scene.ts";
import { diskOf } from "../../shared/providers/registry.ts";
import { CLOUDS } from "../support/clouds.ts";
import { workspace } from "../support/run.ts";
import { startControlPlane } from "./support/control-plane.ts";

// The command line on a real control plane, as a user who is in no group of pv-auditor's, as on GKE and AKS.

let plane;
beforeAll(async () => {
  plane = await startControlPlane("lab");
  const apiGroup = "rbac.authorization.k8s.io";
  for (const name of ["pv-auditor-reader", "pv-auditor-actor-user"])
    await plane.create({
      apiVersion: `${apiGroup}/v1`,
      kind: "ClusterRoleBinding",
      metadata: { name: `federated-${name}` },
      roleRef: { apiGroup, kind: "ClusterRole", name },
      subjects: [{ apiGroup, kind: "User", name: "federated" }],
    });
});
afterAll(() => plane?.stop());

test.each(["Google", "Azure"])("in %s, a delete and its restore end Bound, and a drill passes", async (name) => {
  const { server, site } = await CLOUDS[name]();
  onTestFinished(() => server.stop());
  const scene = new Scene(site.cloud, undefined, site);
  const [node] = scene.objects.splice(0);
  const { claim, volume, id } = scene.bound(`${site.cloud}/data`);
  server.load(scene);
  await plane.create(node, volume, ...scene.objects.filter((object) => object !== volume));
  await plane.phaseIs(claim, "Bound");
  const { cli } = workspace({ KUBECONFIG: plane.kubeconfig("federated") });

  const deleted = await cli(["fix", `${site.cloud}/data`, "--action", "delete", "--min-age", "0", "--yes"]);
  expect(deleted.status, deleted.stderr).toBe(0);
  expect(await plane.get(claim), deleted.stderr).toBeUndefined();
  expect(server.disks.has(id), deleted.stderr).toBe(false);
  expect(await cli(["restore", `${site.cloud}/data`, "--yes"])).toMatchObject({ status: 0 });
  const { spec, status } = await plane.get(claim);
  const restored = await plane.get({ ...volume, metadata: { name: spec.volumeName } });
  expect(status.phase).toBe("Bound");
  expect([...server.disks.keys()]).toEqual([diskOf(restored.spec).id]);

  const drill = await workspace({ KUBECONFIG: plane.kubeconfig("admin") }).cli(["drill", "--yes"]);
  expect(drill.stdout).toContain("The drill passed");
  expect(server.disks.size).toBe(1);
  expect(server.snapshots.size).toBe(1);
  for (const object of [claim, restored, node]) await plane.remove(object);
  await plane.isGone(restored);
});

test("the admission policy holds that user as it does the actor's group, and does not hold an administrator", async () => {
  const spec = { capacity: { storage: "1Gi" }, accessModes: ["ReadWriteOnce"], hostPath: { path: "/" } };
  const volume = { apiVersion: "v1", kind: "PersistentVolume", metadata: { name: "root" }, spec };
  const createAs = (user) => plane.as(user).call("POST", "/api/v1/persistentvolumes", volume);

  await expect(createAs("federated")).rejects.toThrow("only PVs of cloud disks");
  await expect(createAs("admin")).resolves.toMatchObject({ spec });
});
