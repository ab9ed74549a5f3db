# All that an audit needs. It has no access to Secrets or ConfigMaps, and can change nothing.
# Add a rule for each kind under audit.workloadKinds in the config.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pv-auditor-reader
rules:
  - apiGroups: [""]
    resources: [persistentvolumes, persistentvolumeclaims, pods, nodes, namespaces, replicationcontrollers]
    verbs: [list]
  # For pv-auditor serve.
  - apiGroups: [""]
    resources: [persistentvolumes, persistentvolumeclaims]
    verbs: [watch]
  # For what-if: a release that holds a definition takes all its objects with it.
  - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list] }
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, volumeattachments]
    verbs: [list]
  - apiGroups: [apps]
    resources: [statefulsets, deployments, daemonsets, replicasets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotcontents, volumesnapshots]
    verbs: [list]
  - apiGroups: [argoproj.io]
    resources: [rollouts, workflows, workflowtemplates, clusterworkflowtemplates, cronworkflows]
    verbs: [list]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachines, virtualmachineinstances]
    verbs: [list]
  - apiGroups: [kubeflow.org]
    resources: [notebooks, pytorchjobs, tfjobs, mpijobs, xgboostjobs, paddlejobs]
    verbs: [list]
  - apiGroups: [apps.kruise.io]
    resources: [statefulsets, clonesets]
    verbs: [list]
  - apiGroups: [keda.sh]
    resources: [scaledjobs, scaledobjects]
    verbs: [list]
  - apiGroups: [velero.io]
    resources: [restores, backups]
    verbs: [list]
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [list]
  # The storage systems' own volumes, which can outlive their PVs.
  - { apiGroups: [longhorn.io], resources: [volumes], verbs: [list] }
  - { apiGroups: [zfs.openebs.io], resources: [zfsvolumes], verbs: [list] }
  - { apiGroups: [local.openebs.io], resources: [lvmvolumes], verbs: [list] }
  - { apiGroups: [topolvm.io], resources: [logicalvolumes], verbs: [list] }
  - { apiGroups: [topolvm.cybozu.com], resources: [logicalvolumes], verbs: [list] }
  - { apiGroups: [directpv.min.io], resources: [directpvvolumes], verbs: [list] }
  # The rest is listed only while some PVC is unused, to see whether the object that it was made for still exists.
  # Without a rule, an operator's leftovers are idle rather than leaks. Add your own operators' kinds in the same way.
  - { apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [list] }
  - { apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [list] }
  - { apiGroups: [argoproj.io], resources: [applications], verbs: [list] }
  - { apiGroups: [clickhouse.altinity.com], resources: [clickhouseinstallations], verbs: [list] }
  - { apiGroups: [clickhouse-keeper.altinity.com], resources: [clickhousekeeperinstallations], verbs: [list] }
  - {
      apiGroups: [monitoring.coreos.com],
      resources: [prometheuses, prometheusagents, alertmanagers, thanosrulers],
      verbs: [list],
    }
  - { apiGroups: [elasticsearch.k8s.elastic.co], resources: [elasticsearches], verbs: [list] }
  - { apiGroups: [kafka.strimzi.io], resources: [kafkas], verbs: [list] }
  - { apiGroups: [tekton.dev], resources: [pipelineruns, taskruns], verbs: [list] }
  - { apiGroups: [rabbitmq.com], resources: [rabbitmqclusters], verbs: [list] }
  - { apiGroups: [acid.zalan.do], resources: [postgresqls], verbs: [list] }
  - { apiGroups: [pxc.percona.com], resources: [perconaxtradbclusters], verbs: [list] }
  - { apiGroups: [psmdb.percona.com], resources: [perconaservermongodbs], verbs: [list] }
  - { apiGroups: [ps.percona.com], resources: [perconaservermysqls], verbs: [list] }
  - { apiGroups: [minio.min.io], resources: [tenants], verbs: [list] }
  - { apiGroups: [redis.redis.opstreelabs.in], resources: [redis, redisclusters, redisreplications], verbs: [list] }
  - { apiGroups: [databases.spotahome.com], resources: [redisfailovers], verbs: [list] }
  - {
      apiGroups: [operator.victoriametrics.com],
      resources:
        [
          vmclusters,
          vmsingles,
          vmagents,
          vmalertmanagers,
          vmanomalies,
          vlclusters,
          vlsingles,
          vlagents,
          vlogs,
          vtclusters,
          vtsingles,
        ],
      verbs: [list],
    }
  - { apiGroups: [k8s.mariadb.com], resources: [mariadbs, maxscales], verbs: [list] }
  - { apiGroups: [opensearch.opster.io], resources: [opensearchclusters], verbs: [list] }
  - { apiGroups: [opensearch.org], resources: [opensearchclusters], verbs: [list] }
  - { apiGroups: [loki.grafana.com], resources: [lokistacks], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pv-auditor-reader
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pv-auditor-reader }
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: pv-auditor-reader }
  # The actor audits again before it deletes.
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: pv-auditor-actor }
