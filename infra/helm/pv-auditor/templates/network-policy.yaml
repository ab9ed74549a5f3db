{{- if .Values.networkPolicy.enabled }}
{{- if and (or .Values.ingress.enabled .Values.serviceMonitor.enabled) (not .Values.networkPolicy.from) }}
{{- fail "set networkPolicy.from, or the policy would shut out your ingress controller and Prometheus" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  {{- /* A rule with an empty list of peers would admit everyone, so then there is no rule. */}}
  {{- with .Values.networkPolicy.from }}
  ingress:
    - from: {{ toJson . }}
      ports: [{ port: http }]
  {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
