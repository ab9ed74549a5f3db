# Optional. Warns anyone who gives a volume the policy Recycle, or deletes what is marked keep.
# To refuse those instead, change Warn to Deny at the end. It needs Kubernetes 1.30.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pv-auditor-guard
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [persistentvolumes] }
      - { apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [persistentvolumeclaims, namespaces] }
  validations:
    # A volume that has Recycle already may still be bound, released and set to Retain.
    - message: >-
        Recycle wipes the volume when its claim is deleted, whatever its class says.
        Write persistentVolumeReclaimPolicy: Retain
      expression: >-
        request.operation == 'DELETE' || object.spec.persistentVolumeReclaimPolicy != 'Recycle' ||
        (oldObject != null && oldObject.spec.persistentVolumeReclaimPolicy == 'Recycle')
    - message: this is marked pv-auditor/keep. If it may go, remove that mark first
      expression: >-
        request.operation != 'DELETE' || !('pv-auditor/keep' in oldObject.metadata.?labels.orValue({}) ||
        'pv-auditor/keep' in oldObject.metadata.?annotations.orValue({}))
    - message: this volume is marked pv-auditor/keep, and Delete would destroy it once it has no claim
      expression: >-
        request.operation != 'UPDATE' || object.spec.persistentVolumeReclaimPolicy != 'Delete' ||
        oldObject.spec.persistentVolumeReclaimPolicy == 'Delete' ||
        !('pv-auditor/keep' in object.metadata.?labels.orValue({}) ||
        'pv-auditor/keep' in object.metadata.?annotations.orValue({}))
    - message: this claim's namespace is marked pv-auditor/keep. If it may go, remove that mark first
      expression: >-
        request.resource.resource != 'persistentvolumeclaims' ||
        !('pv-auditor/keep' in namespaceObject.metadata.?labels.orValue({}) ||
        'pv-auditor/keep' in namespaceObject.metadata.?annotations.orValue({}))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: pv-auditor-guard
spec:
  policyName: pv-auditor-guard
  validationActions: [Warn]
