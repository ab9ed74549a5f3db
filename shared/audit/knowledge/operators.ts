import type { Labels } from "../../model/inventory.ts";
import type { Mark } from "../../model/marks.ts";

/**
 * Software that leaves PVCs behind, and whose source code shows that it has no use for a PVC once the custom object
 * that the PVC was made for is gone.
 */
export interface KnownOperator {
  by: string;
  /** Labels or annotations, any one of which shows that this software made the PVC. */
  marks: readonly Omit<Mark, "by">[];
  /**
   * Matches the creator marks that this software writes itself: its domains, `managed-by` values and field managers.
   */
  writes: RegExp;
  /** The labels or annotations that may hold the name of its custom object. */
  nameKeys: readonly string[];
  /** A suffix that the software adds to the custom object's name in those labels. */
  suffix?: RegExp;
  /** The kinds of the custom object, as `plural.group`. The reader's RBAC role may list each of them. */
  kinds: readonly string[];
  story: (name: string) => string;
  prevention: string;
  /**
   * What the software does with a PVC when its custom object is deleted, beyond what ownerReferences do. Absent if that
   * is not known.
   */
  onDelete?(
    claim: { labels: Labels; isOfStatefulSet: boolean },
    finalizers: readonly string[],
  ): "keeps" | "deletes" | "either";
}

const KEEPS = (): "keeps" => "keeps";

export const MANAGED_BY = "app.kubernetes.io/managed-by";
export const PART_OF = "app.kubernetes.io/part-of";
const INSTANCE = "app.kubernetes.io/instance";
const COMPONENT = "app.kubernetes.io/component";
const NAME = "app.kubernetes.io/name";

const PRUNE_TEKTON = "Prune finished Tekton runs (spec.pruner in TektonConfig), and their PVCs go with them.";
export const DELETE_WITH_SET = "persistentVolumeClaimRetentionPolicy.whenDeleted: Delete";

/** ProxySQL's PVCs follow a finalizer of their own, and not the database's. */
const PROXYSQL_FINALIZER = "delete-proxysql-pvc";

const percona = (product: string, mark: RegExp, kind: string, finalizer: string): KnownOperator => ({
  by: `Percona operator for ${product}`,
  marks: [MANAGED_BY, PART_OF].map((key) => ({ key, value: mark })),
  writes: /^percona-|(^|\.)percona\.com$/,
  nameKeys: [INSTANCE],
  kinds: [kind],
  story: (name) => `Percona's operator kept it when the ${product} cluster ${name} was deleted`,
  onDelete({ labels }, finalizers) {
    const own = labels[COMPONENT] === "proxysql" ? PROXYSQL_FINALIZER : finalizer;
    return finalizers.some((name) => name.endsWith(own)) ? "deletes" : "keeps";
  },
  prevention: `Add percona.com/${finalizer} to metadata.finalizers of the cluster object${product === "XtraDB" ? `, and percona.com/${PROXYSQL_FINALIZER} for ProxySQL's PVCs` : ""}.`,
});

export const KNOWN_OPERATORS: readonly KnownOperator[] = [
  {
    by: "ClickHouse operator",
    marks: [{ key: /^clickhouse(-keeper)?\.altinity\.com\// }],
    writes: /\.altinity\.com$|^clickhouse-operator$/,
    nameKeys: ["clickhouse.altinity.com/chi", "clickhouse-keeper.altinity.com/chk"],
    kinds: [
      "clickhouseinstallations.clickhouse.altinity.com",
      "clickhousekeeperinstallations.clickhouse-keeper.altinity.com",
    ],
    story: (name) =>
      `the ClickHouse installation ${name} is gone, and its StatefulSets retained their PVCs, which reclaimPolicy: Delete does not override`,
    // Altinity/clickhouse-operator: in issue 1199 it deletes a StatefulSet's PVCs, and in issue 1695 it leaves them.
    onDelete({ labels, isOfStatefulSet }, finalizers) {
      const isRetained = Object.entries(labels).some(
        ([key, value]) => key.endsWith("/reclaimPolicy") && value === "Retain",
      );
      if (isRetained || finalizers.length === 0) return "keeps";
      return isOfStatefulSet ? "either" : "deletes";
    },
    prevention:
      "Set spec.defaults.storageManagement.provisioner: Operator beside reclaimPolicy: Delete, so that the operator makes and removes the PVCs instead of its StatefulSets. Keep the operator running until an uninstall ends.",
  },
  {
    by: "Prometheus operator",
    marks: [{ key: /^operator\.prometheus\.io\// }, { key: MANAGED_BY, value: "prometheus-operator" }],
    writes: /^(operator\.prometheus\.io|prometheus-operator)$/,
    nameKeys: ["operator.prometheus.io/name", INSTANCE],
    kinds: ["prometheuses", "prometheusagents", "alertmanagers", "thanosrulers"].map(
      (plural) => `${plural}.monitoring.coreos.com`,
    ),
    story: (name) => `the Prometheus operator left it when ${name} was deleted`,
    onDelete: KEEPS,
    prevention: `Set spec.${DELETE_WITH_SET} on the Prometheus or Alertmanager object.`,
  },
  {
    by: "ECK",
    marks: [{ key: /^elasticsearch\.k8s\.elastic\.co\// }],
    writes: /\.k8s\.elastic\.co$|^elastic-operator$/,
    nameKeys: ["elasticsearch.k8s.elastic.co/cluster-name"],
    kinds: ["elasticsearches.elasticsearch.k8s.elastic.co"],
    story: (name) => `it outlived the Elasticsearch cluster ${name}, as PVCs do under DeleteOnScaledownOnly`,
    // By default ECK makes the Elasticsearch object the PVC's owner, and the garbage collector does the deleting.
    onDelete: KEEPS,
    prevention:
      "ECK deletes a cluster's PVCs by default. Leave spec.volumeClaimDeletePolicy unset, and delete the Elasticsearch object without --cascade=orphan.",
  },
  {
    by: "Strimzi",
    marks: [{ key: "strimzi.io/delete-claim", value: "true" }],
    writes: /^(strimzi\.io$|strimzi-|fabric8)/,
    nameKeys: ["strimzi.io/cluster"],
    kinds: ["kafkas.kafka.strimzi.io"],
    story: (name) => `it outlived the Kafka cluster ${name}, although it has deleteClaim: true`,
    prevention:
      "deleteClaim works through an owner reference to the KafkaNodePool. Delete the node pools with their Kafka, without --cascade=orphan, and give PVCs that reference again after a restore.",
  },
  {
    // Other tekton.dev labels are also found on workspaces that outlive every run.
    by: "Tekton",
    marks: [{ key: /^tekton\.dev\/(pipeline|task)Run$/ }],
    writes: /(^|\.)tekton\.dev$|^tekton-pipelines$/,
    nameKeys: ["tekton.dev/pipelineRun", "tekton.dev/taskRun"],
    kinds: ["pipelineruns.tekton.dev", "taskruns.tekton.dev"],
    story: (name) => `it was a workspace of the Tekton run ${name}`,
    prevention: `Give workspaces a volumeClaimTemplate, so that the run owns the PVC. ${PRUNE_TEKTON}`,
  },
  {
    // rabbitmq/cluster-operator, internal/metadata/label.go and internal/resource/statefulset.go
    by: "RabbitMQ operator",
    marks: [{ key: PART_OF, value: "rabbitmq" }],
    writes: /(^|\.)rabbitmq\.com$/,
    nameKeys: [NAME],
    kinds: ["rabbitmqclusters.rabbitmq.com"],
    story: (name) => `it has lost the owner reference that would have removed it with the RabbitmqCluster ${name}`,
    onDelete: KEEPS,
    prevention:
      "Delete a RabbitmqCluster without --cascade=orphan, and give its PVCs their owner reference again after a restore.",
  },
  {
    // zalando/postgres-operator, pkg/cluster/util.go and its default configuration
    by: "Zalando Postgres operator",
    marks: [{ key: "application", value: "spilo" }],
    writes: /(^|\.)zalan\.do$|^postgres-operator$/,
    nameKeys: ["cluster-name"],
    kinds: ["postgresqls.acid.zalan.do"],
    story: (name) => `Zalando's operator did not remove it with the Postgres cluster ${name}`,
    // The operator's own configuration decides whether PVCs are deleted, and it uses no finalizer.
    onDelete: () => "either",
    prevention:
      "Leave enable_persistent_volume_claim_deletion on, and delete a postgresql object while its operator still runs.",
  },
  // Each of Percona's operators, pkg/naming/
  percona("XtraDB", /^percona-xtradb-cluster(-operator)?$/, "perconaxtradbclusters.pxc.percona.com", "delete-pxc-pvc"),
  percona(
    "MongoDB",
    /^percona-server-mongodb(-operator)?$/,
    "perconaservermongodbs.psmdb.percona.com",
    "delete-psmdb-pvc",
  ),
  percona("MySQL", /^percona-server((-mysql)?-operator)?$/, "perconaservermysqls.ps.percona.com", "delete-mysql-pvc"),
  {
    // minio/operator, pkg/resources/statefulsets/minio-statefulset.go
    by: "MinIO operator",
    marks: [{ key: "v1.min.io/tenant" }],
    writes: /(^|\.)min\.io$|^minio-operator$/,
    nameKeys: ["v1.min.io/tenant"],
    kinds: ["tenants.minio.min.io"],
    story: (name) => `MinIO's operator kept it when the tenant ${name} was deleted`,
    // Only versions from 5.0.11 until 6 delete the PVCs that have this label, and a PVC does not show the version.
    onDelete: ({ labels }) => (labels.reclaimStorage === "true" ? "either" : "keeps"),
    prevention:
      "Since version 6 the operator has no setting for this: delete a tenant's PVCs, by the label v1.min.io/tenant, with it.",
  },
  {
    // OT-CONTAINER-KIT/redis-operator, internal/k8sutils/labels.go and finalizer.go
    by: "OpsTree Redis operator",
    marks: [{ key: "redis_setup_type" }],
    writes: /(^|\.)opstreelabs\.in$/,
    nameKeys: ["app"],
    suffix: /-(leader|follower)$/,
    kinds: ["redis", "redisclusters", "redisreplications"].map((plural) => `${plural}.redis.redis.opstreelabs.in`),
    story: (name) => `the Redis operator did not remove it with ${name}`,
    prevention:
      "Leave spec.storage.keepAfterDelete off. The operator removes only its current replicas' PVCs, so delete the others after a scale-in.",
  },
  {
    // spotahome/redis-operator, operator/redisfailover/service/generator.go
    by: "Spotahome Redis operator",
    marks: [{ key: PART_OF, value: "redis-failover" }],
    writes: /\.spotahome\.com$|^redis-operator$/,
    nameKeys: [NAME],
    kinds: ["redisfailovers.databases.spotahome.com"],
    story: (name) => `it outlived the RedisFailover ${name}, as keepAfterDeletion makes PVCs do`,
    prevention: "Leave spec.redis.storage.keepAfterDeletion off, unless the data must outlive the RedisFailover.",
  },
  {
    // VictoriaMetrics/operator, each kind's SelectorLabels
    by: "VictoriaMetrics operator",
    marks: [{ key: "managed-by", value: "vm-operator" }],
    writes: /(^|\.)victoriametrics\.com$|^vm-operator$/,
    nameKeys: [INSTANCE],
    kinds: [
      "vmclusters",
      "vmsingles",
      "vmagents",
      "vmalertmanagers",
      "vmanomalies",
      "vlclusters",
      "vlsingles",
      "vlagents",
      "vlogs",
      "vtclusters",
      "vtsingles",
    ].map((plural) => `${plural}.operator.victoriametrics.com`),
    story: (name) => `the VictoriaMetrics operator kept it when ${name} was deleted`,
    prevention: `Set ${DELETE_WITH_SET} on each component that has storage, or spec.removePvcAfterDelete on a VMSingle.`,
  },
  {
    // mariadb-operator/mariadb-operator, pkg/builder/statefulset_builder.go
    by: "MariaDB operator",
    marks: [{ key: "pvc.k8s.mariadb.com/role" }],
    writes: /(^|\.)k8s\.mariadb\.com$/,
    nameKeys: [INSTANCE],
    kinds: ["mariadbs.k8s.mariadb.com", "maxscales.k8s.mariadb.com"],
    story: (name) => `the MariaDB operator kept it when ${name} was deleted`,
    prevention: "Set spec.storage.pvcRetentionPolicy.whenDeleted: Delete on the MariaDB object.",
  },
  {
    // opensearch-project/opensearch-k8s-operator, pkg/builders/cluster.go
    by: "OpenSearch operator",
    marks: [{ key: /^(opster\.io|opensearch\.org)\/opensearch-cluster$/ }],
    writes: /(^|\.)(opster\.io|opensearch\.org)$/,
    nameKeys: ["opster.io/opensearch-cluster", "opensearch.org/opensearch-cluster"],
    kinds: ["opensearchclusters.opensearch.opster.io", "opensearchclusters.opensearch.org"],
    story: (name) => `the OpenSearch operator kept it when the cluster ${name} was deleted`,
    prevention: `Delete a cluster's PVCs with it or, where the operator has the field, set spec.general.${DELETE_WITH_SET}.`,
  },
  {
    // grafana/loki, operator/internal/manifests/var.go
    by: "Loki operator",
    marks: [{ key: MANAGED_BY, value: "lokistack-controller" }],
    writes: /^(lokistack-controller|loki\.grafana\.com)$/,
    nameKeys: [INSTANCE],
    kinds: ["lokistacks.loki.grafana.com"],
    story: (name) => `the Loki operator kept it when the LokiStack ${name} was deleted`,
    onDelete: KEEPS,
    prevention: "Delete a LokiStack's PVCs, by the label app.kubernetes.io/instance, with it.",
  },
];

/** By the kind of a PVC's owner: how to stop finished owners from piling up with their PVCs. */
export const PRUNING: ReadonlyMap<string, string> = new Map([
  ["PipelineRun", PRUNE_TEKTON],
  ["TaskRun", PRUNE_TEKTON],
  ["Workflow", "Set spec.volumeClaimGC.strategy: OnWorkflowCompletion on the Argo workflow."],
  ["Job", "Set spec.ttlSecondsAfterFinished on the Job."],
]);
