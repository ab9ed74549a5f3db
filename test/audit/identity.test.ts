import fc from "fast-check";
import { expect, test } from "vitest";
import { localPath } from "../../sandbox/scene.ts";
import { findingsOf, inventoryOf, judge, newScene, verdicts } from "../support/judge.ts";

const csi = (driver, volumeHandle, volumeAttributes = undefined) => ({
  csi: { driver, volumeHandle, volumeAttributes },
});
const nfs = (server, path) => ({ nfs: { server, path } });
const efs = (handle, attributes = undefined) => csi("efs.csi.aws.com", handle, attributes);
const google = (handle) => csi("pd.csi.storage.gke.io", handle);
const azure = (group, name) => `/subscriptions/s1/resourceGroups/${group}/providers/Microsoft.Compute/disks/${name}`;

/** Every way to write the storage called `n`. */
const SPELLINGS = {
  ebs: (n) => [
    csi("ebs.csi.aws.com", `vol-0000000${n}`),
    csi("ebs.csi.eks.amazonaws.com", `vol-0000000${n}`),
    ...["", "aws:///", "aws://us-east-1a/"].map((prefix) => ({
      awsElasticBlockStore: { volumeID: `${prefix}vol-0000000${n}` },
    })),
  ],
  google: (n) => [
    google(`projects/shop/zones/us-central1-a/disks/${n}`),
    google(`projects/UNSPECIFIED/zones/UNSPECIFIED/disks/${n}`),
    google(`projects/1234/zones/multi-zone/disks/${n}`),
    google(`https://www.googleapis.com/compute/v1/projects/shop/zones/us-central1-a/disks/${n}`),
    { gcePersistentDisk: { pdName: n } },
  ],
  azure: (n) => [
    csi("disk.csi.azure.com", azure("rg(1)", n)),
    csi("disk.csi.azure.com", azure("RG%281%29", n).toUpperCase()),
    { azureDisk: { diskName: n, diskURI: azure("Rg(1)", n) } },
  ],
  azureFile: (n) => [
    csi("file.csi.azure.com", `rg#account#${n}###shop`),
    csi("file.csi.azure.com", "by-hand", { shareName: n }),
    { azureFile: { secretName: "key", shareName: n } },
  ],
  smb: (n) => [
    csi("smb.csi.k8s.io", `nas/share#${n}##`, { source: "//nas/share", subDir: n }),
    csi("smb.csi.k8s.io", "by-hand", { source: `//NAS/share/${n}` }),
  ],
  accessPoint: (n) => [
    ...["fs-12345678::", "fs-12345678:/:", "efs:fs-12345678::"].map((prefix) => efs(`${prefix}fsap-${n}`)),
    { ...efs("fs-12345678"), mountOptions: ["tls", `accesspoint=fsap-${n}`] },
  ],
  efsPath: (n) => [
    efs(`fs-87654321:/${n}`),
    efs(`fs-87654321:${n}/:`),
    efs("fs-87654321", { path: `/${n}` }),
    nfs("fs-87654321.efs.us-east-1.amazonaws.com", `/${n}`),
    nfs("us-east-1a.fs-87654321.efs.us-east-1.amazonaws.com", `/${n}`),
  ],
  nfs: (n) => [
    nfs("nas.example", `/exports/${n}`),
    nfs("NAS.example.", `//exports/./${n}/`),
    nfs("nas", `/exports/x/../${n}`),
    nfs("192.0.2.7", `/exports/${n}`),
    csi("nfs.csi.k8s.io", "anything", { Server: "nas.example", share: "/exports", subDir: n }),
  ],
  nodePath: (n) => [
    localPath(`/data/${n}`).source,
    localPath(`/data//${n}/`, "node-1.ec2.internal").source,
    { local: { path: `/data/${n}` }, nodeAffinity: localPath("").source.nodeAffinity },
    { hostPath: { path: `/data/${n}` } },
  ],
};

const USES = {
  volume: (s, source) => s.mounted("web/b", { source, policy: "Retain" }),
  pod: (s, source) => s.pod("web/app", []).spec.volumes.push({ name: "v", ...source }),
  template: (s, source) =>
    s.workload("CronJob", "web/app", []).spec.jobTemplate.spec.template.spec.volumes.push(source),
};

function verdictOf(released, use, more = () => {}) {
  const scene = newScene();
  scene.released("shop/a", { source: released, provisioner: "a.example" });
  use(scene);
  more(scene);
  return judge({ clusters: inventoryOf(scene).clusters }).findings.find(({ claim }) => claim === "shop/a").verdict;
}

test("no other spelling of a storage's name changes a verdict", () => {
  const cases = fc.record({
    kind: fc.constantFrom(...Object.keys(SPELLINGS)),
    use: fc.constantFrom(...Object.keys(USES)),
    picks: fc.tuple(fc.nat(), fc.nat()),
    same: fc.boolean(),
  });
  fc.assert(
    fc.property(cases, ({ kind, use, picks, same }) => {
      const [released, used] = ["a", same ? "a" : "b"].map((name, at) => {
        const spellings = SPELLINGS[kind](name);
        return spellings[picks[at] % spellings.length];
      });
      // A pod has no such fields.
      fc.pre(use === "volume" || !(used.local || used.mountOptions));
      expect(verdictOf(released, (s) => USES[use](s, used))).toBe(same ? "idle" : "leak");
    }),
    { seed: 20_261_225, numRuns: 1500 },
  );
});

test.each([
  [
    "another project",
    google("projects/a/zones/us-east1-b/disks/d"),
    google("projects/b/zones/us-east1-b/disks/d"),
    "leak",
  ],
  [
    "another zone",
    google("projects/a/zones/us-east1-b/disks/d"),
    google("projects/a/zones/us-east1-c/disks/d"),
    "leak",
  ],
  ["another resource group", csi("az", azure("a", "d")), csi("az", azure("b", "d")), "leak"],
  ["another server", nfs("a.example", "/a"), nfs("b.example", "/a"), "leak"],
  ["another file system", efs("fs-11111111::fsap-1"), efs("fs-22222222::fsap-1"), "leak"],
  ["a path in the export's root", nfs("nas", "/"), nfs("nas", "/a"), "idle"],
  ["an access point in its file system", efs("fs-11111111"), efs("fs-11111111::fsap-1"), "idle"],
  ["an access point that may lead to its folder", efs("fs-11111111:/a"), efs("fs-11111111::fsap-1"), "idle"],
  ["a folder that its access point may lead to", efs("fs-11111111::fsap-1"), efs("fs-11111111:/a"), "idle"],
  ["the file system above its access point", efs("fs-11111111::fsap-1"), efs("fs-11111111"), "leak"],
])("a Released PV beside a mount of %s", (_, released, mounted, verdict) => {
  expect(verdictOf(released, (s) => USES.volume(s, mounted))).toBe(verdict);
});

test.each([
  ["/exports/data/web-0", "idle"],
  ["/exports/data", "idle"],
  ["/exports/other", "leak"],
])("a subPathExpr holds every folder that it could become: %s", (path, verdict) => {
  for (const source of [(at) => nfs("nas", at), (at) => ({ hostPath: { path: at } })]) {
    const use = (s) =>
      Object.assign(s.pod("web/app", []).spec, {
        volumes: [{ name: "v", ...source("/exports") }],
        containers: [{ volumeMounts: [{ name: "v", subPathExpr: "data/$(POD_NAME)" }] }],
      });
    expect(verdictOf(source(path), use)).toBe(verdict);
  }
});

test("a doubtful match holds a leak back, but raises no hazard", () => {
  const findings = findingsOf((s) => {
    s.mounted("shop/a", { source: efs("fs-11111111::fsap-1") });
    s.mounted("shop/b", { source: efs("fs-11111111:/b") });
  });

  expect(findings).toEqual([]);
});

test("a pod holds what it mounts and what is above that, on its own node", () => {
  const withMount = (path, node = "node-1") =>
    verdictOf(localPath("/data/a", node).source, (s) => USES.pod(s, { hostPath: { path } }));

  expect(withMount("/data/a/logs")).toBe("idle");
  expect(withMount("/")).toBe("leak");
  expect(withMount("/data")).toBe("leak");
  expect(withMount("/data/a", "node-2")).toBe("leak");
});

test("a node is the same under its name and its host name", () => {
  const rename = (s) => Object.assign(s.objects[0].metadata.labels, { "kubernetes.io/hostname": "worker" });

  expect(verdictOf(localPath("/a", "worker").source, (s) => USES.pod(s, { hostPath: { path: "/a" } }), rename)).toBe(
    "idle",
  );
});

test.each(["inline", "through a PVC"])("an export that is mounted %s holds the folder in its subPath", (how) => {
  const withSubPath = (subPath) =>
    verdictOf(nfs("nas", "/exports/a"), (s) => {
      const source = nfs("nas", "/exports");
      if (how !== "inline") s.bound("web/all", { source, policy: "Retain" });
      const { spec } = s.pod("web/app", how === "inline" ? [] : ["all"]);
      if (how === "inline") spec.volumes.push({ name: "v0", ...source });
      spec.containers[0].volumeMounts = [{ name: "v0", subPath }];
    });

  expect(withSubPath("a")).toBe("idle");
  expect(withSubPath("b")).toBe("leak");
});

test("a host's PVC is idle while a guest cluster's PV has its name as a handle", () => {
  const host = newScene("host");
  const guest = newScene("guest");
  host.bound("tenants/pvc-1", { source: csi("driver.longhorn.io", "pvc-9") });
  guest.mounted("shop/db", { source: csi("driver.harvesterhci.io", "pvc-1") });

  expect(verdicts(judge(inventoryOf(host, guest)).findings)).toEqual(["idle idle-claim"]);
});
