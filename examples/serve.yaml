# yaml-language-server: $schema=../schemas/config.schema.json
# For pv-auditor serve. With no clusters listed, it audits the context that is current at its first start.
# List every cluster that shares the disks:
#
# clusters:
#   - { name: prod }
#   - { name: staging, kubeconfig: "file:staging.kubeconfig" }

schedule: rate(6 hours)
alerts:
  slack: env:SLACK_WEBHOOK
access:
  mode: links
actions:
  enabled: false
