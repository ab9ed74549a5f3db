# All that an audit needs. It has no access to Secrets or ConfigMaps, and can change nothing.
# Add a rule for each kind under audit.workloadKinds in the config.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pv-auditor-reader
rules:
  - apiGroups: [""]
    resources: [persistentvolumes, persistentvolumeclaims, pods, nodes, namespaces]
    verbs: [list]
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
    resources: [volumesnapshotcontents]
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
    resources: [restores]
    verbs: [list]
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
