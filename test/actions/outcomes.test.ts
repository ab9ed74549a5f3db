import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { localPath } from "../../sandbox/scene.ts";
import { awsFailure } from "../../sandbox/stand-ins/aws.ts";
import { AwsError } from "../../sandbox/stand-ins/query.ts";
import { isRestorable } from "../../shared/actions/action.ts";
import { stepsOf } from "../../shared/actions/steps/index.ts";
import { startRig } from "../support/rig.ts";

let rig;
beforeAll(async () => {
  rig = await startRig();
});
afterAll(() => rig.stop());

const diskBehind = (path) =>
  rig.ec2.volumes.get(rig.prod.state.volume(rig.prod.state.claim(path).spec.volumeName).spec.csi.volumeHandle);
const deny = (action) => (call, proceed) =>
  call.action === action ? awsFailure("ec2", new AwsError("UnauthorizedOperation", "no", 403)) : proceed();
const dropNamespace = (name) => rig.prod.state.all("/namespaces").delete(`/${name}`);

describe("a delete stops, having changed nothing,", () => {
  test.each(["CreateSnapshot", "DeleteVolume"])("if its dry run of %s is denied", async (action) => {
    rig.reset((s) => s.bound("shop/data"));
    rig.aws.intercept = deny(action);

    expect((await rig.act("delete")).outcome).toContain(`allow ec2:${action}`);
    expect(rig.writes()).toEqual([]);
  });

  test("if the disk's key could not decrypt its snapshot", async () => {
    rig.reset((s) => Object.assign(s.bound("shop/data").disk, { KmsKeyId: "key-1" }));
    rig.aws.keyStates.set("key-1", "PendingDeletion");
    const action = await rig.act("delete");

    expect(action.outcome).toContain("KMS key is PendingDeletion");
    expect(isRestorable(action)).toBe(false);
    expect(rig.writes()).toEqual([]);
  });
});

describe("an encrypted disk", () => {
  const under = (KmsKeyId) => rig.reset((s) => Object.assign(s.bound("shop/data").disk, { Encrypted: true, KmsKeyId }));
  const made = () => rig.writes().filter(({ action }) => action === "CreateVolume");

  test("is kept if its key is enabled, but would refuse the restore", async () => {
    const disk = under("key-refusing");
    rig.ec2.refusingKeys.add("key-refusing");
    const action = await rig.act("delete");

    expect(action.stop).toEqual({ code: "trial-failed" });
    expect(rig.ec2.volumes.has(disk.VolumeId)).toBe(true);
    expect((await rig.restore(action)).state).toBe("done");
    expect(diskBehind("shop/data").VolumeId).toBe(disk.VolumeId);
  });

  test("goes after a trial restore, which leaves no copy, even if the delete is cancelled meanwhile", async () => {
    under("key-1");
    expect((await rig.act("delete")).state).toBe("done");
    expect(made().length).toBe(1);
    expect(rig.ec2.volumes.size).toBe(1);

    const disk = under("key-1");
    rig.beforeSave = (action) => {
      if (action.saved.trial) action.cancelledBy = "someone";
    };
    expect((await rig.act("delete")).state).toBe("cancelled");
    expect(rig.ec2.volumes.size).toBe(2);
    expect(rig.ec2.volumes.has(disk.VolumeId)).toBe(true);
  });

  test("needs no trial under AWS's own key, whose policy admits the whole account", async () => {
    under("alias/aws/ebs");
    expect((await rig.act("delete")).state).toBe("done");
    expect(made()).toEqual([]);
  });
});

describe("a delete's own checks", () => {
  const labels = { "app.kubernetes.io/managed-by": "zebra-operator" };
  const relabel = (to) => Object.assign(rig.prod.state.claim("shop/data").metadata, { labels: to });

  test.each([
    ["a maker signs the PVC", {}, () => relabel(labels)],
    ["its disposable mark is taken off", { ...labels, "pv-auditor/disposable": "true" }, () => relabel(labels)],
  ])("stop it if %s", async (_, before, change) => {
    rig.reset((s) => s.bound("shop/data", { claim: { labels: before } }));
    rig.afterSave = ({ step }) => step === "delete-claim" && change();

    expect((await rig.act("delete")).outcome).toContain(
      "zebra-operator now shows that some software may want this storage",
    );
    expect(rig.prod.state.claim("shop/data").status.phase).toBe("Bound");
  });

  test("look through custom objects even for a PV with no PVC", async () => {
    const source = { nfs: { server: "nas", path: "/a" } };
    rig.reset((s) => s.released("shop/data", { source }));
    const id = await rig.approve("delete");
    rig.prod.state.load([rig.scene.add("zoo.com/v1", "Herd", "web/a", { spec: { volumes: [source] } })]);

    expect((await rig.finish(id)).outcome).toContain("Herd web/a");
    expect(rig.writes()).toEqual([]);
  });

  test("find a pod that mounts the path inline, just before the provisioner would wipe it", async () => {
    rig.reset((s) => s.released("shop/data", localPath("/data/a")));
    const pod = rig.scene.pod("web/reader", []);
    pod.spec.volumes.push({ hostPath: { path: "/data/a/logs" } });
    rig.afterSave = ({ step }) => step === "hand-over" && rig.prod.state.load([pod]);

    expect((await rig.act("delete")).outcome).toContain("Pod web/reader");
    expect(rig.destroyed).toEqual([]);
  });
});

describe("a delete stops, with the data in place,", () => {
  test("if its restore would be denied", async () => {
    const { id } = rig.reset((s) => s.bound("shop/data"));
    rig.aws.intercept = deny("CreateVolume");
    expect((await rig.act("delete")).step).toBe("await-snapshot");
    expect(rig.ec2.volumes.has(id)).toBe(true);
  });

  test("if the snapshot never completes", async () => {
    const { id } = rig.reset((s) => s.bound("shop/data"));
    rig.ec2.snapshotMs = 1e9;
    expect((await rig.act("delete")).outcome).toContain("waited 2 days for snapshot");
    expect(rig.ec2.volumes.has(id)).toBe(true);
  });

  test("if a finalizer holds the PV, which it never clears", async () => {
    const { id, name } = rig.reset((s) => s.released("shop/data", { volume: { finalizers: ["attacher"] } }));

    expect((await rig.act("delete")).outcome).toContain("removes the finalizer attacher");
    expect(rig.prod.state.volume(name).metadata.finalizers).toEqual(["attacher"]);
    expect(rig.ec2.volumes.has(id)).toBe(true);
  });

  test("and back at Retain, if no provisioner takes the PV", async () => {
    const { name } = rig.reset((s) => s.bound("shop/data", localPath("/data")));
    rig.prod.state.provisioner = undefined;
    const action = await rig.act("delete");

    expect(action.state).toBe("stopped");
    expect(rig.prod.state.volume(name).spec.persistentVolumeReclaimPolicy).toBe("Retain");
    expect((await rig.restore(action)).state).toBe("done");
    expect(rig.prod.state.claim("shop/data").spec.volumeName).toEqual(name);
  });
});

test("deleting an old PV leaves alone the PVC that was made again, and its pod", async () => {
  const [old, fresh] = rig.reset((s) => [s.released("shop/data"), s.mounted("shop/data")]);

  expect((await rig.act("delete")).state).toBe("done");
  expect(rig.ec2.volumes.has(old.id)).toBe(false);
  expect(diskBehind("shop/data").VolumeId).toEqual(fresh.id);
});

describe("a restore", () => {
  test("restates the disk, and builds the PVC from an allow-list", async () => {
    const annotations = { team: "shop", "pv.kubernetes.io/bind-completed": "yes" };
    const { disk } = rig.reset((s) =>
      s.bound("shop/data", { iops: 5000, throughput: 300, tags: { "aws:owner": "x" }, claim: { annotations } }),
    );
    Object.assign(rig.ec2.volumes.get(disk.VolumeId), { Encrypted: true, KmsKeyId: "key-1" });
    await rig.restore(await rig.act("delete"));

    expect(diskBehind("shop/data")).toMatchObject({
      VolumeType: "gp3",
      Iops: 5000,
      Throughput: 300,
      KmsKeyId: "key-1",
      Tags: disk.Tags.slice(0, -1),
    });
    expect(rig.prod.state.claim("shop/data").metadata.annotations).toEqual({ team: "shop" });
  });

  test("names a Multi-AZ disk's standby zone once", async () => {
    const { id } = rig.reset((s) => s.bound("shop/data"));
    rig.ec2.volumes.get(id).MultiAvailabilityZoneConfiguration = {
      ConfigurationType: "multi-az-1",
      StandbyAvailabilityZones: [{ AvailabilityZone: "us-east-1b", AvailabilityZoneId: "use1-az2" }],
    };

    expect(await rig.restore(await rig.act("delete"))).toMatchObject({ state: "done" });
    expect(diskBehind("shop/data").MultiAvailabilityZoneConfiguration.StandbyAvailabilityZones).toEqual([
      { AvailabilityZone: "us-east-1b" },
    ]);
  });

  test("does not tell gp2 its IOPS, and rewrites an in-tree id", async () => {
    const { name } = rig.reset((s) => {
      const { VolumeId } = s.orphan("shop/data", { type: "gp2", iops: 300 });
      return s.bound("shop/data", { source: { awsElasticBlockStore: { volumeID: `aws://us-east-1a/${VolumeId}` } } });
    });
    const { saved } = await rig.restore(await rig.act("delete"));
    expect(rig.prod.state.volume(name).spec.awsElasticBlockStore.volumeID).toBe(
      `aws://us-east-1a/${saved.restored.diskId}`,
    );
  });

  test("after a delete that stopped before any step re-uses what is left", async () => {
    for (let at = 3, name = ""; name !== "delete-disk"; at++) {
      const { id } = rig.reset((s) => s.bound("shop/data"));
      const actionId = await rig.approve("delete");
      name = stepsOf((await rig.journal.load(actionId)).plan)[at].name;
      rig.afterSave = ({ step }) =>
        step === name && rig.ec2.volumes.get(id).Tags.push({ Key: "pv-auditor/keep", Value: "" });
      const { state } = await rig.restore(await rig.finish(actionId));

      expect(state, name).toBe("done");
      expect(diskBehind("shop/data").VolumeId, name).toEqual(id);
      expect(rig.ec2.volumes.size, name).toBe(2);
    }
  });

  test("never overwrites a PVC that has the name, and works under another", async () => {
    rig.reset((s) => s.bound("shop/data", { claim: { labels: { app: "db" } } }));
    const deleted = await rig.act("delete");
    const newcomer = rig.scene.bound("shop/data");
    rig.prod.state.load(rig.scene.objects);
    const before = rig.writes().length;

    expect((await rig.restore(deleted)).outcome).toContain("Restore it under another name");
    expect(rig.writes()).toHaveLength(before);
    expect((await rig.restore(deleted, "web/copy")).state).toBe("done");
    expect(rig.prod.state.claim("shop/data").spec.volumeName).toEqual(newcomer.name);
    expect(rig.prod.state.claim("web/copy").metadata.labels).toBeUndefined();
  });

  test("stops at the disk where the namespace is gone, and the next re-uses that disk", async () => {
    rig.reset((s) => s.bound("shop/data"));
    const deleted = await rig.act("delete");
    dropNamespace("shop");
    const first = await rig.restore(deleted);
    await rig.restore(deleted, "web/data");

    expect(first.outcome).toContain(
      `Namespace shop is gone, so the restore ends at disk ${diskBehind("web/data").VolumeId}`,
    );
    expect(rig.ec2.volumes.size).toBe(2);
  });

  test("of a Released PV reserves it for the old PVC", async () => {
    const { name } = rig.reset((s) => s.released("shop/data"));
    await rig.restore(await rig.act("delete"));
    expect(rig.prod.state.volume(name)).toMatchObject({
      spec: { claimRef: { name: "data" }, persistentVolumeReclaimPolicy: "Retain" },
      status: { phase: "Available" },
    });
  });

  test("after a protect makes a PV that was being deleted again, on the same storage", async () => {
    const source = { csi: { driver: "other", volumeHandle: "share-1" } };
    const deleted = { deletionTimestamp: new Date().toISOString() };
    const { name, claim } = rig.reset((s) => s.mounted("shop/data", { source, claim: deleted, volume: deleted }));
    const action = await rig.act("protect");
    rig.prod.state.remove({ ...claim, kind: "Pod", metadata: { namespace: "shop", name: "data-pod" } });
    expect(rig.prod.state.volume(name)).toBeUndefined();
    expect(isRestorable(action)).toBe(true);

    expect((await rig.restore(action)).state).toBe("done");
    expect(rig.prod.state.volume(name).spec.csi).toEqual(source.csi);
    expect(rig.destroyed).toEqual([]);
  });

  test("says so when the snapshot is gone", async () => {
    rig.reset((s) => s.orphan("shop/data"));
    const deleted = await rig.act("delete");
    rig.ec2.snapshots.clear();
    expect((await rig.restore(deleted)).outcome).toContain("no longer exists");
  });
});

describe("a rebind", () => {
  const waiting = (s, storage) =>
    s.add("v1", "PersistentVolumeClaim", "shop/data", {
      spec: { resources: { requests: { storage } } },
      status: { phase: "Pending" },
    });

  test("drops stale owners but not a living node, in one patch", async () => {
    const ownerReferences = [
      { kind: "Node", name: "node-1", uid: "1" },
      { kind: "App", name: "gone", uid: "2" },
    ];
    const { name } = rig.reset((s) => s.released("shop/data", { volume: { ownerReferences } }));
    await rig.act("rebind");

    expect(rig.prod.state.volume(name).metadata.ownerReferences).toEqual(ownerReferences.slice(0, 1));
    expect(rig.writes().length).toBe(1);
  });

  test.each([
    ["asks for 200 GiB", (s) => waiting(s, "200Gi"), () => {}],
    ["Namespace shop is gone", () => {}, () => dropNamespace("shop")],
  ])("is refused: %s", async (reason, arrange, then) => {
    rig.reset((s) => [s.released("shop/data"), arrange(s)]);
    then();
    expect((await rig.act("rebind")).outcome).toContain(reason);
    expect(rig.writes()).toEqual([]);
  });

  test("protects the fresh PV where the name is bound to one, and gives the steps to swap", async () => {
    const [old, fresh] = rig.reset((s) => [s.released("shop/data"), s.mounted("shop/data")]);

    expect((await rig.act("rebind")).outcome).toContain(`kubectl patch pv ${old.name}`);
    expect(rig.prod.state.volume(fresh.name).spec.persistentVolumeReclaimPolicy).toBe("Retain");
    expect(rig.prod.state.volume(old.name).status.phase).toBe("Released");
  });
});
