{{- if dig "actions" "enabled" false .Values.config }}
{{- if semverCompare "<1.30-0" .Capabilities.KubeVersion.Version }}
{{- fail "actions need Kubernetes 1.30, for the admission policy that limits them" }}
{{- end }}
{{- if not .Values.config.access }}
{{- fail "with actions on, choose who may approve: set config.access.mode to oidc or links" }}
{{- end }}
{{- $rights := .Files.Get "rights.yaml" | fromYaml }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "globalName" . }}
  labels: {{- include "labels" . | nindent 4 }}
spec:
  matchConditions:
    - name: is-the-actor
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "name" . }}'
  {{- toYaml $rights.policy | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "globalName" . }}
  labels: {{- include "labels" . | nindent 4 }}
spec:
  policyName: {{ include "globalName" . }}
  validationActions: [Deny]
---
{{- $rules := $rights.actor }}
{{- if dig "actions" "quarantine" false .Values.config }}
{{- $rules = append $rules (dict "apiGroups" (list "pv-auditor") "resources" (list "quarantine") "verbs" (list "end")) }}
{{- end }}
{{ include "role" (dict "root" . "duty" "actor" "rules" $rules) }}
{{- end }}
