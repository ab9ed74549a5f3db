import { dump } from "js-yaml";
import { describe, expect, test } from "vitest";
import { Scene } from "../../sandbox/scene.ts";
import { IN_AZURE, IN_GOOGLE } from "../../sandbox/sites.ts";
import { AzureStandIn } from "../../sandbox/stand-ins/azure.ts";
import { GoogleStandIn } from "../../sandbox/stand-ins/google.ts";
import { readCloudFiles } from "../../shared/inventory/dumps/cloud.ts";
import { readClusterFiles } from "../../shared/inventory/dumps/cluster.ts";
import { dumpOf, judge, LONG_AGO, verdicts } from "../support/judge.ts";
import { workspace } from "../support/run.ts";

const CLOUDS = {
  Google: {
    site: IN_GOOGLE,
    StandIn: GoogleStandIn,
    asCommandLine: (disk) => disk,
    page: (disks, nextPageToken) => ({
      kind: "compute#diskAggregatedList",
      items: { "zones/us-central1-a": { disks } },
      nextPageToken,
    }),
    snapshot: (name, byDriver) => ({
      selfLink: `https://www.googleapis.com/compute/v1/projects/shop-prod/global/snapshots/${name}`,
      status: "READY",
      diskSizeGb: "100",
      storageLocations: ["us-central1"],
      creationTimestamp: LONG_AGO,
      description: byDriver
        ? JSON.stringify({ "kubernetes.io/created-for/volumesnapshotcontent/name": name })
        : "by hand",
    }),
  },
  Azure: {
    site: IN_AZURE,
    StandIn: AzureStandIn,
    page: (value, nextLink) => ({ value, nextLink }),
    asCommandLine: ({ properties: { diskSizeGB, ...properties }, ...disk }) => ({
      ...disk,
      ...properties,
      diskSizeGb: diskSizeGB,
      managedByExtended: null,
    }),
    snapshot: (name, byDriver) => ({
      id: IN_AZURE.diskId("").replace("disks/pvc-", `snapshots/${name}`),
      location: "westeurope",
      diskSizeGB: 100,
      provisioningState: "Succeeded",
      timeCreated: LONG_AGO,
      tags: { "k8s-azure-created-by": "kubernetes-azure-dd", ...(byDriver && { source_volume_id: "gone" }) },
    }),
  },
};

describe.each(Object.entries(CLOUDS))("%s", (_, { site, StandIn, page, asCommandLine, snapshot }) => {
  const scene = new Scene("prod", LONG_AGO, site);
  scene.mounted("web/uploads");
  scene.released("shop/ledger");
  scene.orphan("shop/old");
  scene.mounted("web/lost");
  scene.disks.pop();
  const standIn = new StandIn();
  standIn.load(scene);
  const disks = JSON.parse(JSON.stringify([...standIn.disks.values()]));

  async function reportOf(files, snapshots = [], objects = []) {
    const { write } = workspace();
    const cluster = await readClusterFiles("prod", [
      write("prod", dumpOf({ objects: [...scene.objects, ...objects] })),
    ]);
    const volumes = files.map((content, at) => write(`disks-${at}`, content));
    const cloud = await readCloudFiles({ volumes, snapshots: snapshots.map((it) => write("snapshots", it)) }, [
      cluster,
    ]);
    return judge({ clusters: [cluster], cloud }, { allClusters: true });
  }

  test("the API's answer, the command line's JSON and its YAML give one report", async () => {
    const report = await reportOf([page(disks)]);
    expect(verdicts(report.findings).sort()).toEqual([
      "broken missing-disk",
      "leak orphaned-disk",
      "leak released-volume",
    ]);

    expect(JSON.stringify(report).includes("does not show Azure's locks")).toBe(site === IN_AZURE);

    const listed = disks.map(asCommandLine);
    for (const files of [[listed], [listed.map((disk) => `---\n${dump(disk)}`).join("")], [listed.slice(0, 1), listed]])
      expect(await reportOf(files)).toEqual(report);
  });

  test("one page of several is a gap, in which no disk is missing and none an orphan for sure", async () => {
    const { findings, coverage } = await reportOf([page(disks, "more")]);

    expect(coverage.gaps.join()).toContain("one page of a longer list");
    expect(verdicts(findings)).not.toContain("broken missing-disk");
    expect(verdicts(findings)).not.toContain("leak orphaned-disk");
  });

  test("only a snapshot that the driver took, and that no content object names, is an orphan", async () => {
    const snapshots = [snapshot("left", true), snapshot("named", true), snapshot("manual", false)];
    const snapshotHandle = (snapshots[1].id ?? snapshots[1].selfLink).replace(/^http.*v1\//, "");
    const content = new Scene("x", LONG_AGO).add("snapshot.storage.k8s.io/v1", "VolumeSnapshotContent", "named", {
      spec: { driver: site.driver, deletionPolicy: "Retain" },
      status: { snapshotHandle },
    });
    const { findings } = await reportOf([disks], [snapshots], [content]);

    expect(findings.filter((it) => it.snapshot)).toMatchObject([
      { rule: "orphaned-snapshot", verdict: "leak", snapshot: expect.stringMatching(/\/left$/), monthlyCost: 5 },
    ]);
  });

  test("a list of snapshots given as disks, or a disk with no size, is refused by name", async () => {
    const { sizeGb: _google, diskSizeGb: _azure, ...sizeless } = asCommandLine(disks[0]);

    await expect(reportOf([[snapshot("a")]])).rejects.toThrow(/disks-0.*snapshots/s);
    await expect(reportOf([[sizeless]])).rejects.toThrow(/disks-0.*it has no \w*sizeGb/is);
  });
});
