import { localPath, Scene } from "../sandbox/scene.ts";
import { inventoryOf } from "../test/support/judge.ts";
import { median, report } from "./measure.ts";

const ON_EFS = { source: { csi: { driver: "efs.csi.aws.com", volumeHandle: "fs-0123abcd" } } };
const ON_NFS = { source: { nfs: { server: "files.example", path: "/export" } } };

/** Estates in which each volume could be compared with every other, or with every node. Each adds its nth volume. */
const SHAPES = {
  "live Delete volumes on one EFS handle": { rule: "shared-disk", add: (s, n) => s.mounted(`shop/a-${n}`, ON_EFS) },
  "Released volumes on one NFS path": { rule: "released-volume", add: (s, n) => s.released(`shop/a-${n}`, ON_NFS) },
  "stranded volumes, and as many nodes": {
    rule: "stranded-volume",
    add(s, n) {
      s.add("v1", "Node", `up-${n}`, { metadata: { labels: { "kubernetes.io/hostname": `up-${n}` } } });
      s.bound(`shop/a-${n}`, localPath("/data", `gone-${n}`));
      s.pod(`shop/app-${n}`, [`a-${n}`], "Pending").spec.nodeName = undefined;
    },
  },
};

export async function shapes() {
  const { audit } = await import("../dist/lib/index.js");
  for (const [name, { rule, add }] of Object.entries(SHAPES)) {
    const [small, large] = [2_000, 20_000].map((size) => {
      const scene = new Scene();
      for (let n = 0; n < size; n++) add(scene, n);
      const inventory = inventoryOf(scene);
      return median(
        Array.from({ length: 5 }, () => {
          const before = process.cpuUsage();
          const { findings } = audit(inventory, { asOf: new Date() });
          const { user, system } = process.cpuUsage(before);
          if (!findings.some((finding) => finding.rule === rule)) throw new Error("the audit is wrong");
          return (user + system) / 1e6;
        }),
      );
    });
    const ratio = large / small;
    report(`${name}, 20,000`, `${large.toFixed(2)} s of CPU, ${ratio.toFixed(1)}× that of 2,000`, ratio <= 12);
  }
}
