# docs/serve.md explains these.

image:
  # Required. Build the Dockerfile, and push it where the cluster can pull from.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  # As sha256:…. If it is set, it decides the image, whatever the tag.
  digest: ""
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

# Admits only the listed peers to the dashboard. With none, only kubectl port-forward reaches it.
networkPolicy:
  enabled: false
  # As in a NetworkPolicy's ingress[].from, for your ingress controller and your Prometheus.
  from: []
  # As in a NetworkPolicy's egress. With no rules, the pod may connect anywhere.
  egress: []

# Has the Prometheus Operator scrape /metrics. It needs existingSecret, and config.readToken as file:/secrets/KEY.
serviceMonitor:
  enabled: false
  interval: 2m
  labels: {}

# The request suits 10,000 PVs, and the limit 100,000. docs/performance.md has the figures.
resources:
  requests: { cpu: 100m, memory: 320Mi }
  limits: { cpu: "1", memory: 1Gi }

# On OpenShift, set runAsUser, runAsGroup and fsGroup to null.
podSecurityContext:
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000

env: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
