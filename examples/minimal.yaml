# yaml-language-server: $schema=../schemas/config.schema.json
# One account and region: every EKS cluster there, audited daily, report only.
accounts:
  - id: "111122223333"
    regions: [us-east-1]

alerts:
  slack: ssm:/pv-auditor/slack-webhook
  emails: [platform@example.com]
