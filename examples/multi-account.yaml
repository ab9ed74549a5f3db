# yaml-language-server: $schema=../schemas/config.schema.json
# Three accounts, private endpoints, a route for one team, sign-in, security's settings, and actions on.
stack:
  region: eu-west-1
  tags: { team: platform, cost-center: "4711" }
  permissionsBoundary: arn:aws:iam::111122223333:policy/workload-boundary
  kmsKey: arn:aws:kms:eu-west-1:111122223333:key/0a1b2c3d-0a1b-4c3d-8e5f-0a1b2c3d4e5f
  api:
    accessLogs: true
    allowedNetworks: [203.0.113.0/24]
    domain:
      name: storage.example.com
      certificate: arn:aws:acm:eu-west-1:111122223333:certificate/0a1b2c3d-0a1b-4c3d-8e5f-0a1b2c3d4e60
      hostedZoneId: Z0A1B2C3D4E5F6EXAMPLE

schedule: rate(6 hours)

accounts:
  # The stack's own account has no externalId.
  - id: "111122223333"
    regions: [eu-west-1, us-east-1]
  - id: "444455556666"
    externalId: storage-audit-payments
    regions: [eu-west-1]
    clusters:
      - { name: payments, relay: payments }
  - id: "777788889999"
    externalId: storage-audit-data
    regions: [eu-west-1]
    clusters:
      # Not on EKS, but its disks are in this account.
      - name: kops-analytics
        kubeconfig: secretsmanager:pv-auditor/analytics-reader
        actorKubeconfig: secretsmanager:pv-auditor/analytics-actor

# docs/clouds.md makes these identities.
projects:
  - id: shop-prod
    identityProvider: projects/421337/locations/global/workloadIdentityPools/pv-auditor/providers/aws
subscriptions:
  - id: 00000000-0000-0000-0000-000000000001
    tenantId: 00000000-0000-0000-0000-000000000002
    clientId: 00000000-0000-0000-0000-000000000003
    actorClientId: 00000000-0000-0000-0000-000000000004

audit:
  discountPercent: 12
  keepMarks:
    - { key: example.com/legal-hold }
  workloadKinds:
    - { group: sparkoperator.k8s.io, kind: SparkApplication, plural: sparkapplications }
  ignore:
    namespaces: [scratch]

alerts:
  slack: ssm:/pv-auditor/slack/platform
  emails: [platform@example.com]
  routes:
    - name: payments
      match: { labels: { team: payments } }
      slack: ssm:/pv-auditor/slack/payments
      sns: arn:aws:sns:eu-west-1:111122223333:payments-storage
      approvers: { groups: [payments] }

events:
  webhookSecret: ssm:/pv-auditor/webhook-secret

access:
  mode: oidc
  issuer: https://login.example.com
  clientId: pv-auditor
  clientSecret: secretsmanager:pv-auditor/oidc-client-secret
  viewers: { groups: [engineering] }
  approvers: { groups: [platform], emails: [oncall@example.com] }

actions:
  enabled: true
