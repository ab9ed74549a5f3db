import { afterAll, beforeAll, expect, test } from "vitest";
import { consequencesOf } from "../../shared/actions/consequences.ts";
import { ALIASES, byHand, cephFolder, provisioned, SYSTEMS } from "../support/aliases.ts";
import { startRig } from "../support/rig.ts";

let rig;
beforeAll(async () => {
  rig = await startRig();
});
afterAll(() => rig.stop());

function addHandMadeVolume(source, cluster = rig.prod) {
  const { volume } = rig.scene.bound("render/library", byHand(source));
  cluster.state.load([volume]);
  return volume.metadata.name;
}

test.each(ALIASES)("%s: a PV that is made after the fresh audit stops the delete", async (_, dynamic, alias) => {
  const { name } = rig.reset((s) => s.released("media/library", provisioned(dynamic("library"))));
  let copy;
  rig.afterSave = ({ step }) => {
    if (step === "hand-over") copy ??= addHandMadeVolume(alias("library"), rig.staging);
  };

  expect((await rig.act("delete")).stop).toEqual({ code: "storage-named", by: `PV ${copy}`, cluster: "staging" });
  expect(rig.prod.state.volume(name).spec.persistentVolumeReclaimPolicy).toBe("Retain");
  expect(rig.destroyed).toEqual([]);
});

test("in a batch with no snapshots, each delete reads the PVs afresh", async () => {
  const { dynamic, aliases } = SYSTEMS.RBD;
  const names = Array.from({ length: 12 }, (_, at) => `old-${at}`);
  const volumes = rig.reset((s) => names.map((name) => s.released(`media/${name}`, provisioned(dynamic(name))).name));
  let last;
  rig.afterSave = () => {
    if (last || rig.destroyed.length === 0) return;
    // Actions run in the order of the findings, so the last of them has not begun its checks yet.
    last = order.at(-1);
    addHandMadeVolume(aliases["its image as the handle"](names[volumes.indexOf(last)]));
  };
  const order = [...(await rig.liveScope.audit()).findings.values()].map(({ finding }) => finding.volume);
  await rig.deleteAll();

  expect(rig.destroyed.toSorted()).toEqual(volumes.filter((name) => name !== last).sort());
});

test("a plan names the pod that mounts a folder above the data, and the delete goes ahead", async () => {
  const { name } = rig.reset((s) => {
    s.mounted("tools/all", byHand(cephFolder("/")));
    return s.released("media/old", provisioned(SYSTEMS.CephFS.dynamic("old")));
  });
  const { plan, state } = await rig.act("delete");

  expect(consequencesOf([plan], {}, "for a day").join()).toContain("Pod tools/all-pod, through PVC tools/all");
  expect(state).toBe("done");
  expect(rig.destroyed).toEqual([name]);
});
