import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { Scene } from "../../sandbox/scene.ts";
import { cloudDisk, originOfDisk } from "../../shared/model/cloud-rules.ts";
import { cloudOf, CLOUDS as EVERY_CLOUD } from "../../shared/providers/registry.ts";
import { BusyError, RefusedError } from "../../shared/util/errors.ts";
import { HOUR } from "../../shared/util/time.ts";
import { CLOUDS } from "../support/clouds.ts";

// What any provider must do. A new cloud adds one entry to CLOUDS.

async function startCloud(name) {
  const cloud = await CLOUDS[name]();
  const { server, store, site, location } = cloud;
  onTestFinished(() => server.stop());
  const scene = new Scene("prod", undefined, site);
  const detached = scene.released("shop/data", { gib: 200 });
  const attached = scene.mounted("web/uploads");
  Object.assign(store, { pageSize: 1 }).load(scene);
  cloud.addCluster("prod");
  const failures = { ...cloud, lost: (proceed) => proceed().then(() => "reset") };
  const absent = site.diskId("0".repeat(16));
  return {
    ...cloud,
    dialect: cloudOf(location),
    detached,
    attached,
    absent: {
      disk: absent,
      snapshot: absent
        .replace("vol-", "snap-")
        .replace(/zones\/[^/]+/, "global")
        .replace("/disks/", "/snapshots/"),
    },
    /** From now on, every write fails in this way, or every call after the first few. */
    fail(how, afterCalls = undefined) {
      let calls = 0;
      server.intercept = (call, proceed) =>
        (afterCalls === undefined ? call.changes : ++calls > afterCalls) ? failures[how](proceed) : proceed();
    },
  };
}

const NOTE = { action: "delete-1", cluster: "prod", volume: "pv", claim: "shop/data" };

test("every cloud is held to this suite", () => {
  expect(Object.keys(CLOUDS)).toHaveLength(EVERY_CLOUD.all.length);
});

describe.each(Object.keys(CLOUDS))("%s", (name) => {
  let cloud;
  let disks;
  let disk;
  const listed = () => cloud.provider.list(cloud.location);

  beforeEach(async () => {
    cloud = await startCloud(name);
    disks = await cloud.provider.disks(cloud.location);
    disk = await disks.disk(cloud.detached.id);
  });

  test("lists every page, in words that rules understand", async () => {
    const { dialect, detached, attached } = cloud;
    const found = (await listed()).disks.map((read) => cloudDisk(read, dialect));

    expect(Object.fromEntries(found.map(({ id, status }) => [id, status]))).toEqual({
      [detached.id]: "detached",
      [attached.id]: "attached",
    });
    expect(originOfDisk(disk)).toMatchObject({ isForVolume: true, claimNamespace: "shop", claimName: "data" });
    expect(cloudOf(disk.id)).toEqual(dialect);
    expect(dialect.regionOfZone(disk.zone)).toEqual(disk.region);
    expect(dialect.diskCost(disk, dialect.bundledPrices.regions[disk.region][disk.type])).toBeGreaterThan(0);
    expect(dialect.diskCost(disk, {})).toBeNaN();
  });

  test("calls a list that fails part-way unread, and never short", async () => {
    cloud.fail("refused", 2);
    const { disks: found, unread } = await listed();

    expect(found).toEqual([]);
    expect(unread).toEqual(expect.arrayContaining([expect.objectContaining({ list: "disks" })]));
    expect(await cloud.provider.clusters(cloud.location)).toMatchObject({ found: [], unread: [{ why: "failed" }] });
  });

  test("lists its managed clusters, each with a way to sign in", async () => {
    const { found, unread } = await cloud.provider.clusters(cloud.location);

    expect(found.map((cluster) => cluster.name)).toEqual(["prod"]);
    expect(unread).toEqual([]);
    expect(await found[0].token()).toMatch(/\S{20}/);
  });

  test("finds a PV's disk, and points the PV at another", () => {
    const { dialect, detached, absent } = cloud;

    expect(dialect.diskOf(detached.volume.spec).id).toBe(detached.id);
    expect(dialect.diskOf(dialect.withDisk(detached.volume.spec, absent.disk)).id).toBe(absent.disk);
    expect(dialect.diskOf({ nfs: { server: "nas", path: "/" } })).toBeUndefined();
  });

  test("restores a deleted disk from its snapshot and a stored recipe, once for each token", async () => {
    const recipe = JSON.parse(JSON.stringify(disk.recipe));
    const snapshotId = await disks.takeSnapshot(disk, NOTE);
    const snapshot = await disks.snapshot(snapshotId);
    await disks.deleteDisk(disk.id);
    const made = [await disks.createDisk(recipe, snapshotId, "a"), await disks.createDisk(recipe, snapshotId, "a")];

    expect(snapshot.status).toBe("complete");
    expect(snapshot.diskId).toEqual(disk.id);
    expect(await disks.disk(disk.id)).toBeUndefined();
    expect(cloud.dialect.snapshotOrigin(snapshot)).toMatchObject({
      safetyNote: { action: "delete-1", claim: "shop/data", type: disk.type },
    });
    expect(made[1]).toEqual(made[0]);
    expect(cloud.dialect.sizeOf(recipe)).toBe(200);
    const { type, zone, tags } = disk;
    expect(await disks.restoredDisks(snapshotId, recipe)).toMatchObject([
      { id: made[0], sizeGiB: 200, type, zone, tags },
    ]);
  });

  test("does not call a snapshot complete before it is, and finds it by its action", async () => {
    cloud.store.snapshotMs = HOUR;
    const id = await disks.takeSnapshot(disk, NOTE);

    for (const action of [NOTE.action, undefined])
      expect(await disks.safetySnapshots(disk.id, action)).toMatchObject([{ id, status: "in-progress" }]);
    expect(await disks.safetySnapshots(disk.id, "delete-2")).toEqual([]);
    expect(await disks.safetySnapshots(cloud.attached.id, NOTE.action)).toEqual([]);
  });

  test("changes nothing in a dry run or a probe", async () => {
    const snapshotId = await disks.takeSnapshot(disk, NOTE);
    const before = await listed();
    const dry = { dryRun: true };
    await disks.takeSnapshot(disk, NOTE, dry);
    await disks.createDisk(disk.recipe, snapshotId, "a", dry);
    await disks.markKept(disk.id, "a note", dry);
    await disks.deleteDisk(disk.id, dry);
    await cloud.provider.probe(cloud.location, true);

    expect(await listed()).toEqual(before);
  });

  test("adds and removes the keep mark, and no other tag", async () => {
    await disks.markKept(disk.id, "a note");
    const { key, noteKey } = cloud.dialect.keep;
    expect((await disks.disk(disk.id)).tags).toEqual({
      ...disk.tags,
      [key]: "true",
      [noteKey]: expect.stringMatching(/^a.note$/),
    });
    await disks.unmark(disk.id);
    expect((await disks.disk(disk.id)).tags).toEqual(disk.tags);
  });

  test("takes what is gone as gone, and refuses to delete an attached disk", async () => {
    const { absent, attached } = cloud;
    const answers = [
      disks.snapshot(absent.snapshot),
      disks.deleteSnapshot(absent.snapshot),
      disks.deleteDisk(absent.disk),
    ];

    expect(await Promise.all(answers)).toEqual([undefined, undefined, undefined]);
    await expect(disks.deleteDisk(attached.id)).rejects.toBeInstanceOf(RefusedError);
  });

  test("tells a write that did nothing from one whose answer was lost, and does not repeat that one", async () => {
    const failureOf = (how) => {
      cloud.fail(how);
      return disks.takeSnapshot(disk, NOTE).catch((error) => [error.constructor, Boolean(error.cause)]);
    };

    expect(await failureOf("refused")).toEqual([RefusedError, true]);
    expect(await failureOf("busy")).toEqual([BusyError, true]);
    expect(await failureOf("lost")).toEqual([Error, true]);
    expect(await disks.safetySnapshots(disk.id)).toHaveLength(1);
  });
});
