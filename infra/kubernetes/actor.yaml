# Apply this, beside reader.yaml, only where actions are on. The right to create volumes could otherwise mount a
# node's own disk, so the admission policy comes first and is part of the grant. It needs Kubernetes 1.30.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pv-auditor-actor
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE, DELETE]
        resources: [persistentvolumes, persistentvolumeclaims]
  matchConditions:
    - name: is-the-actor
      # GKE and AKS give the actor no group, so a right that does nothing marks it. An administrator has every such right.
      expression: >-
        'pv-auditor-actor' in request.userInfo.groups ||
        (authorizer.group('pv-auditor').resource('actor').check('be').allowed() &&
        !authorizer.group('pv-auditor').resource('actor').check('any-other').allowed())
  variables:
    - name: isVolume
      expression: request.resource.resource == 'persistentvolumes'
    - name: wasKept
      expression: >-
        oldObject != null && ('pv-auditor/keep' in oldObject.metadata.?labels.orValue({}) ||
        'pv-auditor/keep' in oldObject.metadata.?annotations.orValue({}))
    - name: isKept
      expression: >-
        object != null && ('pv-auditor/keep' in object.metadata.?labels.orValue({}) ||
        'pv-auditor/keep' in object.metadata.?annotations.orValue({}))
    - name: namespaceIsKept
      expression: >-
        !variables.isVolume && ('pv-auditor/keep' in namespaceObject.metadata.?labels.orValue({}) ||
        'pv-auditor/keep' in namespaceObject.metadata.?annotations.orValue({}))
    # Only a mark that pv-auditor wrote has a note.
    - name: hadNote
      expression: "oldObject != null && 'pv-auditor/keep-note' in oldObject.metadata.?annotations.orValue({})"
    - name: hasNote
      expression: "object != null && 'pv-auditor/keep-note' in object.metadata.?annotations.orValue({})"
    - name: oldPolicyWas
      expression: "oldObject == null ? '' : oldObject.metadata.?annotations[?'pv-auditor/policy-was'].orValue('')"
    - name: policyWas
      expression: "object == null ? '' : object.metadata.?annotations[?'pv-auditor/policy-was'].orValue('')"
    # Only quarantine.yaml grants this right, which does nothing else.
    - name: endsQuarantine
      expression: >-
        variables.isVolume && oldObject != null && oldObject.status.phase != 'Bound' && !variables.wasKept &&
        'pv-auditor/quarantine-until' in oldObject.metadata.?annotations.orValue({}) &&
        authorizer.group('pv-auditor').resource('quarantine').check('end').allowed()
  validations:
    - message: pv-auditor may create only PVs of cloud disks, with policy Retain
      expression: >-
        !variables.isVolume || request.operation != 'CREATE' ||
        (object.spec.persistentVolumeReclaimPolicy == 'Retain' && (has(object.spec.awsElasticBlockStore) ||
        has(object.spec.gcePersistentDisk) || has(object.spec.azureDisk) || (has(object.spec.csi) && object.spec.csi.driver in
        ['ebs.csi.aws.com', 'ebs.csi.eks.amazonaws.com', 'pd.csi.storage.gke.io', 'disk.csi.azure.com'])))
    - message: pv-auditor may not delete what is marked pv-auditor/keep
      expression: request.operation != 'DELETE' || !(variables.wasKept || variables.namespaceIsKept)
    - message: pv-auditor may not remove the mark pv-auditor/keep, or add a note to it, where a person wrote it
      expression: >-
        request.operation != 'UPDATE' || !variables.wasKept || variables.hadNote ||
        (variables.isKept && !variables.hasNote)
    - message: pv-auditor may delete a volume only while its policy is Retain
      expression: >-
        !variables.isVolume || request.operation != 'DELETE' || request.dryRun ||
        oldObject.spec.persistentVolumeReclaimPolicy == 'Retain'
    - message: pv-auditor may record only the reclaim policy that a volume has
      expression: >-
        !variables.isVolume || variables.policyWas in ['', variables.oldPolicyWas] ||
        (oldObject != null && variables.policyWas == oldObject.spec.persistentVolumeReclaimPolicy)
    - message: pv-auditor may change a reclaim policy only to Retain, or back on a Bound volume
      expression: >-
        !variables.isVolume || request.operation != 'UPDATE' ||
        object.spec.persistentVolumeReclaimPolicy == 'Retain' ||
        object.spec.persistentVolumeReclaimPolicy == oldObject.spec.persistentVolumeReclaimPolicy ||
        (object.spec.persistentVolumeReclaimPolicy == variables.oldPolicyWas && !variables.wasKept &&
        oldObject.status.phase == 'Bound' && object.spec.claimRef == oldObject.spec.claimRef) ||
        (object.spec.persistentVolumeReclaimPolicy == 'Delete' && variables.endsQuarantine)
    - message: pv-auditor may not change finalizers
      expression: >-
        request.operation != 'UPDATE' ||
        object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: pv-auditor-actor
spec:
  policyName: pv-auditor-actor
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pv-auditor-actor
rules:
  - apiGroups: [""]
    resources: [persistentvolumes, persistentvolumeclaims]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [namespaces, nodes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pv-auditor-actor
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pv-auditor-actor }
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: pv-auditor-actor }
---
# For GKE and AKS, where the actor is a user and in no group: bind this role to that user.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pv-auditor-actor-user
rules:
  - apiGroups: [pv-auditor]
    resources: [actor]
    verbs: [be]
  - apiGroups: [""]
    resources: [persistentvolumes, persistentvolumeclaims]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [namespaces, nodes]
    verbs: [get]
