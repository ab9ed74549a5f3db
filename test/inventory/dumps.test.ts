import { mkdirSync, mkdtempSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { dump } from "js-yaml";
import { describe, expect, test } from "vitest";
import { readCloudFiles } from "../../shared/inventory/dumps/cloud.ts";
import { readClusterFiles } from "../../shared/inventory/dumps/cluster.ts";
import { dumpOf, judge, newScene, verdicts } from "../support/judge.ts";
import { workspace } from "../support/run.ts";

function estate() {
  const scene = newScene();
  scene.mounted("web/uploads");
  scene.released("shop/ledger", { gib: 200 });
  scene.bound("shop/left", { gib: 50 });
  scene.orphan("café/данные");
  return scene;
}

const scene = estate();
const list = dumpOf(scene);
const volumes = JSON.parse(JSON.stringify({ Volumes: scene.disks }));
const pretty = (value) => JSON.stringify(value, null, 4);
const yaml = (value) => dump(JSON.parse(JSON.stringify(value)), { sortKeys: true });
const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");

async function reportOf(clusterFiles, volumeFiles = [volumes], snapshotFiles = []) {
  const { write } = workspace();
  const saved = (prefix, contents) => contents.map((content, index) => write(`${prefix}-${index}.txt`, content));
  const cluster = await readClusterFiles("prod", saved("cluster", clusterFiles));
  const cloud = await readCloudFiles(
    { volumes: saved("volumes", volumeFiles), snapshots: saved("snapshots", snapshotFiles) },
    [cluster],
  );
  return judge({ clusters: [cluster], cloud }, { allClusters: true });
}

const rawLists = [...new Set(scene.objects.map(({ kind }) => kind))].map((kind) => {
  const objects = scene.objects.filter((object) => object.kind === kind);
  return {
    kind: `${kind}List`,
    apiVersion: objects[0].apiVersion,
    metadata: {},
    items: objects.map(({ kind: _kind, apiVersion: _version, ...item }) => item),
  };
});

const SAVED = {
  "as YAML": yaml,
  "with CRLF": (value) => yaml(value).replaceAll("\n", "\r\n"),
  "with a byte-order mark": (value) => `\ufeff${pretty(value)}`,
  "by PowerShell, as UTF-16": (value) => utf16(pretty(value).replaceAll("\n", "\r\n")),
  "as big-endian UTF-16 YAML": (value) => utf16(yaml(value)).swap16(),
};

describe("gives the same report as a clean dump", () => {
  test("which has three leaks and no gap", async () => {
    expect(await reportOf([list])).toMatchObject({
      totals: { leak: { count: 3, monthlyCost: 28 } },
      coverage: { complete: true },
    });
  });

  test.each(Object.entries(SAVED))("saved %s", async (_, save) => {
    expect(await reportOf([save(list)], [save(volumes)])).toEqual(await reportOf([list]));
  });

  test.each([
    ["a file for each object", scene.objects],
    ["several YAML documents, some empty", [`---\n${scene.objects.map(yaml).join("---\n")}---\n# the end\n`]],
    ["one command's JSON appended to another's", [scene.objects.map(pretty).join("\n")]],
    ["a bare array", [scene.objects]],
    ["raw API lists whose items have no kind", rawLists],
    ["files that overlap", [list, dumpOf({ objects: scene.objects.slice(2) })]],
    [
      "an empty list beside the rest",
      [list, { kind: "List", items: [] }, { kind: "JobList", apiVersion: "batch/v1", items: null }],
    ],
    [
      "unknown kinds and fields",
      [
        dumpOf({
          objects: [
            ...scene.objects.map((object) => ({ ...object, future: [1] })),
            { apiVersion: "x.io/v1", kind: "Pod", metadata: { name: "a", uid: "1" }, spec: { size: 1 } },
          ],
        }),
      ],
    ],
  ])("from %s", async (_, files) => {
    expect(await reportOf(files)).toEqual(await reportOf([list]));
  });

  test.each([
    ["--query PVs", [volumes.Volumes]],
    [
      "yaml-stream pages",
      [yaml([{ Volumes: volumes.Volumes.slice(0, 2), NextToken: "x" }, { Volumes: volumes.Volumes.slice(2) }])],
    ],
    ["the same file twice", [volumes, volumes]],
  ])("with disks from %s", async (_, files) => {
    expect(await reportOf([list], files)).toEqual(await reportOf([list]));
  });

  test("through the command line, from standard input and under any file name", async () => {
    const { cli, write } = workspace();
    const flags = [
      "--volumes-file",
      write("my disks (1)", volumes),
      "--all-clusters",
      "--as-of",
      "2026-12-01",
      "--format",
      "json",
    ];
    const clean = await reportOf([list]);

    expect(
      JSON.parse((await cli(["audit", "--cluster-file", "prod=-", ...flags], { input: yaml(list) })).stdout),
    ).toEqual(clean);
    expect(JSON.parse((await cli(["audit", "--cluster-file", write("prod.v2", list), ...flags])).stdout)).toEqual(
      clean,
    );
    expect(
      JSON.parse((await cli(["audit", "--cluster-file", write("env=a.json", list), ...flags])).stdout).findings[0]
        .cluster,
    ).toBe("env=a");
  });
});

describe("what a dump leaves out is unknown, never a leak", () => {
  const without = (test) => dumpOf({ objects: scene.objects.filter((object) => !test(object)) });
  const ownedPod = {
    ...scene.objects.find(({ kind }) => kind === "Pod"),
    metadata: { namespace: "a", name: "b", uid: "1", ownerReferences: [{ apiVersion: "apps/v1", kind: "ReplicaSet" }] },
  };

  test.each([
    ["no pods", [without(({ kind }) => kind === "Pod")], [volumes], ["released-volume"]],
    ["no nodes", [without(({ kind }) => kind === "Node")], [volumes], ["released-volume", "abandoned-claim"]],
    ["leaves out replicasets", [list, ownedPod], [volumes], ["released-volume"]],
    ["namespaces were left out", [without(({ metadata }) => metadata.namespace === "web")], [volumes], []],
    ["PVs were left out", [without(({ kind }) => kind === "PersistentVolume")], [volumes], []],
    [
      "continue token",
      rawLists.map((raw) => (raw.kind === "PodList" ? { ...raw, metadata: { continue: "x" } } : raw)),
      [volumes],
      [],
    ],
    ["NextToken", [list], [{ ...volumes, NextToken: "x" }], ["released-volume", "abandoned-claim"]],
  ])("%s", async (gap, clusterFiles, volumeFiles, leaks) => {
    const { findings, coverage } = await reportOf(clusterFiles, volumeFiles);

    expect(coverage.gaps).toContainEqual(expect.stringContaining(gap));
    expect(findings.filter(({ verdict }) => verdict === "leak").map(({ rule }) => rule)).toEqual(leaks);
  });

  test("pods saved without -A say nothing of other namespaces, and still speak for their own", async () => {
    const more = estate();
    more.bound("web/left");
    const objects = more.objects.filter(({ kind, metadata }) => kind !== "Pod" || metadata.namespace === "web");
    const { findings, coverage } = await reportOf([objects], []);

    expect(Object.fromEntries(findings.map(({ claim, verdict }) => [claim, verdict]))).toEqual({
      "web/left": "leak",
      "shop/left": "unknown",
      "shop/ledger": "unknown",
    });
    expect(coverage.gaps).toEqual([expect.stringContaining("pods only from namespace web")]);
  });

  test.each([
    ["pods name PVCs", ({ kind }) => kind === "Pod"],
    ["kubectl get all", ({ kind, metadata }) => kind === "Pod" && metadata.namespace === "kube-system"],
  ])("a dump with no storage is no all-clear: %s", async (gap, keeps) => {
    expect((await reportOf([scene.objects.filter(keeps)], [])).coverage.gaps).toEqual([expect.stringContaining(gap)]);
  });

  test("no snapshot contents", async () => {
    const Snapshots = [newScene().snapshot({ CSIVolumeSnapshotName: "a" })];
    const { findings, coverage } = await reportOf([list], [volumes], [{ Snapshots }]);

    expect(findings.find(({ snapshot }) => snapshot)).toMatchObject({ verdict: "unknown", monthlyCost: 5 });
    expect(coverage.gaps).toEqual([expect.stringContaining("no volumesnapshotcontents")]);
  });

  test("but it is no gap where no finding depends on it", async () => {
    const released = scene.objects.find(({ status }) => status?.phase === "Released");
    const { findings, coverage } = await reportOf([released], []);
    expect(verdicts(findings)).toEqual(["leak released-volume"]);
    expect(coverage.complete).toBe(true);
  });
});

describe("is refused, naming the file and the cause", () => {
  const bomb = [
    "a0: &a0 [x, x, x, x, x, x, x, x, x]",
    ...Array.from({ length: 12 }, (_, at) => `a${at + 1}: &a${at + 1} [${Array(9).fill(`*a${at}`)}]`),
  ].join("\n");
  const volume = scene.objects.find(({ kind }) => kind === "PersistentVolume");

  test.each([
    ["empty", " \n"],
    ["empty", "# nothing\n"],
    ["cut off", pretty(list).slice(0, 3000)],
    ["cut off", yaml(list).split("\n").slice(0, 60).join("\n")],
    ["not valid JSON near line 2", '{\n"kind": "List",, }'],
    ["a table", "NAME    CAPACITY   STATUS\npvc-1   1Gi        Bound\n"],
    ["Pass this file with --volumes-file", volumes],
    ["an archive \\(gz\\)", gzipSync(pretty(list))],
    ["objects have no kind", rawLists[0].items],
    ["objects have no kind", { items: rawLists[0].items }],
    ["--output-directory", `${pretty(rawLists[0])}\n==== START logs for container a ====\nhello\n`],
    ...["apps/v1 StatefulSet", "v1 Service", "example.org/v1 Database"].map((type) => [
      "never applied.*lint",
      { apiVersion: type.split(" ")[0], kind: type.split(" ")[1], metadata: { name: "db" }, spec: {} },
    ]),
    ["a kubeconfig", { kind: "Config", contexts: [] }],
    ["does not hold Kubernetes objects", "error: You must be logged in to the server"],
    ["a Status from the API server", { kind: "Status", code: 403 }],
    ["creationTimestamp is not a time", { ...volume, metadata: { name: "a", creationTimestamp: "yesterday" } }],
    ["the wrong type", { ...volume, metadata: { ...volume.metadata, finalizers: 7 } }],
    ["nested deeper than the limit", `${"[".repeat(5000)}${"]".repeat(5000)}`],
    ["expand to too much data", bomb],
    ["nested deeper than the limit", "a: &a [*a]"],
  ])("a cluster file: %s", async (cause, content) => {
    await expect(reportOf([content])).rejects.toMatchObject({
      name: "InputError",
      message: expect.stringMatching(new RegExp(`cluster-0.txt: .*${cause}`)),
    });
  });

  test.each([
    ["Pass this file with --cluster-file", list],
    ["Pass this file with --snapshots-file", { Snapshots: [] }],
    ["no list of disks", { Reservations: [] }],
    ["it has no VolumeType", { Volumes: [{ ...volumes.Volumes[0], VolumeType: undefined }] }],
    ["a table", "VOLUMES\tus-east-1a\t2026-01-01\n"],
  ])("a PVs file: %s", async (cause, content) => {
    await expect(reportOf([list], [content])).rejects.toThrow(new RegExp(`volumes-0.txt: .*${cause}`));
  });

  test("two versions of one object", async () => {
    await expect(reportOf([list, { ...volume, status: { phase: "Released" } }])).rejects.toThrow(
      /differs between .*cluster-0.txt and .*cluster-1.txt/,
    );
  });

  test("on the command line, with exit status 2 and one line", async () => {
    const { cli, write, folder } = workspace();
    truncateSync(write("huge.json", "{"), 501 * 2 ** 20);

    for (const [file, cause] of [
      ["huge.json", "it is over the limit of 500 MiB"],
      ["absent.json", "there is no such file"],
      [mkdtempSync(join(folder, "empty-")), "it is a folder with no dump"],
    ])
      expect(await cli(["audit", "--cluster-file", file])).toEqual({
        status: 2,
        stdout: "",
        stderr: expect.stringMatching(new RegExp(`^pv-auditor: ${file}: ${cause}.*\n$`)),
      });
  });
});

test("an object of any kind in a dump may name a PVC, but a schema or an old revision does not", async () => {
  const verdictWith = async (apiVersion, kind, spec) => {
    const object = { apiVersion, kind, metadata: { namespace: "shop", name: "a", uid: "1" }, spec };
    return (await reportOf([list, object])).findings.find(({ claim }) => claim === "shop/left").verdict;
  };

  expect(await verdictWith("example.org/v1", "Backup", { target: { claimName: "left" } })).toBe("idle");
  expect(await verdictWith("v1", "ReplicationController", { claimName: "left" })).toBe("idle");
  expect(await verdictWith("example.org/v1", "Schema", { claimName: { type: "string" } })).toBe("leak");
  expect(await verdictWith("apps/v1", "ControllerRevision", { claimName: "left" })).toBe("leak");
  expect(
    await verdictWith("example.org/v1", "Table", { csi: { driver: "efs.csi.aws.com" }, mountOptions: "a,b" }),
  ).toBe("leak");
  expect(await verdictWith("example.org/v1", "StatefulSet", { volumeClaimTemplates: [{ spec: {} }] })).toBe("leak");
});

describe("a folder", () => {
  function bundle() {
    const shell = workspace();
    mkdirSync(join(shell.folder, "prod/shop/app"), { recursive: true });
    for (const raw of rawLists) shell.write(`prod/shop/${raw.kind}.json`, raw);
    shell.write("prod/shop/app/logs.txt", '{"kind":"Pod", and no more');
    shell.write("prod/version.yaml", "apiVersion: troubleshoot.sh/v1beta2\nkind: SupportBundle\n");
    shell.write("prod/errors.json", ["forbidden"]);
    shell.write("prod/chart.yaml", 'apiVersion: v1\nkind: Pod\nmetadata:\n  name: {{ include "x" . }}-a\n');
    shell.write("prod/audit.json", '{"kind":"Event","apiVersion":"audit.k8s.io/v1"}\n{"kind":"Ev');
    shell.write("prod/custom-resource-definitions.json", { metadata: {}, items: [{ metadata: { uid: "1" } }] });
    shell.write("prod/pods-errors.json", "null");
    shell.write("prod/core.gz", gzipSync("core"));
    return shell;
  }

  test("is one cluster, and what is not Kubernetes is skipped and counted", async () => {
    const { report, write } = bundle();
    const flags = ["--volumes-file", write("disks", volumes), "--all-clusters", "--as-of", "2026-12-01"];
    const result = await report("--cluster-file", "prod/", ...flags);

    expect(result).toMatchObject(await reportOf([list]));
    expect(result.stderr).toContain(`read ${rawLists.length} files, and skipped 8`);
  });

  test.each([
    ["has a file for each namespace", { "pods/shop.json": { kind: "PodList", apiVersion: "v1", items: [] } }, "leak"],
    ["has no file for the PVC's namespace", {}, "unknown"],
    ["has an empty file", { "pods/shop.json": "" }, "unknown"],
    ["has a warning before the list", { "pods/shop.json": 'Warning: old\n{"items": []}' }, "unknown"],
    ["reports a failure", { "pods/shop.json": [], "deployments-errors.json": { shop: "forbidden" } }, "unknown"],
  ])("that saves pods by namespace and %s", async (_, files, verdict) => {
    const { report, write, folder } = workspace();
    const scene = newScene();
    scene.bound("shop/left");
    scene.pod("kube-system/dns", []);
    const { items } = dumpOf(scene);
    const listOf = (holds) => ({ kind: "List", items: items.filter(holds) });
    mkdirSync(join(folder, "prod/pods"), { recursive: true });
    const whole = {
      "storage.json": listOf(({ kind }) => kind !== "Pod"),
      "pods/kube-system.json": listOf(({ kind, metadata }) => kind === "Pod" && metadata.namespace === "kube-system"),
    };
    for (const [file, content] of Object.entries({ ...whole, ...files })) write(`prod/${file}`, content);

    expect((await report("--cluster-file", "prod", "--as-of", "2026-12-01")).findings).toMatchObject([{ verdict }]);
  });

  test.each([
    ["cut off", pretty(rawLists[0]).slice(0, 200)],
    ["never applied", { apiVersion: "apps/v1", kind: "StatefulSet", metadata: { name: "db" } }],
    ["no kind", rawLists[0].items],
  ])("never skips a dump that it cannot use: %s", async (cause, content) => {
    const { cli, write } = bundle();
    write("prod/sets.json", content);

    expect(await cli(["audit", "--cluster-file", "prod"])).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(new RegExp(`sets.json: .*${cause}`)),
    });
  });
});
