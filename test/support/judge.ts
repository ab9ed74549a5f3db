import { Scene } from "../../sandbox/scene.ts";
import { toCustomObject } from "../../shared/kubernetes/objects/custom.ts";
import { addTo, emptyCluster, KINDS, reduce } from "../../shared/kubernetes/objects/kinds.ts";
import { toWorkload } from "../../shared/kubernetes/objects/workloads.ts";
import { toDisk, toSnapshot } from "../../shared/providers/aws/ebs.ts";
import { audit } from "../../shared/providers/registry.ts";

export const AS_OF = new Date("2026-12-01T00:00:00Z");
export const LONG_AGO = new Date("2026-08-01T00:00:00Z");
export const MINUTES_AGO = new Date("2026-11-30T23:57:00Z");

export const newScene = (name = "prod") => new Scene(name, LONG_AGO);

/** Converts test clusters and their disks into the inventory that a successful live read would return. */
export function inventoryOf(...scenes) {
  const clusters = scenes.map(({ name, objects }) => {
    const cluster = { ...emptyCluster(name), volumeSnapshots: [], customObjects: [], customKinds: [] };
    for (const object of objects) {
      const kind = KINDS.find(
        ({ kind, group }) =>
          kind === object.kind && (!object.apiVersion.includes(".") || object.apiVersion.startsWith(group)),
      );
      if (kind) addTo(cluster, kind, reduce(kind, object));
      else {
        const [group] = object.apiVersion.split("/");
        addTo(cluster, { list: "customObjects" }, toCustomObject(object, object.kind, group));
        addTo(cluster, { list: "workloads" }, toWorkload(object, object.kind));
        cluster.customKinds.push({ group, kind: object.kind, plural: `${object.kind.toLowerCase()}s` });
      }
    }
    return cluster;
  });
  const disks = scenes.flatMap((scene) => scene.disks.map((disk) => toDisk(disk)));
  const snapshots = scenes.flatMap((scene) => scene.snapshots.map((snapshot) => toSnapshot(snapshot, "us-east-1")));
  return { clusters, cloud: { locations: ["us-east-1"], disks, snapshots, otherClusters: [], unread: [] } };
}

export const judge = (inventory, options = {}) => audit(inventory, { asOf: AS_OF, ...options });

/** Audits one test cluster, which `arrange` sets up, and returns the findings. */
export function findingsOf(arrange, options = {}) {
  const scene = newScene();
  arrange(scene);
  return judge(inventoryOf(scene), options).findings;
}

export const verdicts = (findings) => findings.map(({ rule, verdict }) => `${verdict} ${rule}`);

export const textOf = ({ summary, evidence, remedy, prevention }) =>
  [summary, ...evidence, remedy, prevention].join("\n");

/**
 * Returns a copy of the inventory in which the named list is empty and marked as unread, as after a failed API call.
 */
export function withUnread(inventory, list, at = 0) {
  const copy = structuredClone(inventory);
  const holder = list in copy.clusters[at] ? copy.clusters[at] : copy.cloud;
  holder[list === "clusters" ? "otherClusters" : list] = [];
  holder.unread.push({ list, why: "failed", reason: `listing ${list} failed` });
  return copy;
}

export const dumpOf = ({ objects }) => ({
  apiVersion: "v1",
  items: objects,
  kind: "List",
  metadata: { resourceVersion: "" },
});

export const KEEP_LABEL = { labels: { "pv-auditor/keep": "" } };
