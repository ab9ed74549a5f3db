import { describe, expect } from "vitest";
import { restoreOf } from "../../shared/actions/action.ts";
import { cloudOf, diskOf } from "../../shared/providers/registry.ts";
import { CLOUDS } from "../support/clouds.ts";
import { faultMatrix } from "../support/fault-matrix.ts";

const scenario = (kind, arrange, check) => ({
  begin(rig) {
    rig.made = rig.reset(arrange);
    return rig.approve(kind);
  },
  async check({ prod, listed, made }) {
    const { tags } = (await listed()).disks.find(({ id }) => id === made.id);
    check({
      claim: prod.state.claim("shop/data"),
      volume: prod.state.volume(made.name),
      diskMark: tags[cloudOf(made.id).keep.key],
    });
  },
});

const KEPT = { "pv-auditor/keep": "true" };
const deleted = {};

describe.each(Object.keys(CLOUDS))("%s", (cloud) =>
  faultMatrix(cloud, {
    restoring: {
      // The delete runs once; each restore starts from what it left.
      async begin(rig) {
        if (!deleted[cloud]) {
          rig.reset((s) => s.bound("shop/data"));
          deleted[cloud] = { action: await rig.act("delete"), snapshots: [...rig.store.snapshots] };
        }
        rig.reset((s) => s.namespace("shop"));
        for (const [id, snapshot] of deleted[cloud].snapshots) rig.store.snapshots.set(id, snapshot);
        return rig.approvePlan(restoreOf(deleted[cloud].action));
      },
      async check({ listed, prod }) {
        const { spec, status } = prod.state.claim("shop/data");
        const made = (await listed()).disks.filter(({ attachedTo }) => attachedTo.length === 0).map(({ id }) => id);
        expect(status.phase).toBe("Bound");
        expect(made).toEqual([diskOf(prod.state.volume(spec.volumeName).spec).id]);
      },
    },
    rebinding: scenario(
      "rebind",
      (s) =>
        [
          s.released("shop/data"),
          s.add("v1", "PersistentVolumeClaim", "shop/data", { status: { phase: "Pending" } }),
        ][0],
      ({ claim, volume }) => expect(claim.spec.volumeName).toBe(volume.metadata.name),
    ),
    adviseProtecting: scenario(
      "protect",
      (s) => s.mounted("shop/data", { claim: { deletionTimestamp: s.at.toISOString() } }),
      ({ volume, diskMark }) => {
        expect(volume.spec.persistentVolumeReclaimPolicy).toBe("Retain");
        expect(diskMark).toBe("true");
      },
    ),
    keeping: scenario(
      "keep",
      (s) => s.bound("shop/data"),
      ({ claim, volume, diskMark }) => {
        expect(claim.metadata.labels).toEqual(KEPT);
        expect(volume.metadata.labels).toEqual(KEPT);
        expect(diskMark).toBe("true");
      },
    ),
  }),
);
