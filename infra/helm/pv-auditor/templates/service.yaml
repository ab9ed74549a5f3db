apiVersion: v1
kind: Service
metadata: {{- include "metadata" . | nindent 2 }}
spec:
  selector: {{- include "selector" . | nindent 4 }}
  ports:
    - { name: http, port: 8080, targetPort: http }
{{- if .Values.ingress.enabled }}
{{- if not (hasPrefix "https://" (include "url" .)) }}
{{- fail "with an ingress, set config.serve.url to the https:// address that people open" }}
{{- end }}
{{- $host := (urlParse (include "url" .)).hostname }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - { hosts: [{{ quote $host }}], secretName: {{ quote . }} }
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ include "name" . }}, port: { name: http } }
{{- end }}
