# Apply this, beside actor.yaml, only where actions.quarantine is set. It lets the actor end a quarantine, by setting
# the reclaim policy Delete on a PV that is in quarantine, has no PVC and is not marked to be kept.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pv-auditor-quarantine
rules:
  - apiGroups: [pv-auditor]
    resources: [quarantine]
    verbs: [end]
---
# On GKE and AKS, where the actor is a user and in no group, bind the role to that user too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pv-auditor-quarantine
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pv-auditor-quarantine }
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: pv-auditor-actor }
