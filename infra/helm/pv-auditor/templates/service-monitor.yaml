{{- if .Values.serviceMonitor.enabled }}
{{- $token := dig "readToken" "" .Values.config }}
{{- if not (and .Values.existingSecret (hasPrefix "file:/secrets/" $token)) }}
{{- fail "a ServiceMonitor needs existingSecret, and config.readToken set to file:/secrets/KEY" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "selector" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ quote .Values.serviceMonitor.interval }}
      authorization:
        credentials: { name: {{ quote .Values.existingSecret }}, key: {{ trimPrefix "file:/secrets/" $token | quote }} }
{{- end }}
