import { nfsShare } from "../../sandbox/scene.ts";
import { DAY } from "../../shared/util/time.ts";

const FINISHED = { conditions: [{ type: "Complete", status: "True" }], completionTime: "2026-01-05T00:00:00Z" };

export function finishedJob(scene, path, claim) {
  return Object.assign(scene.workload("Job", path, [claim]), { status: FINISHED });
}

export function stoppedDeployment(scene, path, claim) {
  const deployment = scene.workload("Deployment", path, [claim]);
  deployment.spec.replicas = 0;
  return deployment;
}

const ofArgo = (app) => ({ annotations: { "argocd.argoproj.io/tracking-id": `${app}:/PersistentVolumeClaim:x/y` } });
const OF_KAFKA = {
  labels: { "strimzi.io/cluster": "events", "strimzi.io/kind": "Kafka" },
  annotations: { "strimzi.io/delete-claim": "false" },
};

/** Each kind of idle or kept storage that no rule can decide. Each function makes one PVC at `path`. */
export const DEAD_ENDS = {
  "a StatefulSet at zero": {
    path: "paused/data-db-0",
    make: (s, path, options) => [s.statefulSet("paused/db", 0), s.bound(path, options)][1],
  },
  "a finished Job": {
    path: "batch/scratch",
    make: (s, path, options) => [finishedJob(s, "batch/import", "scratch"), s.bound(path, options)][1],
  },
  "a closed preview that was scaled to zero": {
    path: "preview-41/uploads",
    make: (s, path, options) => [stoppedDeployment(s, "preview-41/web", "uploads"), s.bound(path, options)][1],
  },
  "a closed preview whose Argo CD app is gone": {
    path: "preview-42/uploads",
    make: (s, path, options) => s.bound(path, { ...options, claim: ofArgo("preview-42") }),
  },
  "a PVC kept for a Kafka that is gone": {
    path: "streams/data-events-kafka-0",
    make: (s, path, options) => s.bound(path, { ...options, claim: OF_KAFKA }),
  },
  "a PVC in its quiet period": {
    path: "shop/fresh",
    make: (s, path, options) => leftYesterday(s, () => s.bound(path, options)),
  },
};

/** Makes objects that are a day old, and so are in their quiet period. */
export function leftYesterday(scene, make) {
  const { at } = scene;
  scene.at = new Date(Date.now() - DAY);
  const made = make();
  scene.at = at;
  return made;
}

/** Makes every dead end, on cloud disks or on NFS. Returns each one's path and objects. */
export const allDeadEnds = (scene, onNfs = false) =>
  Object.values(DEAD_ENDS).map(({ path, make }) => ({ path, ...make(scene, path, onNfs ? nfsShare(path) : {}) }));
