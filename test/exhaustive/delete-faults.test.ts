import { describe, expect } from "vitest";
import { localPath } from "../../sandbox/scene.ts";
import { changesOf } from "../../shared/actions/action.ts";
import { cloudOf } from "../../shared/providers/registry.ts";
import { CLOUDS } from "../support/clouds.ts";
import { faultMatrix } from "../support/fault-matrix.ts";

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
    }),
  }),
);
