import { expect, test } from "vitest";
import { localPath } from "../../sandbox/scene.ts";
import { findingsOf, verdicts } from "../support/judge.ts";

const POOL = { "karpenter.sh/nodepool": "default" };
const OWNED = { ownerReferences: [{ kind: "Installation", name: "main", uid: "main" }] };

const onNode = (labels, arrange) =>
  verdicts(
    findingsOf((s) => {
      s.add("v1", "Node", "node-2", { metadata: { labels: { "kubernetes.io/hostname": "node-2", ...labels } } });
      s.mounted("db/data-shard-0", localPath("/data/a", "node-2"));
      arrange(s);
    }),
  );

test.each([
  ["a StatefulSet's only replica", (s) => s.statefulSet("db/shard", 1)],
  ["an operator's only StatefulSet", (s) => s.statefulSet("db/shard", 1, {}, OWNED)],
  ["a Deployment's PVC", (s) => s.workload("Deployment", "db/app", ["data-shard-0"])],
])("%s is at risk on a pool's node, and not on another", (_, arrange) => {
  expect(onNode(POOL, arrange)).toEqual(["at-risk replaceable-node"]);
  expect(onNode({}, arrange)).toEqual([]);
});

test.each([
  ["one of three replicas", (s) => s.statefulSet("db/shard", 3)],
  [
    "one of an operator's StatefulSets",
    (s) => ["db/shard", "db/other"].map((path) => s.statefulSet(path, 1, {}, OWNED)),
  ],
  ["a Job's scratch space", (s) => s.workload("Job", "db/load", ["data-shard-0"])],
])("%s on a pool's node is not at risk", (_, arrange) => {
  expect(onNode(POOL, arrange)).toEqual([]);
});

test("a cloud disk under a pool's node is not at risk", () => {
  const findings = findingsOf((s) => {
    Object.assign(s.objects.find(({ kind }) => kind === "Node").metadata.labels, POOL);
    s.mounted("db/data-shard-0");
    s.statefulSet("db/shard", 1);
  });

  expect(findings).toEqual([]);
});
