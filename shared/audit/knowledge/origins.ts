import type { Claim } from "../inventory.ts";
import { findMark, type Mark } from "./marks.ts";

/** Why a claim outlived its workload, and the setting that stops it. */
export interface Origin {
  cause: string;
  /** Completes "Claim X is bound, but nothing refers to it: …". */
  story: string;
  prevention: string;
}

interface Leaver {
  by: string;
  signs: readonly Omit<Mark, "by">[];
  /** The labels or annotations that may hold the name of what was installed. */
  nameKeys: readonly string[];
  story: (name: string) => string;
  prevention: string;
}

const MANAGED_BY = "app.kubernetes.io/managed-by";
const PRUNE_TEKTON = "Prune finished Tekton runs (spec.pruner in TektonConfig), and their claims go with them.";
const DELETE_WITH_SET = "persistentVolumeClaimRetentionPolicy.whenDeleted: Delete";

/** The most specific first: an operator is often installed by Helm too. */
const LEAVERS: readonly Leaver[] = [
  {
    by: "ClickHouse operator",
    signs: [{ key: /^clickhouse(-keeper)?\.altinity\.com\// }],
    nameKeys: ["clickhouse.altinity.com/chi", "clickhouse-keeper.altinity.com/chk"],
    story: (name) =>
      `the ClickHouse installation ${name} is gone, and its StatefulSets retained their claims, which reclaimPolicy: Delete does not override`,
    prevention:
      "Set spec.defaults.storageManagement.provisioner: Operator beside reclaimPolicy: Delete, so that the operator makes and removes the claims instead of its StatefulSets. Keep the operator running until an uninstall ends.",
  },
  {
    by: "Prometheus operator",
    signs: [{ key: /^operator\.prometheus\.io\// }, { key: MANAGED_BY, value: "prometheus-operator" }],
    nameKeys: ["operator.prometheus.io/name", "app.kubernetes.io/instance"],
    story: (name) => `the Prometheus operator left it when ${name} was deleted or lost a shard`,
    prevention: `Set spec.${DELETE_WITH_SET} on the Prometheus or Alertmanager object.`,
  },
  {
    by: "ECK",
    signs: [{ key: /^elasticsearch\.k8s\.elastic\.co\// }],
    nameKeys: ["elasticsearch.k8s.elastic.co/cluster-name"],
    story: (name) => `ECK kept it when the Elasticsearch cluster ${name} was deleted`,
    prevention: "Set spec.volumeClaimDeletePolicy: DeleteOnScaledownAndClusterDeletion on the Elasticsearch object.",
  },
  {
    by: "Strimzi",
    signs: [{ key: "strimzi.io/cluster" }],
    nameKeys: ["strimzi.io/cluster"],
    story: (name) => `Strimzi did not remove it with the Kafka cluster ${name}`,
    prevention: "Delete the Kafka object before its operator, so that deleteClaim: true is carried out.",
  },
  {
    by: "Tekton",
    signs: [{ key: /^tekton\.dev\// }],
    nameKeys: ["tekton.dev/pipelineRun", "tekton.dev/taskRun", "tekton.dev/pipeline"],
    story: (name) => `it was a workspace of the Tekton run ${name}`,
    prevention: `Give workspaces a volumeClaimTemplate, so that the run owns the claim. ${PRUNE_TEKTON}`,
  },
  {
    by: "Helm release",
    signs: [
      { key: "meta.helm.sh/release-name" },
      { key: "helm.sh/chart" },
      { key: MANAGED_BY, value: "Helm" },
      { key: "heritage", value: "Helm" },
    ],
    nameKeys: ["meta.helm.sh/release-name", "app.kubernetes.io/instance", "release"],
    story: (name) => `the Helm release ${name} left it, as an uninstall does not remove a StatefulSet's claims`,
    prevention: `Set ${DELETE_WITH_SET} in the chart's StatefulSet (many charts have a value for it), or delete the release's claims after helm uninstall.`,
  },
];

const SIGNS = LEAVERS.flatMap((leaver) => leaver.signs.map((sign) => ({ ...leaver, ...sign })));

/** By the kind of a claim's owner: how to stop finished owners from piling up with their claims. */
export const PRUNING: ReadonlyMap<string, string> = new Map([
  ["PipelineRun", PRUNE_TEKTON],
  ["TaskRun", PRUNE_TEKTON],
  ["Workflow", "Set spec.volumeClaimGC.strategy: OnWorkflowCompletion on the Argo workflow."],
  ["Job", "Set spec.ttlSecondsAfterFinished on the Job."],
]);

export function originOf({ name, labels, annotations }: Claim): Origin {
  const both = { ...annotations, ...labels };
  const leaver = findMark(SIGNS, both)?.mark;
  if (leaver) {
    const installed = leaver.nameKeys.map((key) => both[key]).find(Boolean) ?? "that made it";
    return { cause: `Left by ${leaver.by}`, story: leaver.story(installed), prevention: leaver.prevention };
  }
  if (/-\d+$/.test(name)) {
    const release = both["app.kubernetes.io/instance"] ?? both.release;
    return {
      cause: "StatefulSet deleted",
      story: `by its name it belonged to a StatefulSet${release ? ` of the Helm release or app ${release}` : ""}, and those keep their claims when they are deleted`,
      prevention: `Set spec.${DELETE_WITH_SET} on StatefulSets whose data need not outlive them.`,
    };
  }
  return {
    cause: "Workload deleted",
    story: "its workload was probably deleted without it",
    prevention:
      "Keep the claim in the same manifest or release as its workload, or use a generic ephemeral volume for scratch data.",
  };
}
