apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "metadata" . | nindent 2 }}
  # It holds the way back from each delete. A later install of the same name takes it up again.
  annotations:
    pv-auditor/keep: "true"
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.storage.size }}
