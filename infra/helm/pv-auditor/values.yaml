# docs/serve.md explains these.

image:
  # Required. Build the Dockerfile, and push it where the cluster can pull from.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullSecrets: []

# pv-auditor's own config, as in docs/configuration.md. With no clusters, it audits the one that it runs in.
config: {}

# What findings and alerts call this cluster.
clusterName: this-cluster

# A Secret in the release's namespace. The config names its keys as file:/secrets/KEY.
existingSecret: ""

# The identity that reads, and perhaps acts on, the cloud's disks. Set one, or none where the pod has one already.
identity:
  aws:
    roleArn: ""
  google:
    serviceAccount: ""
  azure:
    clientId: ""

storage:
  size: 2Gi
  # Default: the cluster's default class.
  className: ""

# Serves the host of config.serve.url. Without it, use kubectl port-forward.
ingress:
  enabled: false
  className: ""
  tlsSecret: ""
  annotations: {}

resources:
  requests: { cpu: 100m, memory: 320Mi }
  limits: { cpu: "1", memory: 512Mi }

# On OpenShift, set runAsUser, runAsGroup and fsGroup to null.
podSecurityContext:
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000

env: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
