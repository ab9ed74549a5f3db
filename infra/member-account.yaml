# Deploy this in every audited account but the stack's own, by hand or as a StackSet.
# In the stack's own account, its functions get the same rights directly.
AWSTemplateFormatVersion: "2010-09-09"
Description: The roles through which pv-auditor reads, and perhaps acts on, this account.

Parameters:
  HomeAccountId:
    Type: String
    AllowedPattern: ^\d{12}$
    Description: The account that pv-auditor is deployed in.
  ExternalId:
    Type: String
    MinLength: 2
    Description: This account's externalId in the config.
  StackName:
    Type: String
    Default: pv-auditor
    Description: stack.name in the config.
  Actions:
    Type: String
    Default: "off"
    AllowedValues: ["off", "on"]
    Description: With off, no role that can write exists.
  OnlyKubernetesDisks:
    Type: String
    Default: "on"
    AllowedValues: ["off", "on"]
    Description: Set this as actions.onlyKubernetesDisks is in the config.
  PermissionsBoundary:
    Type: String
    Default: ""
    Description: The ARN of a policy to set as the permissions boundary.

Conditions:
  ActionsOn: { Fn::Equals: [{ Ref: Actions }, "on"] }
  Limited: { Fn::And: [{ Condition: ActionsOn }, { Fn::Equals: [{ Ref: OnlyKubernetesDisks }, "on"] }] }
  HasBoundary: { Fn::Not: [{ Fn::Equals: [{ Ref: PermissionsBoundary }, ""] }] }

Resources:
  Reader:
    Type: AWS::IAM::Role
    Properties:
      RoleName: { Fn::Sub: "${StackName}-reader" }
      PermissionsBoundary: { Fn::If: [HasBoundary, { Ref: PermissionsBoundary }, { Ref: AWS::NoValue }] }
      ManagedPolicyArns: [{ Ref: ReadPolicy }, { Ref: RelayPolicy }]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: { AWS: { Fn::Sub: "arn:${AWS::Partition}:iam::${HomeAccountId}:root" } }
            Condition:
              StringEquals: { sts:ExternalId: { Ref: ExternalId } }
              ArnEquals:
                aws:PrincipalArn: { Fn::Sub: "arn:${AWS::Partition}:iam::${HomeAccountId}:role/${StackName}-audit" }

  Actor:
    Type: AWS::IAM::Role
    Condition: ActionsOn
    Properties:
      RoleName: { Fn::Sub: "${StackName}-actor" }
      PermissionsBoundary: { Fn::If: [HasBoundary, { Ref: PermissionsBoundary }, { Ref: AWS::NoValue }] }
      ManagedPolicyArns:
        - { Ref: ReadPolicy }
        - { Ref: RelayPolicy }
        - { Ref: ActPolicy }
        - { Fn::If: [Limited, { Ref: KubernetesDisksPolicy }, { Ref: AWS::NoValue }] }
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: { AWS: { Fn::Sub: "arn:${AWS::Partition}:iam::${HomeAccountId}:root" } }
            Condition:
              StringEquals: { sts:ExternalId: { Ref: ExternalId } }
              ArnEquals:
                aws:PrincipalArn: { Fn::Sub: "arn:${AWS::Partition}:iam::${HomeAccountId}:role/${StackName}-act" }

  ReadPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: ListDisksAndClusters
            Effect: Allow
            Action: [ec2:DescribeVolumes, ec2:DescribeSnapshots, eks:ListClusters, eks:DescribeCluster]
            Resource: "*"
          - Sid: DateLastUse
            Effect: Allow
            Action: cloudwatch:GetMetricData
            Resource: "*"

  RelayPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: ReachPrivateClusters
            Effect: Allow
            Action: lambda:InvokeFunction
            Resource: { Fn::Sub: "arn:${AWS::Partition}:lambda:*:${AWS::AccountId}:function:${StackName}-relay-*" }

  # ActPolicy lets the actor add only keep marks to a disk that exists, so it cannot bring one within this limit.
  KubernetesDisksPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: Limited
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: OnlyDisksThatKubernetesTagged
            Effect: Deny
            Action: [ec2:CreateSnapshot, ec2:DeleteVolume]
            Resource: { Fn::Sub: "arn:${AWS::Partition}:ec2:*:*:volume/*" }
            Condition:
              "Null":
                aws:ResourceTag/CSIVolumeName: "true"
                aws:ResourceTag/kubernetes.io/created-for/pvc/name: "true"
                aws:ResourceTag/kubernetes.io/created-for/pv/name: "true"

  ActPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: ActionsOn
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: SnapshotDeleteAndRestoreDisks
            Effect: Allow
            Action: [ec2:CreateSnapshot, ec2:DeleteVolume, ec2:CreateVolume]
            Resource: { Fn::Sub: "arn:${AWS::Partition}:ec2:*:*:volume/*" }
          - Sid: NewSnapshotsAreMarkedOurs
            Effect: Allow
            Action: ec2:CreateSnapshot
            Resource: { Fn::Sub: "arn:${AWS::Partition}:ec2:*::snapshot/*" }
            Condition: { "Null": { aws:RequestTag/pv-auditor/action: "false" } }
          - Sid: RestoreAndExpireOnlyOurSnapshots
            Effect: Allow
            Action: [ec2:CreateVolume, ec2:DeleteSnapshot]
            Resource: { Fn::Sub: "arn:${AWS::Partition}:ec2:*::snapshot/*" }
            Condition: { "Null": { aws:ResourceTag/pv-auditor/action: "false" } }
          - Sid: NeverWhatIsKept
            Effect: Deny
            Action: [ec2:DeleteVolume, ec2:DeleteSnapshot]
            Resource: "*"
            Condition: { "Null": { aws:ResourceTag/pv-auditor/keep: "false" } }
          # So a snapshot that exists can never be relabelled as ours.
          - Sid: TagOnlyWhileCreating
            Effect: Allow
            Action: ec2:CreateTags
            Resource:
              - Fn::Sub: "arn:${AWS::Partition}:ec2:*:*:volume/*"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:*::snapshot/*"
            Condition: { StringEquals: { ec2:CreateAction: [CreateSnapshot, CreateVolume] } }
          - Sid: MarkKeep
            Effect: Allow
            Action: ec2:CreateTags
            Resource:
              - Fn::Sub: "arn:${AWS::Partition}:ec2:*:*:volume/*"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:*::snapshot/*"
            Condition:
              ForAllValues:StringEquals: { aws:TagKeys: [pv-auditor/keep, pv-auditor/keep-note] }
              "Null": { aws:TagKeys: "false", aws:ResourceTag/pv-auditor/keep: "true" }
          # Only a mark that pv-auditor wrote has a note, so one that a person wrote is beyond its reach.
          - Sid: ChangeOnlyItsOwnKeepMarks
            Effect: Allow
            Action: [ec2:CreateTags, ec2:DeleteTags]
            Resource:
              - Fn::Sub: "arn:${AWS::Partition}:ec2:*:*:volume/*"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:*::snapshot/*"
            Condition:
              ForAllValues:StringEquals: { aws:TagKeys: [pv-auditor/keep, pv-auditor/keep-note] }
              "Null": { aws:TagKeys: "false", aws:ResourceTag/pv-auditor/keep-note: "false" }
          - Sid: CheckKeys
            Effect: Allow
            Action: kms:DescribeKey
            Resource: "*"
          - Sid: RestoreEncryptedDisks
            Effect: Allow
            Action:
              [kms:CreateGrant, kms:Decrypt, kms:GenerateDataKeyWithoutPlaintext, kms:ReEncryptFrom, kms:ReEncryptTo]
            Resource: "*"
            Condition: { StringLike: { kms:ViaService: ec2.*.amazonaws.com* } }
