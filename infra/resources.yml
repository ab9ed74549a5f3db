# The parts of the stack that are the same for every config. template.ts adds the rest.
Resources:
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: ${self:custom.built.name}-audits
      SqsManagedSseEnabled: true
      # Just over the audit function's time-out, since this is also how long a failed audit waits for its retry.
      VisibilityTimeout: 960
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetters.Arn
        maxReceiveCount: 5

  DeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: ${self:custom.built.name}-dead-letters
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  AlertTopic:
    Type: AWS::SNS::Topic
    Properties:
      TopicName: ${self:custom.built.alertTopic}
      KmsMasterKeyId: alias/aws/sns

  # Not encrypted: CloudWatch cannot publish under the AWS managed key, and alarms hold no links.
  AlarmTopic:
    Type: AWS::SNS::Topic
    Properties:
      TopicName: ${self:custom.built.name}-alarms

  SigningKey:
    Type: AWS::SecretsManager::Secret
    Properties:
      Name: ${self:custom.built.signingKey}
      Description: Signs links, sessions and approvals. To rotate, put a new key and a space before the old one.
      GenerateSecretString: { PasswordLength: 64, ExcludePunctuation: true }

  WebUrl:
    Type: AWS::SSM::Parameter
    Properties:
      Name: ${self:custom.built.webUrlParameter}
      Type: String
      Value: !GetAtt HttpApi.ApiEndpoint

extensions:
  # Access logs stay off, because paths hold tokens.
  HttpApiStage:
    Properties:
      DefaultRouteSettings: { ThrottlingRateLimit: 50, ThrottlingBurstLimit: 100 }

Outputs:
  AlertTopic: { Value: !Ref AlertTopic }
  AlarmTopic: { Value: !Ref AlarmTopic }
  ReaderRole: { Value: !GetAtt AuditRole.Arn }
  ActorRole: { Value: !GetAtt ActRole.Arn }
