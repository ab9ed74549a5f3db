import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { NODE_GROUP } from "../../sandbox/stand-ins/azure.ts";
import { json } from "../../sandbox/stand-ins/server.ts";
import { stepsOf } from "../../shared/actions/steps/index.ts";
import { emptyCluster } from "../../shared/kubernetes/objects/kinds.ts";
import { isServedAt } from "../../shared/providers/clusters.ts";
import { diskOf } from "../../shared/providers/registry.ts";
import { DAY, formatDay, HOUR } from "../../shared/util/time.ts";
import { judge } from "../support/judge.ts";
import { startRig } from "../support/rig.ts";

let rig;
function inCloud(name, tests) {
  describe(name, () => {
    beforeAll(async () => {
      rig = await startRig(name);
    });
    afterAll(() => rig.stop());
    tests(name);
  });
}

const findings = async () => [...(await rig.liveScope.audit()).findings.values()].map(({ finding }) => finding);

function anyCloud(name) {
  const either = (google, azure) => (name === "Google" ? google : azure);

  test.each(
    Object.entries({
      "its name is taken by a new disk": either(
        (disk) => Object.assign(disk, { id: "1" }),
        (disk) => Object.assign(disk.properties, { uniqueId: "another" }),
      ),
      "it is attached": either(
        (disk) => Object.assign(disk, { users: ["projects/p/zones/z/instances/vm"] }),
        (disk) => Object.assign(disk.properties, { diskState: "ActiveSAS" }),
      ),
      "it is marked keep": either(
        (disk) => Object.assign(disk, { labels: { "pv-auditor-keep": "" } }),
        (disk) => Object.assign(disk.tags, { "PV-Auditor-Keep": "" }),
      ),
    }),
  )("a disk survives if, before any step, %s", async (_, change) => {
    for (let at = 0, step = ""; step !== "delete-disk"; at++) {
      const { VolumeId } = rig.reset((s) => s.orphan("shop/data"));
      const id = await rig.approve("delete");
      step = stepsOf((await rig.journal.load(id)).plan)[at].name;
      rig.afterSave = (action) => action.step === step && change(rig.store.disks.get(VolumeId));
      if (at === 0) rig.afterSave({ step });
      const action = await rig.finish(id);

      expect(action.state, action.outcome).toBe("stopped");
      expect(rig.store.disks.has(VolumeId), action.outcome).toBe(true);
    }
  });

  test("a disk that was attached and detached during its snapshot survives", async () => {
    const { VolumeId } = rig.reset((s) => s.orphan("shop/data"));
    const disk = rig.store.disks.get(VolumeId);
    const at = new Date(Date.now() + 1000).toISOString();
    rig.afterSave = ({ step }) =>
      step === "await-snapshot" &&
      Object.assign(disk.properties ?? disk, either({ lastDetachTimestamp: at }, { LastOwnershipUpdateTime: at }));

    expect((await rig.act("delete")).state).toBe("stopped");
    expect(rig.store.disks.has(VolumeId)).toBe(true);
  });

  test("a disk survives a snapshot that never completes", async () => {
    const { VolumeId } = rig.reset((s) => s.orphan("shop/data"));
    rig.store.snapshotMs = HOUR;

    expect((await rig.act("delete")).state).toBe("stopped");
    expect(rig.store.disks.has(VolumeId)).toBe(true);
  });

  test("a disk survives if its key would refuse the restore", async () => {
    const { VolumeId } = rig.reset((s) => Object.assign(s.orphan("shop/data"), { KmsKeyId: "revoked" }));
    rig.store.refusingKeys.add("revoked");
    const { state, outcome } = await rig.act("delete");

    expect(state).toBe("stopped");
    expect(outcome).toMatch(/key/);
    expect(rig.store.disks.has(VolumeId)).toBe(true);
  });

  test("a restore brings back the data that the disk last held", async () => {
    const { id } = rig.reset((s) => s.bound("shop/data"));
    rig.store.contents.write(id, "the ledger");
    const { saved } = await rig.restore(await rig.act("delete"));

    expect(rig.store.contents.read(saved.restored.diskId)).toBe("the ledger");
  });

  test("without leave to restore, a delete changes nothing", async () => {
    rig.reset((s) => s.bound("shop/data"));
    rig.store.denied = [either("compute.disks.create", "Microsoft.Compute/disks/write")];

    expect((await rig.act("delete")).outcome).toContain(rig.store.denied[0]);
    expect(rig.writes()).toEqual([]);
  });

  test("a restore brings back the speeds of a type that has its own", async () => {
    const settings = { gib: 64, iops: 9000, throughput: 400, type: either("hyperdisk-balanced", "PremiumV2_LRS") };
    rig.reset((s) => s.bound("shop/data", settings));
    await rig.restore(await rig.act("delete"));
    const { id } = diskOf(rig.prod.state.volume(rig.prod.state.claim("shop/data").spec.volumeName).spec);
    const { gib: sizeGiB, ...rest } = settings;

    expect((await rig.listed()).disks.find((disk) => disk.id === id)).toMatchObject({ sizeGiB, ...rest });
  });

  test("an in-tree PV is deleted with a snapshot, and restored in the same form", async () => {
    const field = either("gcePersistentDisk", "azureDisk");
    rig.reset((s) => {
      const { volume, id } = s.bound("shop/data");
      const name = id.split("/").at(-1);
      Object.assign(volume.spec, {
        csi: undefined,
        [field]: either({ pdName: name }, { diskName: name, diskURI: id.toUpperCase() }),
      });
    });
    const restored = await rig.restore(await rig.act("delete"));
    const { spec } = rig.prod.state.volume(rig.prod.state.claim("shop/data").spec.volumeName);

    expect(restored.state).toBe("done");
    expect(rig.destroyed).toEqual([]);
    expect(rig.store.snapshots.size).toBe(1);
    expect(Object.values(spec[field]).every((name) => /-r[0-9a-f]{10}$/.test(name))).toBe(true);
  });

  test("a snapshot is not said to be deleted until its operation has ended", async () => {
    rig.reset((s) => s.orphan("shop/data"));
    const { snapshotId } = (await rig.act("delete")).saved;
    // Each look at the operation takes twenty seconds, as it seems.
    const realNow = performance.now.bind(performance);
    let polls = 0;
    const clock = vi.spyOn(performance, "now").mockImplementation(() => realNow() + polls * 20_000);
    onTestFinished(() => clock.mockRestore());
    rig.store.intercept = ({ path }, proceed) =>
      path.includes("operations/") && ++polls
        ? json(200, { status: either("RUNNING", "InProgress"), selfLink: `/${path}` })
        : proceed();

    await expect((await rig.cloud.provider.disks(rig.cloud.location)).deleteSnapshot(snapshotId)).rejects.toThrow(
      "did not confirm in time that it finished",
    );
  });

  test("a keep with any reason is accepted, and ends after its last day", async () => {
    rig.reset((s) => s.orphan("shop/data"));
    const { plan } = await rig.journal.load(await rig.approve("keep"));
    const until = formatDay(Date.now() + 400 * DAY);
    const { state } = await rig.finish(await rig.approvePlan({ ...plan, reason: "Légal: <case> 7/B", until }));
    const verdictIn = async (days) =>
      judge(
        { clusters: [emptyCluster("prod")], cloud: await rig.listed() },
        { asOf: new Date(Date.now() + days * DAY) },
      ).findings.find(({ disk }) => disk === plan.target.disk.id).verdict;

    expect(state).toBe("done");
    expect(await verdictIn(399)).toBe("kept");
    expect(await verdictIn(402)).not.toBe("kept");
  });

  test("a keep is written in the cloud's own key, and unkeep removes it", async () => {
    const { VolumeId } = rig.reset((s) => s.orphan("shop/data", { tags: { team: "shop" } }));
    const before = await rig.listed();
    await rig.act("keep");
    expect(await findings()).toMatchObject([{ verdict: "kept", disk: VolumeId }]);

    expect((await rig.act("unkeep")).state).toBe("done");
    expect(await rig.listed()).toEqual(before);
  });
}

inCloud("Google", (name) => {
  anyCloud(name);

  test.each([
    [{ diskEncryptionKey: { sha256: "c3VwcGxpZWQ=" } }, "leak"],
    [{ asyncPrimaryDisk: { disk: "projects/p/zones/z/disks/primary" } }, "kept"],
  ])("a disk with %j is a %s that offers no delete", async (fields, verdict) => {
    const { VolumeId } = rig.reset((s) => s.orphan("shop/data"));
    Object.assign(rig.store.disks.get(VolumeId), fields);

    expect(await findings()).toMatchObject([{ verdict, actions: expect.not.arrayContaining(["delete"]) }]);
  });

  test.each([
    [{}, "leak"],
    [{ tags: { "pv-auditor-keep": "" } }, "kept"],
    [{ attachedTo: "projects/shop-prod/zones/us-central1-a/instances/vm" }, "idle"],
  ])("a multi-zone PV whose disk has %j is %s, and offers no delete", async (options, verdict) => {
    rig.reset((s) => {
      const { csi } = s.released("shop/data", options).volume.spec;
      csi.volumeHandle = csi.volumeHandle.replace("us-central1-a", "multi-zone");
    });

    expect(await findings()).toMatchObject([{ verdict, actions: expect.not.arrayContaining(["delete"]) }]);
  });

  test("a private address that two clusters share identifies neither", async () => {
    const privateClusterConfig = { privateEndpoint: "172.16.0.2" };
    rig.store.clusters = ["a", "b"].map((it) => ({ name: it, endpoint: `${it}.test`, privateClusterConfig }));
    const { found } = await rig.cloud.provider.clusters(rig.cloud.location);
    const at = (server) => found.filter((cluster) => isServedAt(cluster, server)).map((cluster) => cluster.name);

    expect(at("https://172.16.0.2")).toEqual([]);
    expect(at("https://a.test")).toEqual(["a"]);
  });

  test("a handle cannot put a command in a report", async () => {
    rig.reset((s) => {
      s.released("shop/data").volume.spec.csi.volumeHandle += " `reboot`";
    });

    expect(JSON.stringify(await findings())).toMatch(/^(?!.*`reboot).*reboot/);
  });

  test("a regional disk is restored in its region, with its zones", async () => {
    const regional = (text) => text.replace("zones/us-central1-a/disks", "regions/us-central1/disks");
    rig.reset((s) => {
      const { disk, volume } = s.bound("shop/data");
      disk.VolumeId = regional(disk.VolumeId);
      volume.spec.csi.volumeHandle = disk.VolumeId;
    });
    const replicaZones = ["us-central1-a", "us-central1-b"];
    Object.assign([...rig.store.disks.values()].at(-1), { replicaZones });
    expect(await findings()).toMatchObject([{ monthlyCost: 20 }]);
    await rig.restore(await rig.act("delete"));

    expect([...rig.store.disks].at(-1)).toMatchObject([
      expect.stringMatching(/regions\/us-central1\/disks\/.*-r/),
      { replicaZones },
    ]);
  });

  test("a disk that was never attached is likely waste, unless it was made from a snapshot", async () => {
    const { id } = rig.reset((s) => [s.statefulSet("shop/db", 0), s.bound("shop/data-db-0")][1]);
    const disk = rig.store.disks.get(id);
    expect(await findings()).toMatchObject([{ outlook: "unclear" }]);

    delete disk.lastAttachTimestamp;
    expect(await findings()).toMatchObject([{ outlook: "likely-waste" }]);
    disk.sourceSnapshot = "projects/p/global/snapshots/s";
    expect(await findings()).toMatchObject([{ outlook: "unclear" }]);
  });

  test.each(["managed-by-cnrm", "goog-terraform-provisioned"])(
    "%s keeps a disk, unless a CSI driver made the disk",
    async (label) => {
      const { id } = rig.reset((s) => s.released("shop/data", { tags: { [label]: "true" } }));
      expect(await findings()).toMatchObject([{ verdict: "leak" }]);

      rig.store.disks.get(id).description = "Made by hand";
      expect(await findings()).toMatchObject([{ verdict: "kept" }]);
    },
  );

  test("a node's boot disk, which has GKE's labels too, is no orphan", async () => {
    rig.reset((s) => s.disk({ tags: { "goog-gke-volume": "", "goog-k8s-cluster-name": "gone" } }));

    expect(await findings()).toEqual([]);
  });
});

inCloud("Azure", (name) => {
  anyCloud(name);

  test("a delete changes nothing unless a disk may be made from a snapshot in their group", async () => {
    const toCopy = "Microsoft.Compute/disks/beginGetAccess/action";
    const snapshotGroup = NODE_GROUP.replace(/[^/]+$/, "pv-auditor-snapshots");
    rig.reset((s) => s.bound("shop/data"));
    rig.store.deniedIn.set(snapshotGroup, [toCopy]);
    expect((await rig.act("delete")).outcome).toContain(toCopy);
    expect(rig.writes()).toEqual([]);

    rig.store.deniedIn.clear();
    const { saved } = await rig.act("delete");
    rig.store.deniedIn.set(snapshotGroup, [toCopy]);
    const disks = await rig.cloud.provider.disks(rig.cloud.location);
    await expect(disks.createDisk(saved.disk, saved.snapshotId, "token")).rejects.toThrow(/denied|beginGetAccess/);
  });

  test("a lock on the disk keeps it, and one on its group withholds the delete", async () => {
    const { VolumeId } = rig.reset((s) => s.orphan("shop/data"));
    for (const [locked, verdict] of [
      [VolumeId, "kept"],
      [NODE_GROUP, "leak"],
    ]) {
      rig.store.locked = [locked];
      expect(await findings()).toMatchObject([{ verdict, actions: expect.not.arrayContaining(["delete"]) }]);
    }
  });

  test.each([
    ["is missing", (groups, id) => groups.delete(id), "no resource group pv-auditor-snapshots"],
    ["would die with a cluster", (groups, id) => groups.set(id, groups.get(NODE_GROUP)), "would be deleted along with"],
  ])("a delete changes nothing if the group for snapshots %s", async (_, change, words) => {
    rig.reset((s) => s.bound("shop/data"));
    change(rig.store.groups, NODE_GROUP.replace(/[^/]+$/, "pv-auditor-snapshots"));

    expect((await rig.act("delete")).outcome).toContain(words);
    expect(rig.writes()).toEqual([]);
  });

  test("a lock on a snapshot keeps it, and a read-only one on the snapshots' group stops a delete at once", async () => {
    rig.reset((s) => s.orphan("shop/data"));
    const { snapshotId } = (await rig.act("delete")).saved;
    Object.assign(rig.store.snapshots.get(snapshotId), { tags: { source_volume_id: "gone" } }).properties.timeCreated =
      "2026-01-01";
    rig.store.locked = [snapshotId];
    expect(await findings()).toMatchObject([{ rule: "orphaned-snapshot", verdict: "kept" }]);

    rig.reset((s) => s.bound("shop/data"));
    Object.assign(rig.store, { locked: [snapshotId.split("/providers/")[0]], lockLevel: "ReadOnly" });
    expect((await rig.act("delete")).outcome).toContain("read-only lock");
    expect(rig.writes()).toEqual([]);
  });

  test("a delete changes nothing in a node resource group that is locked down", async () => {
    rig.reset((s) => s.bound("shop/data"));
    rig.cloud.addCluster("prod");
    rig.store.clusters[0].properties.nodeResourceGroupProfile = { restrictionLevel: "ReadOnly" };
    onTestFinished(() => rig.store.clusters.pop());

    expect((await rig.act("delete")).outcome).toContain("locked down");
    expect(rig.writes()).toEqual([]);
  });

  test("once the node resource group has gone, a restore makes the disk beside its snapshot", async () => {
    rig.reset((s) => s.orphan("shop/data"));
    const deleted = await rig.act("delete");
    rig.store.groups.delete(NODE_GROUP);

    expect((await rig.restore(deleted)).state).toBe("done");
    expect([...rig.store.disks.keys()].at(-1)).toContain("/pv-auditor-snapshots/");
  });

  test("the token does not follow a next page to another host", async () => {
    rig.reset(() => {});
    rig.store.intercept = () => json(200, { value: [], nextLink: `${rig.staging.url}/more` });
    const { unread } = await rig.cloud.provider.list(rig.cloud.location);

    expect(unread[0].reason).toContain("another host");
    expect(rig.staging.calls).toEqual([]);
  });
});
