import { describe, expect } from "vitest";
import { localPath, nfsShare } from "../../sandbox/scene.ts";
import { changesOf, restoreOf } from "../../shared/actions/action.ts";
import { cloudOf } from "../../shared/providers/registry.ts";
import { DAY } from "../../shared/util/time.ts";
import { CLOUDS } from "../support/clouds.ts";
import { faultMatrix } from "../support/fault-matrix.ts";

const onNfs = (s) => s.bound("shop/data", nfsShare("data"));

const deleting = (arrange, changes) => ({
  begin(rig) {
    rig.reset(arrange);
    return rig.approve("delete");
  },
  async check({ listed, store, prod, destroyed }, action) {
    const { disk, volume } = action.plan.target;
    const snapshots = (await listed()).snapshots.map((it) => [it.diskId, cloudOf(it.id).snapshotStatus(it)]);
    expect(snapshots).toEqual(disk ? [[disk.id, "complete"]] : []);
    expect(destroyed).toEqual(disk ? [] : [volume.name]);
    expect(store.disks.size).toBe(1);
    expect(prod.state.volume(volume?.name)).toBeUndefined();
    expect(prod.state.claim("shop/data")).toBeUndefined();
    expect(changesOf(action)).toHaveLength(changes);
  },
});

describe.each(Object.keys(CLOUDS))("%s", (cloud) =>
  faultMatrix(cloud, {
    "deleting a PVC": deleting((s) => s.bound("shop/data"), 6),
    "deleting an orphan": deleting((s) => s.orphan("shop/data"), 2),
    "deleting an orphan under a customer's key": deleting(
      (s) => Object.assign(s.orphan("shop/data"), { Encrypted: true, KmsKeyId: "key-1" }),
      4,
    ),
    ...(cloud === "AWS" && {
      "deleting through a provisioner": deleting((s) => s.released("shop/data", localPath("/data")), 2),
      "putting a PVC in quarantine": {
        begin(rig) {
          rig.reset(onNfs);
          return rig.approve("delete", 14 * DAY);
        },
        check({ prod, destroyed }, action) {
          const { metadata, spec } = prod.state.volume(action.plan.target.volume.name);
          expect(destroyed).toEqual([]);
          expect(spec.persistentVolumeReclaimPolicy).toBe("Retain");
          expect(metadata.annotations["pv-auditor/quarantine-until"]).toBe(action.saved.quarantinedUntil);
        },
      },
      "restoring from quarantine": {
        async begin(rig) {
          rig.reset(onNfs);
          return rig.approvePlan(restoreOf(await rig.finish(await rig.approve("delete", 14 * DAY))));
        },
        check({ prod, destroyed }, action) {
          const { name } = action.plan.target.volume;
          expect(destroyed).toEqual([]);
          expect(prod.state.claim("shop/data")).toMatchObject({
            spec: { volumeName: name },
            status: { phase: "Bound" },
          });
          expect(prod.state.volume(name).metadata.annotations).not.toHaveProperty("pv-auditor/quarantine");
        },
      },
      "ending a quarantine": {
        ...deleting(onNfs, 1),
        begin(rig) {
          rig.reset(onNfs);
          return rig.approveEndOfQuarantine();
        },
      },
    }),
  }),
);
