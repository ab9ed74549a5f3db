apiVersion: v1
kind: ConfigMap
metadata: {{- include "metadata" . | nindent 2 }}
data:
  pv-auditor.yaml: | {{- include "config" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "metadata" . | nindent 2 }}
spec:
  # Only one process may have the data.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: {{- include "selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "labels" . | nindent 8 }}
        {{- if .Values.identity.azure.clientId }}
        azure.workload.identity/use: "true"
        {{- end }}
      annotations:
        {{- /* A pod reads its config, and is given its identity, only as it starts. */}}
        checksum/settings: {{ print (include "config" .) (toJson .Values.identity) | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "name" . }}
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
        {{- with .Values.podSecurityContext }}{{ toYaml . | nindent 8 }}{{ end }}
      containers:
        - name: pv-auditor
          image: "{{ required "set image.repository to where you pushed the Dockerfile's image" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.digest }}@{{ . }}{{ end }}"
          args: [serve, --config, /config/pv-auditor.yaml, --data, /data, --host, 0.0.0.0, --port, "8080"]
          # The variable lets link and backup find the data when they are run in this pod.
          env: {{ toJson (prepend .Values.env (dict "name" "PV_AUDITOR_DATA" "value" "/data")) }}
          ports:
            - { name: http, containerPort: 8080 }
          # The database is checked whole at each start, which can take a while.
          # A full disk fails only /healthz, so that the dashboard and backups can still be reached.
          startupProbe:
            httpGet: { path: /livez, port: http }
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /livez, port: http }
            timeoutSeconds: 10
          livenessProbe:
            httpGet: { path: /livez, port: http }
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 4
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
            - { name: config, mountPath: /config, readOnly: true }
            {{- if .Values.existingSecret }}
            - { name: secrets, mountPath: /secrets, readOnly: true }
            {{- end }}
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: {{ include "name" . }} }
        # For backups.
        - { name: tmp, emptyDir: {} }
        - name: config
          configMap: { name: {{ include "name" . }} }
        {{- with .Values.existingSecret }}
        - name: secrets
          secret: { secretName: {{ quote . }} }
        {{- end }}
