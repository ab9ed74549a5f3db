import { afterAll, beforeAll, expect, test } from "vitest";
import { localPath, nfsShare, Scene } from "../../sandbox/scene.ts";
import { failure } from "../../sandbox/stand-ins/kubernetes.ts";
import { changesOf } from "../../shared/actions/action.ts";
import { stepsOf } from "../../shared/actions/steps/index.ts";
import { KEEP_LABEL } from "../support/judge.ts";
import { startRig } from "../support/rig.ts";

let rig;
beforeAll(async () => {
  rig = await startRig();
});
afterAll(() => rig.stop());

const stored = (object) =>
  object.kind === "PersistentVolume"
    ? rig.prod.state.volume(object.metadata.name)
    : rig.prod.state.claim("shop/data-db-1");
const edit = (object, change) =>
  stored(object) && (rig.prod.state.apply(change(structuredClone(stored(object)))) ?? true);
const marked = (object) => ({ ...object, metadata: { ...object.metadata, ...KEEP_LABEL } });
const renewed = ({ metadata: { uid: _, ...metadata }, ...object }) => ({ ...object, metadata });

/** Each gives false where it cannot happen, because its object has gone. */
const CHANGES = {
  "a pod mounts the PVC": () => rig.prod.state.apply(rig.scene.pod("shop/app", ["data-db-1"])),
  "the StatefulSet scales up": () => rig.prod.state.apply(rig.scene.statefulSet("shop/db", 2)),
  "the PVC is marked keep": ({ claim }) => edit(claim, marked) ?? false,
  "the PV is marked keep": ({ volume }) => edit(volume, marked) ?? false,
  "the namespace is marked keep": () => rig.prod.state.apply(rig.scene.namespace("shop", KEEP_LABEL)),
  "the PVC's name is taken by a new one": ({ claim }) =>
    rig.prod.state.load([{ ...renewed(claim), spec: {}, status: { phase: "Pending" } }]),
  "the PV's name is taken by a new one": ({ volume }) => rig.prod.state.load([renewed(volume)]),
  "another cluster imports the storage": ({ volume }) =>
    rig.staging.state.load([{ ...renewed(volume), spec: { ...volume.spec, claimRef: undefined } }]),
  "a pod mounts the storage inline": ({ id, volume }) => {
    const pod = rig.scene.pod("other/app", [], "Pending");
    pod.spec.volumes.push(volume.spec.nfs ? { nfs: volume.spec.nfs } : { awsElasticBlockStore: { volumeID: id } });
    rig.staging.state.load([pod]);
  },
  "a guest cluster names the PVC": () =>
    rig.staging.state.load([
      new Scene("x").mounted("a/b", { source: { csi: { driver: "guest", volumeHandle: "data-db-1" } } }).volume,
    ]),
  "its cluster stops answering": () => Object.assign(rig.prod, { intercept: () => failure(401, "gone") }),
  "another cluster stops answering": () => Object.assign(rig.staging, { intercept: () => failure(401, "gone") }),
  "Velero starts a restore": () =>
    rig.staging.state.load([new Scene("x").add("velero.io/v1", "Restore", "velero/all")]),
};

const EBS_CHANGES = {
  "the disk is attached": ({ id }) =>
    Object.assign(rig.ec2.volumes.get(id), {
      State: "in-use",
      Attachments: [{ InstanceId: "i-1", State: "attached" }],
    }),
  "the disk is marked keep": ({ id }) => rig.ec2.volumes.get(id).Tags.push({ Key: "pv-auditor/keep", Value: "" }),
  "the snapshot fails": () =>
    rig.ec2.snapshots.size > 0 && Object.assign([...rig.ec2.snapshots.values()][0], { State: "error" }),
  "the snapshot is deleted": () => rig.ec2.snapshots.size > 0 && rig.ec2.snapshots.clear(),
};

async function changeAtEveryBoundary(
  options,
  lastStep,
  change,
  { approve = () => rig.approve("delete"), fewestRaces = 3, replicas = 1 } = {},
) {
  const arrange = (s) => [s.statefulSet("shop/db", replicas), s.bound("shop/data-db-1", options)][1];
  let raced = 0;
  for (let at = 0, name = ""; name !== lastStep; at++) {
    const made = rig.reset(arrange);
    const id = await approve();
    const earlierWrites = rig.writes().length;
    name = stepsOf((await rig.journal.load(id)).plan)[at].name;
    let happened;
    rig.afterSave = ({ step }) => {
      if (step === name) happened ??= change(made) !== false;
    };
    if (at === 0) rig.afterSave({ step: name });
    const action = await rig.finish(id);
    if (!happened) continue;

    raced++;
    const survived = options.source ? rig.destroyed.length === 0 : rig.ec2.volumes.has(made.id);
    expect({ before: name, state: action.state, survived }, action.outcome).toEqual({
      before: name,
      state: "stopped",
      survived: true,
    });
    expect(changesOf(action)).toHaveLength(rig.writes().length - earlierWrites);
  }
  expect(raced).toBeGreaterThan(fewestRaces - 1);
}

test.each(Object.entries({ ...CHANGES, ...EBS_CHANGES }))("an EBS disk survives if, before any step, %s", (_, change) =>
  changeAtEveryBoundary({}, "delete-disk", change),
);

test.each(Object.entries(CHANGES))("an NFS share survives if, before any step, %s", (_, change) =>
  changeAtEveryBoundary({ ...localPath(""), source: { nfs: { server: "nas", path: "/data" } } }, "hand-over", change),
);

// A quarantine has no PVC left to mark.
test.each(Object.entries(CHANGES).filter(([name]) => name !== "the PVC is marked keep"))(
  "a PV in quarantine survives if, before any step of its end, %s",
  (_, change) =>
    changeAtEveryBoundary(nfsShare("data"), "hand-over", change, {
      approve: rig.approveEndOfQuarantine,
      fewestRaces: 2,
    }),
);

// The PVC of a StatefulSet that is scaled to zero is idle, so only an override deletes it.
test.each(Object.entries({ ...CHANGES, ...EBS_CHANGES }))(
  "an overridden EBS disk survives if, before any step, %s",
  (_, change) => changeAtEveryBoundary({}, "delete-disk", change, { approve: rig.approveOverride, replicas: 0 }),
);

test.each(Object.entries(CHANGES).filter(([name]) => name !== "the PVC is marked keep"))(
  "an overridden PV in quarantine survives if, before any step of its end, %s",
  (_, change) =>
    changeAtEveryBoundary(nfsShare("data"), "hand-over", change, {
      approve: () => rig.approveEndOfQuarantine(rig.approveOverride),
      fewestRaces: 2,
      replicas: 0,
    }),
);

test("an override that meets no race deletes the disk, and frees the PV in quarantine", async () => {
  const arrange = (options) => (s) => [s.statefulSet("shop/db", 0), s.bound("shop/data-db-1", options)][1];
  const { id } = rig.reset(arrange({}));
  await rig.finish(await rig.approveOverride());
  expect(rig.ec2.volumes.has(id)).toBe(false);

  const { name } = rig.reset(arrange(nfsShare("data")));
  await rig.finish(await rig.approveEndOfQuarantine(rig.approveOverride));
  expect(rig.destroyed).toEqual([name]);
});

test("a pod that slips in between the look and the PVC's delete stops the action, with Retain kept", async () => {
  const { name, id } = rig.reset((s) => s.bound("shop/data"));
  rig.prod.intercept = (call, proceed) => {
    if (call.changes && call.method === "DELETE") rig.prod.state.apply(rig.scene.pod("shop/app", ["data"]));
    return proceed();
  };
  const action = await rig.act("delete");

  expect(action).toMatchObject({ state: "stopped", outcome: "Pod shop/app now wants PVC shop/data." });
  expect(rig.prod.state.volume(name).spec.persistentVolumeReclaimPolicy).toBe("Retain");
  expect(rig.ec2.volumes.has(id)).toBe(true);
  expect((await rig.restore(action)).outcome).toContain("still being deleted");
});

test("a mark that slips in between the look and the PVC's delete fails its precondition", async () => {
  const { claim } = rig.reset((s) => s.bound("shop/data-db-1"));
  rig.prod.intercept = (call, proceed) => {
    if (call.changes && call.method === "DELETE") edit(claim, marked);
    return proceed();
  };

  expect((await rig.act("delete")).outcome).toContain("is marked pv-auditor/keep");
  expect(stored(claim).metadata.deletionTimestamp).toBeUndefined();
});

test("a policy that is set back to Delete stops the action before the PVC goes", async () => {
  const { claim, volume } = rig.reset((s) => s.bound("shop/data-db-1"));
  rig.afterSave = ({ step }) => step === "delete-claim" && edit(volume, (it) => ({ ...it, spec: volume.spec }));

  expect((await rig.act("delete")).outcome).toContain("back to Delete");
  expect(stored(claim).status.phase).toBe("Bound");
  expect(rig.destroyed).toEqual([]);
});

test("a cluster that is swapped for another of the same name stops the delete of an orphan", async () => {
  const { VolumeId } = rig.reset((s) => s.orphan("shop/data"));
  rig.afterSave = ({ step }) =>
    step === "delete-disk" && rig.staging.state.load([new Scene("other").namespace("kube-system")]);

  expect((await rig.act("delete")).outcome).toContain("not the one that was audited");
  expect(rig.ec2.volumes.has(VolumeId)).toBe(true);
});

test.each([
  [
    "its old namespace is marked keep",
    "is marked",
    () => rig.staging.state.load([new Scene("x").namespace("shop", KEEP_LABEL)]),
  ],
  ["it goes unwatched for hours", "may hold newer data", () => rig.skip(3 * 3_600_000)],
])("an orphan survives if, after its snapshot, %s", async (_, reason, change) => {
  const { VolumeId } = rig.reset((s) => s.orphan("shop/data"));
  rig.afterSave = ({ step }) => step === "await-snapshot" && change();

  expect((await rig.act("delete")).outcome).toContain(reason);
  expect(rig.ec2.volumes.has(VolumeId)).toBe(true);
});
