import fc from "fast-check";
import { expect, test } from "vitest";
import { localPath } from "../../sandbox/scene.ts";
import { isWaste } from "../../shared/model/report.ts";
import { DAY } from "../../shared/util/time.ts";
import { AS_OF, inventoryOf, judge, KEEP_LABEL, newScene, withUnread } from "../support/judge.ts";

const SEEDED = { seed: 20_261_201, numRuns: 250 };

const SUBJECTS = {
  mounted: (s, path) => s.mounted(path),
  bound: (s, path) => s.bound(path),
  released: (s, path) => s.released(path),
  unreclaimed: (s, path) => s.released(path, { policy: "Delete" }),
  local: (s, path) => s.bound(path, localPath(`/${path}`)),
  orphan: (s, path) => ({ id: s.orphan(path).VolumeId }),
  snapshot: (s, path) => ({ snapshot: s.snapshot({ CSIVolumeSnapshotName: path }).SnapshotId }),
};

const alias = (scene, { id, name }) =>
  id && name && scene.released("imports/alias", { source: { csi: { driver: "ebs.csi.aws.com", volumeHandle: id } } });

const claimIn = (scene, index) =>
  scene.objects.find(({ metadata }) => metadata.namespace === `ns${index}` && metadata.name === "data-db-1");
const writer = (manager, field) => ({ manager, fieldsV1: { "f:spec": { [`f:${field}`]: {} } } });

/** Each takes the subject's own scene, the subject, and the other cluster's scene. */
const REFERRERS = {
  pod: (s, { index }) => s.pod(`ns${index}/pod-${s.objects.length}`, ["data-db-1"], "Succeeded"),
  cronJob: (s, { index }) => s.workload("CronJob", `ns${index}/cron`, ["data-db-1"]),
  parkedSet: (s, { index }) => s.statefulSet(`ns${index}/db`, 0),
  smallSet: (s, { index }) => s.statefulSet(`ns${index}/db`, 1),
  autoscaler: (s, { index }) =>
    s.add("autoscaling/v2", "HorizontalPodAutoscaler", `ns${index}/db`, {
      spec: { scaleTargetRef: { kind: "StatefulSet", name: "db" }, maxReplicas: 5 },
    }),
  waiting: (s, { index, name }) =>
    s.add("v1", "PersistentVolumeClaim", `ns${index}/waiting`, { spec: { volumeName: name } }),
  keptNamespace: (s, { index }) =>
    Object.assign(s.objects.find(({ metadata }) => metadata.name === `ns${index}`)?.metadata ?? {}, KEEP_LABEL),
  keptDisk: (s, { id }) =>
    s.disks.find(({ VolumeId }) => VolumeId === id)?.Tags.push({ Key: "pv-auditor/keep", Value: "" }),
  attached: (s, { id }) =>
    Object.assign(s.disks.find(({ VolumeId }) => VolumeId === id) ?? {}, {
      State: "in-use",
      Attachments: [{ InstanceId: "i-1" }],
    }),
  attachment: (s, { name }) =>
    s.add("storage.k8s.io/v1", "VolumeAttachment", `csi-${name}`, {
      spec: { nodeName: "node-1", source: { persistentVolumeName: name } },
      status: { attached: true },
    }),
  snapshotting: (s, { id }) => s.snapshot({}, { VolumeId: id, State: "pending" }),
  content: (s, { id, snapshot }) =>
    s.add("snapshot.storage.k8s.io/v1", "VolumeSnapshotContent", `c-${id}`, {
      spec: { source: { volumeHandle: id, snapshotHandle: snapshot } },
    }),
  inline: (s, { index, id }) =>
    s.pod(`ns${index}/inline`, []).spec.volumes.push({ awsElasticBlockStore: { volumeID: id } }),
  share: (s, { index }) => claimIn(s, index)?.spec.accessModes.push("ReadWriteMany"),
  savedCopy: (s, { index }) =>
    Object.assign(claimIn(s, index)?.metadata ?? {}, { annotations: { saved: "apiVersion: a/v1\nkind: App" } }),
  namedInSpec: (s, { index }) =>
    s.add("a.example/v1", "Model", `ns${index}/model`, { spec: { uri: "pvc://data-db-1/x" } }),
  retainSet: (s, { name }) =>
    Object.assign(s.objects.find(({ metadata }) => metadata.name === name)?.metadata ?? {}, {
      managedFields: [writer("provisioner", "accessModes"), writer("failover", "persistentVolumeReclaimPolicy")],
    }),
  alias,
  aliasElsewhere: (_, made, other) => alias(other, made),
};

const referrer = fc.constantFrom(...Object.keys(REFERRERS));
const recipes = fc.array(
  fc.record({
    cluster: fc.nat(1),
    subject: fc.constantFrom(...Object.keys(SUBJECTS)),
    referrers: fc.uniqueArray(referrer, { maxLength: 2 }),
  }),
  { minLength: 1, maxLength: 8 },
);

function build(recipe, extra = undefined) {
  const scenes = [newScene("prod"), newScene("staging")];
  for (const scene of scenes) scene.mounted("web/uploads");
  const made = recipe.map(({ cluster, subject }, index) => ({
    index,
    ...SUBJECTS[subject](scenes[cluster], `ns${index}/data-db-1`),
  }));
  const refer = (index, name) =>
    REFERRERS[name](scenes[recipe[index].cluster], made[index], scenes[1 - recipe[index].cluster]);
  for (const [index, { referrers }] of recipe.entries()) for (const name of referrers) refer(index, name);
  if (extra) refer(extra.at % recipe.length, extra.name);
  return inventoryOf(...scenes);
}

const subjectOf = ({ snapshot, disk, volume }) => snapshot ?? disk ?? volume;
const those = (inventory, test) => judge(inventory).findings.filter(test).map(subjectOf);
const isLeak = ({ verdict }) => verdict === "leak";
const isDeletable = ({ actions }) => actions.includes("delete");

test("the random estates hold every kind of waste verdict", () => {
  const seen = fc
    .sample(recipes, SEEDED)
    .flatMap((recipe) => judge(build(recipe)).findings.map(({ verdict }) => verdict));
  expect([...new Set(seen)]).toEqual(expect.arrayContaining(["leak", "idle", "kept", "unknown"]));
});

test("marking any list unread never makes a new leak, or offers a new delete", () => {
  const lists = [
    ...Object.keys(inventoryOf(newScene()).clusters[0]).filter(
      (key) => !["name", "unread", "runsVelero", "customKinds"].includes(key),
    ),
    "disks",
    "snapshots",
    "clusters",
  ];
  fc.assert(
    fc.property(recipes, fc.nat(1), (recipe, cluster) => {
      const whole = build(recipe);
      const leaks = those(whole, isLeak);
      const deletable = those(whole, isDeletable);
      for (const list of lists) {
        const partial = withUnread(whole, list, cluster);
        // The one exception: a chain with a volume is judged by its own cluster, and then offers no delete.
        const judgedByItsOwn = (finding) => list === "volumes" && finding.cluster === whole.clusters[1 - cluster].name;
        expect(leaks, list).toEqual(
          expect.arrayContaining(those(partial, (finding) => isLeak(finding) && !judgedByItsOwn(finding))),
        );
        expect(deletable, list).toEqual(expect.arrayContaining(those(partial, isDeletable)));
      }
    }),
    SEEDED,
  );
});

test("adding any referrer or other sign of being wanted never makes a new leak", () => {
  fc.assert(
    fc.property(recipes, fc.record({ at: fc.nat(), name: referrer }), (recipe, extra) => {
      expect(those(build(recipe), isLeak)).toEqual(expect.arrayContaining(those(build(recipe, extra), isLeak)));
    }),
    SEEDED,
  );
});

/** Gives every disk and PVC a last use, some days before the audit. `daysAgoOf` takes its place in the list. */
function withUses(inventory, daysAgoOf) {
  const keys = [
    ...inventory.cloud.disks.map(({ id }) => id),
    ...inventory.clusters.flatMap(({ claims }) => claims.map(({ uid }) => uid)),
  ];
  const sightings = new Map(
    keys.map((key, at) => [key, { source: "prometheus", at: AS_OF.getTime() - daysAgoOf(at) * DAY }]),
  );
  return { ...inventory, monitoring: { sightings, failures: [] } };
}

test("a later use never makes a new leak, or new likely waste", () => {
  const days = fc.array(fc.nat(120), { minLength: 1, maxLength: 5 });
  const isLikelyWaste = (finding) => isLeak(finding) || finding.outlook === "likely-waste";
  fc.assert(
    fc.property(recipes, days, days, (recipe, ages, shifts) => {
      const earlier = withUses(build(recipe), (at) => ages[at % ages.length]);
      const later = withUses(build(recipe), (at) => Math.max(0, ages[at % ages.length] - shifts[at % shifts.length]));
      for (const matters of [isLeak, isLikelyWaste])
        expect(those(earlier, matters)).toEqual(expect.arrayContaining(those(later, matters)));
    }),
    SEEDED,
  );
});

test("the order of the input changes nothing", () => {
  fc.assert(
    fc.property(recipes, fc.infiniteStream(fc.nat()), (recipe, random) => {
      const shuffled = build(recipe);
      for (const list of [shuffled.clusters, ...[...shuffled.clusters, shuffled.cloud].flatMap(Object.values)].filter(
        Array.isArray,
      ))
        for (let at = list.length - 1; at > 0; at--) list.push(...list.splice(random.next().value % (at + 1), 1));
      expect(judge(shuffled)).toEqual(judge(build(recipe)));
    }),
    SEEDED,
  );
});

test("no disk is counted twice, and only a leak offers delete", () => {
  fc.assert(
    fc.property(recipes, (recipe) => {
      const inventory = build(recipe);
      const waste = those(inventory, ({ verdict }) => isWaste(verdict));
      expect(waste).toEqual([...new Set(waste)]);
      expect(those(inventory, (finding) => isDeletable(finding) && !isLeak(finding))).toEqual([]);
    }),
    SEEDED,
  );
});
