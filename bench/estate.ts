import { Scene } from "../sandbox/scene.ts";
import { inventoryOf } from "../test/support/judge.ts";

/**
 * Builds a test cluster with the given number of PVs. Of those, 90% are mounted by pods, 5% are bound to PVCs that no
 * pod uses, and 5% are Released.
 */
export function estateOf(chains, name = "prod") {
  const scene = new Scene(name);
  for (let at = 0; at < chains; at++) {
    const path = `team-${at % 100}/data-app-${at}`;
    if (at % 20 === 0) scene.bound(path);
    else if (at % 20 === 1) scene.released(path);
    else scene.mounted(path);
  }
  return scene;
}

/**
 * Pads a pod to a realistic size, about 5 KB as stored. The pod gets a full status, and two containers with environment
 * variables, probes and resources.
 */
export function realisticPod({ metadata, spec, ...pod }) {
  const probe = { httpGet: { path: "/healthz", port: 8080 }, periodSeconds: 10 };
  const container = (name) => ({
    name,
    image: `registry.example/team/${name}:1.42.0`,
    env: Array.from({ length: 10 }, (_, at) => ({ name: `SETTING_${at}`, value: `value-of-setting-${at}` })),
    ports: [{ containerPort: name === "main" ? 8080 : 9090 }],
    resources: { requests: { cpu: "100m", memory: "256Mi" }, limits: { memory: "512Mi" } },
    livenessProbe: probe,
    readinessProbe: probe,
    volumeMounts: spec.volumes.map(({ name: volume }) => ({ name: volume, mountPath: "/data" })),
  });
  const containers = ["main", "metrics"].map(container);
  const at = metadata.creationTimestamp;
  return {
    ...pod,
    metadata: {
      ...metadata,
      labels: {
        "app.kubernetes.io/name": "app",
        "app.kubernetes.io/instance": metadata.name,
        team: metadata.namespace,
      },
    },
    spec: { ...spec, containers },
    status: {
      phase: "Running",
      conditions: ["Initialized", "Ready", "ContainersReady", "PodScheduled"].map((type) => ({
        type,
        status: "True",
        lastTransitionTime: at,
      })),
      containerStatuses: containers.map(({ name, image }) => ({
        name,
        image,
        imageID: `${image}@sha256:${"0".repeat(64)}`,
        ready: true,
        restartCount: 0,
        state: { running: { startedAt: at } },
      })),
    },
  };
}

/**
 * Converts a Scene (a test cluster and its disks) to the input of the library's `audit` function. In that input, the
 * cloud's `locations` field is named `regions`.
 */
export function libraryInventoryOf(scene) {
  const { clusters, cloud } = inventoryOf(scene);
  return { clusters, cloud: { ...cloud, regions: cloud.locations } };
}
