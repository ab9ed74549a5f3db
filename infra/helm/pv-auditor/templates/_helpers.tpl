{{- define "name" -}}
{{ contains "pv-auditor" .Release.Name | ternary .Release.Name (print .Release.Name "-pv-auditor") | trunc 58 | trimSuffix "-" }}
{{- end }}

{{/* For what has no namespace, so that neither another release nor infra/kubernetes has the same name. */}}
{{- define "globalName" -}}
{{ include "name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "selector" -}}
app.kubernetes.io/name: pv-auditor
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "labels" -}}
{{ include "selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "metadata" -}}
name: {{ include "name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "labels" . | nindent 2 }}
{{- end }}

{{- define "url" -}}
{{ dig "serve" "url" "http://127.0.0.1:8080" .Values.config }}
{{- end }}

{{- define "config" -}}
{{- $config := mergeOverwrite (deepCopy .Values.config) (dict "serve" (dict "url" (include "url" .))) }}
{{- if not (or $config.clusters $config.accounts $config.projects $config.subscriptions) }}
{{- $_ := set $config "clusters" (list (dict "name" .Values.clusterName "inCluster" true)) }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* A role with these rules, bound to the ServiceAccount. Takes the chart's context, a duty and the rules. */}}
{{- define "role" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "globalName" .root }}.{{ .duty }}
  labels: {{- include "labels" .root | nindent 4 }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "globalName" .root }}.{{ .duty }}
  labels: {{- include "labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "globalName" .root }}.{{ .duty }}
subjects:
  - kind: ServiceAccount
    name: {{ include "name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
