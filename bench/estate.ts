import { Scene } from "../sandbox/scene.ts";

/** Nine in ten chains are mounted. The rest are abandoned claims and Released volumes, in equal parts. */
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

/** About 5 KB as stored: two containers with environment, probes and resources, and a full status. */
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
