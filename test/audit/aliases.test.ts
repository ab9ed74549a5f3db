import { expect, test } from "vitest";
import { ALIASES, byHand, cephFolder, csi, provisioned, SYSTEMS, uuidOf } from "../support/aliases.ts";
import { findingsOf, inventoryOf, judge, newScene, textOf } from "../support/judge.ts";

const verdictsByClaim = (findings) =>
  Object.fromEntries(findings.filter(({ verdict }) => verdict !== "at-risk").map((it) => [it.claim, it.verdict]));
const CEPH_FS = SYSTEMS.CephFS.dynamic;

test.each(ALIASES)("%s: the shared PV is idle and at risk, and its neighbour is a leak", (_, dynamic, alias) => {
  let copy;
  const findings = findingsOf((s) => {
    s.bound("media/library", provisioned(dynamic("library")));
    s.bound("media/scratch", provisioned(dynamic("scratch")));
    copy = s.mounted("render/library", byHand(alias("library")));
  });

  expect(verdictsByClaim(findings)).toEqual({ "media/library": "idle", "media/scratch": "leak" });
  expect(findings.find(({ verdict }) => verdict === "idle").summary).toContain(copy.name);
  expect(findings.filter(({ rule }) => rule === "shared-disk")).toMatchObject([{ claim: "media/library" }]);
});

test.each(ALIASES)(
  "%s: the only PV of its StorageClass is idle, though its alias is in another cluster",
  (_, dynamic, alias) => {
    const prod = newScene();
    const staging = newScene("staging");
    prod.released("media/library", provisioned(dynamic("library")));
    staging.mounted("render/library", byHand(alias("library")));

    expect(verdictsByClaim(judge(inventoryOf(prod, staging)).findings)).toEqual({ "media/library": "idle" });
  },
);

test.each(ALIASES)("%s: an unused hand-made PV on live data is idle", (_, dynamic, alias) => {
  const findings = findingsOf((s) => {
    s.mounted("media/library", provisioned(dynamic("library")));
    s.released("render/library", byHand(alias("library")));
  });

  expect(verdictsByClaim(findings)).toEqual({ "render/library": "idle" });
});

test.each(ALIASES)("%s: a hand-made PV on other data in the same pool hides no leak", (_, dynamic, alias) => {
  const findings = findingsOf((s) => {
    s.add("storage.k8s.io/v1", "StorageClass", "shared", { reclaimPolicy: "Retain", parameters: { shelf: "tank" } });
    s.released("media/library", provisioned(dynamic("library")));
    s.mounted("render/other", byHand(alias("other")));
  });

  expect(verdictsByClaim(findings)).toEqual({ "media/library": "leak" });
});

test("a copy of a PV's YAML counts as hand-made, though it kept the StorageClass and the provisioner's annotation", () => {
  const findings = findingsOf((s) => {
    const source = SYSTEMS.JuiceFS.dynamic("library");
    s.released("media/library", provisioned(source));
    const copy = s.mounted("render/library", provisioned({ csi: { ...source.csi, volumeHandle: "copy" } }));
    copy.volume.metadata.name = copy.claim.spec.volumeName = "library-copy";
  });

  expect(verdictsByClaim(findings)).toEqual({ "media/library": "idle" });
});

test("a clone whose attributes name its source does not hide that source's alias", () => {
  const findings = findingsOf((s) => {
    s.released("media/library", provisioned(CEPH_FS("library")));
    s.mounted("media/clone", provisioned({ csi: { ...CEPH_FS("library").csi, volumeHandle: "clone" } }));
    s.mounted("render/library", byHand(cephFolder(CEPH_FS("library").csi.volumeAttributes.subvolumePath)));
  });

  expect(verdictsByClaim(findings)).toEqual({ "media/library": "idle" });
});

test.each([
  ["one folder", cephFolder("/shared", "a"), cephFolder("shared/", "b"), "idle"],
  ["a folder, and one in use beneath it", cephFolder("/"), cephFolder("/shared/a"), "idle"],
  ["two folders", cephFolder("/shared/a"), cephFolder("/shared/b"), "leak"],
  [
    "one bucket",
    csi("s3.example", "a", { bucketName: "logs" }),
    csi("s3.example", "b", { bucketName: "logs" }),
    "idle",
  ],
  ["two buckets", csi("s3.example", "a", { bucketName: "old" }), csi("s3.example", "b", { bucketName: "new" }), "leak"],
])("of two hand-made PVs on %s, the unused one is judged by the other", (_, unused, used, verdict) => {
  const findings = findingsOf((s) => {
    s.released("shop/unused", byHand(unused));
    s.mounted("shop/used", byHand(used));
  });

  expect(verdictsByClaim(findings)).toEqual({ "shop/unused": verdict });
});

test("a pod that names a PV's folder inline, or as a subPath of a wider PV, refers to it", () => {
  const findings = findingsOf((s) => {
    s.released("media/inline", provisioned(CEPH_FS("inline")));
    s.pod("render/direct", []).spec.volumes = [{ name: "v", ...SYSTEMS.CephFS.aliases["an in-tree source"]("inline") }];
    s.released("media/within", provisioned(SYSTEMS.JuiceFS.dynamic("within")));
    s.bound("render/all", byHand(csi("csi.juicefs.com", "all")));
    s.pod("render/part", ["all"]).spec.containers[0].volumeMounts = [{ name: "v0", subPath: "media-within" }];
  });

  expect(verdictsByClaim(findings)).toEqual({ "media/inline": "idle", "media/within": "idle" });
});

const nfs = (path) => ({ nfs: { server: "files.example", path } });

test.each([
  ["CephFS", CEPH_FS("old"), cephFolder("/volumes/csi")],
  ["JuiceFS", SYSTEMS.JuiceFS.dynamic("old"), csi("csi.juicefs.com", "all")],
  ["NFS", nfs(`/export/pvc-${uuidOf("old")}`), nfs("/export")],
])("on %s, a live pod that mounts a folder above a leak is named, and the verdict stays", (_, own, above) => {
  const findingsWith = (phase) =>
    findingsOf((s) => {
      s.released("media/old", provisioned(own));
      s.bound("tools/all", byHand(above));
      s.pod("tools/browser", ["all"], phase);
    }).find(({ claim }) => claim === "media/old");

  expect(findingsWith("Running")).toMatchObject({ verdict: "leak", actions: expect.arrayContaining(["delete"]) });
  expect(textOf(findingsWith("Running"))).toContain("Pod tools/browser, through PVC tools/all");
  expect(textOf(findingsWith("Succeeded"))).not.toContain("tools/browser");
});

test("no attribute's value reaches a report, since it may be a secret", () => {
  const attributes = { path: "/data", token: "hunter2-0123456789" };
  const findings = findingsOf((s) => {
    s.released("media/library", provisioned(csi("csi.vault.example", "a", attributes)));
    s.mounted("render/library", byHand(csi("csi.vault.example", "b", attributes)));
  });

  expect(verdictsByClaim(findings)).toEqual({ "media/library": "idle" });
  expect(JSON.stringify(findings)).not.toContain("hunter2");
});

test.each([
  ["no StorageClass", { className: "" }, {}],
  ["the same StorageClass and a generated name", {}, {}],
  ["staticVolume in capitals", {}, { staticVolume: "True" }],
])("a copy of a PV that kept its provisioner's annotation, with %s, still shares its data", (_, options, more) => {
  const subPath = `pvc-${uuidOf("library")}`;
  const findings = findingsOf((s) => {
    s.bound("shop/library", provisioned(csi("csi.juicefs.com", subPath, { subPath })));
    s.at = new Date(s.at.getTime() + 1000);
    s.mounted("render/library", { ...provisioned(csi("csi.juicefs.com", "copy", { subPath, ...more })), ...options });
  });

  expect(findings.filter(({ rule }) => rule === "idle-claim")).toMatchObject([{ claim: "shop/library" }]);
});

test("a pod's inline CSI PV on a PV's folder keeps that PV from being a leak", () => {
  const findings = findingsOf((s) => {
    s.bound("shop/library", provisioned(csi("csi.juicefs.com", uuidOf("library"), { subPath: "media-library" })));
    const inline = { driver: "csi.juicefs.com", volumeAttributes: { subPath: "media-library" } };
    s.pod("render/app", []).spec.volumes.push({ name: "data", csi: inline });
  });

  expect(findings).toMatchObject([{ claim: "shop/library", verdict: "idle" }]);
});
