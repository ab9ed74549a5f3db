import fc from "fast-check";
import { object, workloadSpec } from "./apps.ts";

// Random versions of an app's chart, for the test that forecasts each change and then really makes it.

const CLASS = fc.constantFrom("deleting", "retaining");
const RETENTION = fc.constantFrom("Retain", "Delete");

const CHART = fc.record({
  claims: fc.array(fc.record({ className: CLASS, keep: fc.boolean() }), { minLength: 2, maxLength: 2 }),
  set: fc.record({
    replicas: fc.integer({ min: 2, max: 3 }),
    className: CLASS,
    whenDeleted: RETENTION,
    whenScaled: RETENTION,
  }),
});

const otherClass = (name) => (name === "deleting" ? "retaining" : "deleting");

const EDITS = {
  "a new image": (chart) => Object.assign(chart, { image: "app:2" }),
  "a renamed PVC": ({ claims }) => Object.assign(claims[0], { name: "renamed" }),
  "a dropped PVC": ({ claims }) => Object.assign(claims[1], { isRendered: false, isMounted: false }),
  "a PVC that is no longer mounted": ({ claims }) => Object.assign(claims[0], { isMounted: false }),
  "a keep that comes too late": ({ claims }) => Object.assign(claims[1], { name: "kept", keep: true }),
  "a name prefix": (chart) => Object.assign(chart, { prefix: "prod-" }),
  "a renamed Deployment": (chart) => Object.assign(chart, { web: "site" }),
  "a dropped StatefulSet": ({ set }) => Object.assign(set, { isRendered: false }),
  "a scale-down": ({ set }) => Object.assign(set, { replicas: 1 }),
  "a scale-down with another policy": ({ set }) =>
    Object.assign(set, { replicas: 1, whenScaled: set.whenScaled === "Delete" ? "Retain" : "Delete" }),
  "a PVC's new class": ({ claims }) => Object.assign(claims[0], { className: otherClass(claims[0].className) }),
  "a template's new class": ({ set }) => Object.assign(set, { className: otherClass(set.className) }),
};

const claimSpec = (storageClassName) => ({
  storageClassName,
  accessModes: ["ReadWriteOnce"],
  resources: { requests: { storage: "1Gi" } },
});

function render(namespace, { prefix = "", web = "web", image = "app:1", claims, set }) {
  const metadata = { labels: { chart: "app" } };
  const named = claims.map((claim, at) => ({ ...claim, name: prefix + (claim.name ?? `files${at}`) }));
  const mounts = named
    .filter((it) => it.isMounted !== false)
    .map(({ name }) => ({ persistentVolumeClaim: { claimName: name } }));
  const spec = { ...workloadSpec(prefix + web, mounts), strategy: { type: "Recreate" } };
  spec.template.spec.containers[0].image = image;
  const { replicas, className, whenDeleted, whenScaled } = set;
  return [
    object("apps/v1", "Deployment", namespace, prefix + web, { metadata, spec }),
    ...named
      .filter((it) => it.isRendered !== false)
      .map(({ name, keep, className }) =>
        object("v1", "PersistentVolumeClaim", namespace, name, {
          metadata: { ...metadata, annotations: keep ? { "helm.sh/resource-policy": "keep" } : {} },
          spec: claimSpec(className),
        }),
      ),
    ...(set.isRendered === false
      ? []
      : [
          object("apps/v1", "StatefulSet", namespace, `${prefix}db`, {
            metadata,
            spec: {
              ...workloadSpec(`${prefix}db`, []),
              replicas,
              podManagementPolicy: "Parallel",
              persistentVolumeClaimRetentionPolicy: { whenDeleted, whenScaled },
              volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claimSpec(className) }],
            },
          }),
        ]),
  ];
}

/** Makes one app for each kind of edit. Each has that edit, and one more at random. */
export function randomChanges(tool, seed) {
  const names = Object.keys(EDITS);
  const samples = fc.sample(fc.tuple(CHART, fc.constantFrom(...names)), {
    numRuns: names.length,
    seed,
    unbiased: true,
  });
  return samples.map(([chart, extra], at) => {
    const namespace = `${tool}-${at}`;
    const edits = [...new Set([names[at], extra])];
    const next = structuredClone(chart);
    for (const edit of edits) EDITS[edit](next);
    return { namespace, edits, set: chart.set, from: render(namespace, chart), to: render(namespace, next) };
  });
}
