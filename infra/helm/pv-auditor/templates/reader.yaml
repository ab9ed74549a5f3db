apiVersion: v1
kind: ServiceAccount
metadata: {{- include "metadata" . | nindent 2 }}
  annotations:
    {{- with .Values.identity.aws.roleArn }}
    eks.amazonaws.com/role-arn: {{ quote . }}
    {{- end }}
    {{- with .Values.identity.google.serviceAccount }}
    iam.gke.io/gcp-service-account: {{ quote . }}
    {{- end }}
    {{- with .Values.identity.azure.clientId }}
    azure.workload.identity/client-id: {{ quote . }}
    {{- end }}
---
{{- $rules := (.Files.Get "rights.yaml" | fromYaml).reader }}
{{- range dig "audit" "workloadKinds" list .Values.config }}
{{- $rules = append $rules (dict "apiGroups" (list .group) "resources" (list .plural) "verbs" (list "list")) }}
{{- end }}
{{ include "role" (dict "root" . "duty" "reader" "rules" $rules) }}
