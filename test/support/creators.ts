export const madeBy = (manager) => ({ managedFields: [{ manager, fieldsV1: { "f:spec": { "f:accessModes": {} } } }] });

const app = (name, value) => ({ [`app.kubernetes.io/${name}`]: value });

/**
 * Test data for operators that are known to leave PVCs behind. Each entry has the operator's custom resource kind, and
 * the labels that the operator puts on the PVCs of a resource named `main`.
 */
export const LEFT_BY = {
  "ClickHouse operator": ["clickhouse.altinity.com/ClickHouseInstallation", { "clickhouse.altinity.com/chi": "main" }],
  "Prometheus operator": [
    "monitoring.coreos.com/Alertmanager",
    { ...app("managed-by", "prometheus-operator"), ...app("instance", "main") },
  ],
  ECK: [
    "elasticsearch.k8s.elastic.co/Elasticsearch",
    { "elasticsearch.k8s.elastic.co/cluster-name": "main", "common.k8s.elastic.co/type": "elasticsearch" },
  ],
  Strimzi: [
    "kafka.strimzi.io/Kafka",
    {
      "strimzi.io/cluster": "main",
      "strimzi.io/delete-claim": "true",
      ...app("managed-by", "strimzi-cluster-operator"),
    },
  ],
  Tekton: ["tekton.dev/PipelineRun", { "tekton.dev/pipelineRun": "main" }],
  "RabbitMQ operator": ["rabbitmq.com/RabbitmqCluster", { ...app("part-of", "rabbitmq"), ...app("name", "main") }],
  "Zalando Postgres operator": ["acid.zalan.do/postgresql", { application: "spilo", "cluster-name": "main" }],
  "Percona operator for XtraDB": [
    "pxc.percona.com/PerconaXtraDBCluster",
    { ...app("managed-by", "percona-xtradb-cluster-operator"), ...app("instance", "main") },
  ],
  "Percona operator for MongoDB": [
    "psmdb.percona.com/PerconaServerMongoDB",
    { ...app("managed-by", "percona-server-mongodb-operator"), ...app("instance", "main") },
  ],
  "Percona operator for MySQL": [
    "ps.percona.com/PerconaServerMySQL",
    { ...app("managed-by", "percona-server-mysql-operator"), ...app("instance", "main") },
  ],
  "MinIO operator": ["minio.min.io/Tenant", { "v1.min.io/tenant": "main", "v1.min.io/pool": "pool-0" }],
  "OpsTree Redis operator": [
    "redis.redis.opstreelabs.in/RedisCluster",
    { redis_setup_type: "cluster", app: "main-leader", ...app("managed-by", "Helm") },
  ],
  "Spotahome Redis operator": [
    "databases.spotahome.com/RedisFailover",
    { ...app("part-of", "redis-failover"), ...app("name", "main") },
  ],
  "VictoriaMetrics operator": [
    "operator.victoriametrics.com/VMCluster",
    { "managed-by": "vm-operator", ...app("instance", "main") },
  ],
  "MariaDB operator": [
    "k8s.mariadb.com/MariaDB",
    { "pvc.k8s.mariadb.com/role": "storage", ...app("instance", "main") },
  ],
  "OpenSearch operator": ["opensearch.opster.io/OpenSearchCluster", { "opster.io/opensearch-cluster": "main" }],
  "Loki operator": [
    "loki.grafana.com/LokiStack",
    { ...app("managed-by", "lokistack-controller"), ...app("instance", "main"), "loki.grafana.com/gossip": "true" },
  ],
};

/** Adds a custom resource to a test cluster. `type` is the resource's `group/Kind`. */
export const customObject = (scene, type, path, spec = {}) =>
  scene.add(type.replace(/\/.*/, "/v1"), type.split("/")[1], path, { spec });
