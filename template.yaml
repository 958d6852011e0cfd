AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Kindling gives a machine its first-boot config, then destroys the copy.

Parameters:
  Architecture:
    Type: String
    Default: arm64
    AllowedValues: [arm64, x86_64]
    Description: The functions' processor. Give sam build and sam deploy the same value.
  DomainName:
    Type: String
    Default: ""
    AllowedPattern: "([a-z0-9-]+(\\.[a-z0-9-]+)+)?"
    Description: Recommended. A host name of your own for the API. Pointers hold the host for good.
  CertificateArn:
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:acm:.+)?"
    Description: An ACM certificate for DomainName, in this region.
  HostedZoneId:
    Type: String
    Default: ""
    AllowedPattern: "[A-Z0-9]*"
    Description: The Route 53 zone in which to create DomainName. Leave it empty to point DNS at the DomainTarget output yourself.
  DualStack:
    Type: String
    Default: "false"
    AllowedValues: ["false", "true"]
    Description: Whether the API and the downloads also have IPv6 addresses, for machines in IPv6-only subnets.
  ExistingBucket:
    Type: String
    Default: ""
    AllowedPattern: "([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])?"
    Description: A bucket in this region to use instead of a new one. Only this stack may use its machines/ and fleets/ prefixes.
  KmsKeyArn:
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/.+)?"
    ConstraintDescription: must be a key's ARN, not an alias
    Description: A customer managed KMS key for the bundles, the tables and the key ring. Choose it at the first deploy, because the functions can use only this one key.
  LogRetentionDays:
    Type: Number
    Default: 90
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
    Description: How long logs are kept.
  AuditRetentionDays:
    Type: Number
    Default: 400
    MinValue: 1
    MaxValue: 3650
    Description: How many days an audit entry is kept. A change applies to the entries that are written after it.
  ReservedConcurrency:
    Type: Number
    Default: 0
    MinValue: 0
    Description: Concurrency reserved for the register function, which is also its cap. 0 reserves none, as a new account's quota may require.
  AlarmTopicArn:
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:sns:.+)?"
    Description: An SNS topic that the alarms notify.
  EventBusArn:
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:events:[a-z0-9-]+:[0-9]{12}:event-bus/[A-Za-z0-9._-]+)?"
    ConstraintDescription: must be a bus's ARN, like arn:aws:events:us-east-1:123456789012:event-bus/default
    Description: An EventBridge bus that gets an event for each change of state. It must exist, or the events are dropped in silence. Leave it empty to publish none.

Rules:
  DomainNeedsCertificate:
    RuleCondition: !Not [!Equals [!Ref DomainName, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref CertificateArn, ""]]
        AssertDescription: DomainName needs CertificateArn.

Conditions:
  OwnBucket: !Equals [!Ref ExistingBucket, ""]
  HasKey: !Not [!Equals [!Ref KmsKeyArn, ""]]
  HasDomain: !Not [!Equals [!Ref DomainName, ""]]
  HasZone: !And [!Condition HasDomain, !Not [!Equals [!Ref HostedZoneId, ""]]]
  IsDualStack: !Equals [!Ref DualStack, "true"]
  HasDualStackZone: !And [!Condition HasZone, !Condition IsDualStack]
  HasTopic: !Not [!Equals [!Ref AlarmTopicArn, ""]]
  HasBus: !Not [!Equals [!Ref EventBusArn, ""]]
  Reserves: !Not [!Equals [!Ref ReservedConcurrency, 0]]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    Environment:
      Variables:
        KINDLING_STACK: !Ref AWS::StackName
        KINDLING_TABLE: !Ref Table
        KINDLING_AUDIT_TABLE: !Ref AuditTable
        KINDLING_AUDIT_RETENTION_DAYS: !Ref AuditRetentionDays
        KINDLING_BUCKET: !If [OwnBucket, !Ref Bucket, !Ref ExistingBucket]
        KINDLING_KMS_KEY: !Ref KmsKeyArn
        KINDLING_DUAL_STACK: !Ref DualStack
        # Empty means AWS. They are here because sam local sets only variables that a template names.
        AWS_ENDPOINT_URL_DYNAMODB: ""
        AWS_ENDPOINT_URL_S3: ""
        AWS_ENDPOINT_URL_SECRETS_MANAGER: ""

Resources:
  # ---- What is stored

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: dueAt, AttributeType: "N"}
        - {AttributeName: grp, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        # Sparse: only a record with a deadline or an unconfirmed purge has dueAt.
        - IndexName: due
          KeySchema:
            - {AttributeName: pk, KeyType: HASH}
            - {AttributeName: dueAt, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
        # Sparse: only a latch and a registered machine of a cluster have grp.
        - IndexName: members
          KeySchema:
            - {AttributeName: grp, KeyType: HASH}
            - {AttributeName: sk, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
      StreamSpecification: !If [HasBus, {StreamViewType: NEW_AND_OLD_IMAGES}, !Ref AWS::NoValue]
      # Only tombstones, counters and the latches of terminated instances have expiresAt.
      TimeToLiveSpecification: {AttributeName: expiresAt, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      SSESpecification: !If
        - HasKey
        - {SSEEnabled: true, SSEType: KMS, KMSMasterKeyId: !Ref KmsKeyArn}
        - !Ref AWS::NoValue

  # A table of its own, so that a restore of the records does not rewind it. No role here may delete from it.
  AuditTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: machine, AttributeType: S}
        - {AttributeName: secret, AttributeType: S}
        - {AttributeName: fleet, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      # Sparse: an entry is only in the indexes of what it names.
      GlobalSecondaryIndexes:
        - IndexName: machine
          KeySchema:
            - {AttributeName: machine, KeyType: HASH}
            - {AttributeName: sk, KeyType: RANGE}
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [doc]}
        - IndexName: secret
          KeySchema:
            - {AttributeName: secret, KeyType: HASH}
            - {AttributeName: sk, KeyType: RANGE}
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [doc]}
        - IndexName: fleet
          KeySchema:
            - {AttributeName: fleet, KeyType: HASH}
            - {AttributeName: sk, KeyType: RANGE}
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [doc]}
      TimeToLiveSpecification: {AttributeName: expiresAt, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      SSESpecification: !If
        - HasKey
        - {SSEEnabled: true, SSEType: KMS, KMSMasterKeyId: !Ref KmsKeyArn}
        - !Ref AWS::NoValue

  KeyRing:
    Type: AWS::SecretsManager::Secret
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: Kindling's signing keys. Change them only with kindling key rotate and kindling key retire.
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      # Never edit this: CloudFormation would generate a new ring and break every pointer.
      GenerateSecretString:
        SecretStringTemplate: '{"format":1}'
        GenerateStringKey: seed
        PasswordLength: 64
        ExcludePunctuation: true

  DoctorSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Name: !Sub "kindling/${AWS::StackName}/kindling-doctor"
      Description: It protects nothing. kindling doctor takes it as a secret file, to see that secret files work.
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      GenerateSecretString: {PasswordLength: 32, ExcludePunctuation: true}

  # Not retained: deleting the stack fails while the bucket still holds a config.
  Bucket:
    Type: AWS::S3::Bucket
    Condition: OwnBucket
    Properties:
      PublicAccessBlockConfiguration:
        {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      OwnershipControls:
        Rules: [{ObjectOwnership: BucketOwnerEnforced}]
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - BucketKeyEnabled: true
            ServerSideEncryptionByDefault: !If
              - HasKey
              - {SSEAlgorithm: "aws:kms", KMSMasterKeyID: !Ref KmsKeyArn}
              - {SSEAlgorithm: AES256}
      NotificationConfiguration:
        EventBridgeConfiguration: {EventBridgeEnabled: true}
      LifecycleConfiguration:
        Rules:
          # Longer than the longest TTL (30 days) and window (1 day) together.
          - Id: last-resort
            Status: Enabled
            Prefix: machines/
            ExpirationInDays: 32
            NoncurrentVersionExpiration: {NoncurrentDays: 1}

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: OwnBucket
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TlsOnly
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition:
              Bool: {"aws:SecureTransport": "false"}
          # Kindling signs for 60 seconds. This holds whoever signs; it is in milliseconds.
          - Sid: FreshSignaturesOnly
            Effect: Deny
            Principal: "*"
            Action: s3:GetObject
            Resource: !Sub "${Bucket.Arn}/*"
            Condition:
              NumericGreaterThan: {"s3:signatureAge": "90000"}

  # ---- The API

  # No route has a throttle of its own: API Gateway would answer 429, which ends an Ignition boot.
  Api:
    Type: AWS::Serverless::HttpApi
    Properties:
      # SAM adds the routes to this. It has no property for the type of address.
      DefinitionBody:
        openapi: 3.0.1
        info: {title: !Ref AWS::StackName, version: "1.0"}
        paths: {}
        servers: !If
          - IsDualStack
          - [{x-amazon-apigateway-endpoint-configuration: {ipAddressType: dualstack}}]
          - !Ref AWS::NoValue
      Auth:
        EnableIamAuthorizer: true
      AccessLogSettings:
        # The group's Arn attribute ends in ":*", which API Gateway drops and drift detection then reports.
        DestinationArn: !Sub "arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:${AccessLogs}"
        # The route and never the path or query, which may hold a token.
        Format: >-
          {"requestId":"$context.requestId","time":"$context.requestTime","route":"$context.routeKey",
          "status":"$context.status","ms":"$context.responseLatency","address":"$context.identity.sourceIp",
          "identity":"$context.identity.userArn","gatewayError":"$context.error.responseType",
          "lambdaStatus":"$context.integration.integrationStatus"}

  Domain:
    Type: AWS::ApiGatewayV2::DomainName
    Condition: HasDomain
    Metadata:
      cfn-lint:
        # It sees CertificateArn's empty default, and not the rule that forbids it here.
        config: {ignore_checks: [W1030]}
    Properties:
      DomainName: !Ref DomainName
      DomainNameConfigurations:
        - CertificateArn: !Ref CertificateArn
          EndpointType: REGIONAL
          SecurityPolicy: TLS_1_2
          IpAddressType: !If [IsDualStack, dualstack, ipv4]

  DomainMapping:
    Type: AWS::ApiGatewayV2::ApiMapping
    Condition: HasDomain
    Properties:
      ApiId: !Ref Api
      DomainName: !Ref Domain
      Stage: !Ref Api.Stage

  DomainRecord:
    Type: AWS::Route53::RecordSet
    Condition: HasZone
    Properties:
      HostedZoneId: !Ref HostedZoneId
      Name: !Ref DomainName
      Type: A
      AliasTarget:
        DNSName: !GetAtt Domain.RegionalDomainName
        HostedZoneId: !GetAtt Domain.RegionalHostedZoneId

  DomainRecordV6:
    Type: AWS::Route53::RecordSet
    Condition: HasDualStackZone
    Properties:
      HostedZoneId: !Ref HostedZoneId
      Name: !Ref DomainName
      Type: AAAA
      AliasTarget:
        DNSName: !GetAtt Domain.RegionalDomainName
        HostedZoneId: !GetAtt Domain.RegionalHostedZoneId

  # ---- The functions
  # sam build copies only ProjectRootDirectory, and runs its Makefile here. CodeUri is what --cached watches.

  Register:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: makefile
      ProjectRootDirectory: !Sub scripts/sam/${Architecture}
      WorkingDirectory: .
    Properties:
      Description: Answers machines.
      CodeUri: .
      Role: !GetAtt RegisterRole.Arn
      MemorySize: 512
      Timeout: 10
      ReservedConcurrentExecutions: !If [Reserves, !Ref ReservedConcurrency, !Ref AWS::NoValue]
      LoggingConfig: {LogGroup: !Ref RegisterLogs}
      Environment:
        Variables:
          KINDLING_KEY_RING: !Ref KeyRing
      Events:
        Boot:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /v1/boot}
        Challenge:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/challenge}
        Checkin:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/checkin}
        SignedCheckin:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/checkin/aws, Auth: {Authorizer: AWS_IAM}}
        AttestationKey:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: PUT, Path: /v1/attestation-key}
        Status:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: PUT, Path: /v1/status}
        Refresh:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/refresh}
        SignedRefresh:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/refresh/aws, Auth: {Authorizer: AWS_IAM}}
        Directory:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /v1/directory}

  Admin:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: makefile
      ProjectRootDirectory: !Sub scripts/sam/${Architecture}
      WorkingDirectory: .
    Properties:
      Description: Answers operators.
      CodeUri: .
      Role: !GetAtt AdminRole.Arn
      MemorySize: 1024
      Timeout: 29
      LoggingConfig: {LogGroup: !Ref AdminLogs}
      Environment:
        Variables:
          KINDLING_KEY_RING: !Ref KeyRing
          KINDLING_ENDPOINT: !If [HasDomain, !Sub "https://${DomainName}", ""]
      Events:
        ListMachines:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /v1/admin/machines, Auth: {Authorizer: AWS_IAM}}
        CreateMachine:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: PUT, Path: "/v1/admin/machines/{name}", Auth: {Authorizer: AWS_IAM}}
        GetMachine:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/admin/machines/{name}", Auth: {Authorizer: AWS_IAM}}
        DeleteMachine:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/v1/admin/machines/{name}", Auth: {Authorizer: AWS_IAM}}
        MachinePointer:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/admin/machines/{name}/pointer", Auth: {Authorizer: AWS_IAM}}
        RevokeMachine:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/admin/machines/{name}/revoke", Auth: {Authorizer: AWS_IAM}}
        MachineReceipt:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/admin/machines/{name}/receipt", Auth: {Authorizer: AWS_IAM}}
        ListKeys:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /v1/admin/keys, Auth: {Authorizer: AWS_IAM}}
        RotateKey:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/admin/keys, Auth: {Authorizer: AWS_IAM}}
        RetireKey:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/v1/admin/keys/{name}", Auth: {Authorizer: AWS_IAM}}
        Doctor:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/admin/doctor, Auth: {Authorizer: AWS_IAM}}
        Reconcile:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/admin/reconcile, Auth: {Authorizer: AWS_IAM}}
        Discard:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/admin/discard, Auth: {Authorizer: AWS_IAM}}
        Backup:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/admin/backup, Auth: {Authorizer: AWS_IAM}}
        Restore:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/admin/restore, Auth: {Authorizer: AWS_IAM}}
        FinishRestore:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/admin/restore/finish, Auth: {Authorizer: AWS_IAM}}
        ApproveMachine:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/admin/machines/{name}/approve", Auth: {Authorizer: AWS_IAM}}
        ListFleets:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /v1/admin/fleets, Auth: {Authorizer: AWS_IAM}}
        ApplyFleet:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: PUT, Path: "/v1/admin/fleets/{name}", Auth: {Authorizer: AWS_IAM}}
        GetFleet:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/admin/fleets/{name}", Auth: {Authorizer: AWS_IAM}}
        DeleteFleet:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/v1/admin/fleets/{name}", Auth: {Authorizer: AWS_IAM}}
        FleetPointer:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/admin/fleets/{name}/pointer", Auth: {Authorizer: AWS_IAM}}
        RotateFleet:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/admin/fleets/{name}/rotate", Auth: {Authorizer: AWS_IAM}}
        RevokeFleet:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: "/v1/admin/fleets/{name}/revoke", Auth: {Authorizer: AWS_IAM}}
        ReleaseInstances:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/v1/admin/machines/{name}/instances", Auth: {Authorizer: AWS_IAM}}
        ListTrusts:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /v1/admin/trusts, Auth: {Authorizer: AWS_IAM}}
        SetTrust:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: PUT, Path: "/v1/admin/trusts/{name}", Auth: {Authorizer: AWS_IAM}}
        GetTrust:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/admin/trusts/{name}", Auth: {Authorizer: AWS_IAM}}
        DeleteTrust:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: DELETE, Path: "/v1/admin/trusts/{name}", Auth: {Authorizer: AWS_IAM}}
        ListLatches:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /v1/admin/latches, Auth: {Authorizer: AWS_IAM}}
        OpenLatch:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: POST, Path: /v1/admin/latches/open, Auth: {Authorizer: AWS_IAM}}
        ListAudit:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: /v1/admin/audit, Auth: {Authorizer: AWS_IAM}}
        SetCluster:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: PUT, Path: "/v1/admin/clusters/{name}", Auth: {Authorizer: AWS_IAM}}
        ClusterDirectory:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: GET, Path: "/v1/admin/clusters/{name}/directory", Auth: {Authorizer: AWS_IAM}}

  Purge:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: makefile
      ProjectRootDirectory: !Sub scripts/sam/${Architecture}
      WorkingDirectory: .
    Properties:
      Description: Deletes the bundles that no record wants.
      CodeUri: .
      Role: !GetAtt PurgeRole.Arn
      MemorySize: 256
      Timeout: 60
      LoggingConfig: {LogGroup: !Ref PurgeLogs}
      EventInvokeConfig:
        DestinationConfig:
          OnFailure: {Type: SQS, Destination: !GetAtt FailedEvents.Arn}
      Events:
        Sweep:
          Type: Schedule
          Properties:
            Schedule: rate(1 minute)
            DeadLetterConfig: {Arn: !GetAtt FailedEvents.Arn}
        ObjectCreated:
          Type: EventBridgeRule
          Properties:
            DeadLetterConfig: {Arn: !GetAtt FailedEvents.Arn}
            Pattern:
              source: [aws.s3]
              detail-type: [Object Created]
              detail:
                bucket:
                  name: [!If [OwnBucket, !Ref Bucket, !Ref ExistingBucket]]
                object:
                  key: [{prefix: machines/}, {prefix: fleets/}]
        InstanceTerminated:
          Type: EventBridgeRule
          Properties:
            DeadLetterConfig: {Arn: !GetAtt FailedEvents.Arn}
            Pattern:
              source: [aws.ec2]
              detail-type: [EC2 Instance State-change Notification]
              detail:
                state: [terminated]

  Publish:
    Type: AWS::Serverless::Function
    Condition: HasBus
    Metadata:
      BuildMethod: makefile
      ProjectRootDirectory: !Sub scripts/sam/${Architecture}
      WorkingDirectory: .
    Properties:
      Description: Puts an event on the bus for each change of state.
      CodeUri: .
      Role: !GetAtt PublishRole.Arn
      MemorySize: 128
      Timeout: 30
      LoggingConfig: {LogGroup: !Ref PublishLogs}
      Environment:
        Variables:
          KINDLING_EVENT_BUS: !Ref EventBusArn
          AWS_ENDPOINT_URL_EVENTBRIDGE: ""
      Events:
        Writes:
          Type: DynamoDB
          Properties:
            Stream: !GetAtt Table.StreamArn
            # LATEST could miss the writes of the minutes in which Lambda starts to poll.
            StartingPosition: TRIM_HORIZON
            BatchSize: 100
            # Most writes are status reports, which publish nothing. The window lets them share an invocation.
            MaximumBatchingWindowInSeconds: 5
            FilterCriteria:
              Filters:
                - Pattern: '{"dynamodb":{"Keys":{"pk":{"S":[{"prefix":"machine#"},{"prefix":"fleet#"}]}}}}'
            FunctionResponseTypes: [ReportBatchItemFailures]
            # Lambda retries for 23 hours. It then tells the queue, while the stream still has the records.
            MaximumRecordAgeInSeconds: 82800
            DestinationConfig:
              OnFailure: {Type: SQS, Destination: !GetAtt FailedEvents.Arn}

  FailedEvents:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  FailedEventsPolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref FailedEvents]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt FailedEvents.Arn
            Condition:
              ArnEquals:
                "aws:SourceArn": [!GetAtt PurgeSweep.Arn, !GetAtt PurgeObjectCreated.Arn, !GetAtt PurgeInstanceTerminated.Arn]

  # ---- One role a function. Only register can read a machine's bundle.

  RegisterRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      Policies:
        - PolicyName: register
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem]
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub "${Table.Arn}/index/members"
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt AuditTable.Arn
              # A presigned URL reads with the rights of its signer.
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject, s3:DeleteObject, s3:DeleteObjectVersion]
                Resource: !Sub ["arn:${AWS::Partition}:s3:::${B}/machines/*", {B: !If [OwnBucket, !Ref Bucket, !Ref ExistingBucket]}]
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub ["arn:${AWS::Partition}:s3:::${B}/fleets/*", {B: !If [OwnBucket, !Ref Bucket, !Ref ExistingBucket]}]
              - Effect: Allow
                Action: s3:ListBucketVersions
                Resource: !Sub ["arn:${AWS::Partition}:s3:::${B}", {B: !If [OwnBucket, !Ref Bucket, !Ref ExistingBucket]}]
                Condition:
                  StringLike: {"s3:prefix": [machines/*]}
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource:
                  - !Ref KeyRing
                  - !Sub "arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:kindling/${AWS::StackName}/*"
              # A report learns of a rotation from the secret's version.
              - Effect: Allow
                Action: secretsmanager:DescribeSecret
                Resource: !Sub "arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:kindling/${AWS::StackName}/*"
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt RegisterLogs.Arn
              - !If
                - HasKey
                - Effect: Allow
                  Action: [kms:Decrypt, kms:GenerateDataKey]
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringLike: {"kms:ViaService": [dynamodb.*, s3.*, secretsmanager.*]}
                - !Ref AWS::NoValue

  AdminRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      Policies:
        - PolicyName: admin
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query]
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub "${Table.Arn}/index/*"
              - Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:Query]
                Resource: !GetAtt AuditTable.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub "${AuditTable.Arn}/index/*"
              - Effect: Allow
                Action: [s3:GetBucketVersioning, s3:GetLifecycleConfiguration]
                Resource: !Sub ["arn:${AWS::Partition}:s3:::${B}", {B: !If [OwnBucket, !Ref Bucket, !Ref ExistingBucket]}]
              # An apply and the doctor check a revision against its hash. No route returns one.
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub ["arn:${AWS::Partition}:s3:::${B}/fleets/*", {B: !If [OwnBucket, !Ref Bucket, !Ref ExistingBucket]}]
              - Effect: Allow
                Action: [s3:PutObject, s3:DeleteObject, s3:DeleteObjectVersion]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:s3:::${B}/machines/*", {B: !If [OwnBucket, !Ref Bucket, !Ref ExistingBucket]}]
                  - !Sub ["arn:${AWS::Partition}:s3:::${B}/fleets/*", {B: !If [OwnBucket, !Ref Bucket, !Ref ExistingBucket]}]
              - Effect: Allow
                Action: s3:ListBucketVersions
                Resource: !Sub ["arn:${AWS::Partition}:s3:::${B}", {B: !If [OwnBucket, !Ref Bucket, !Ref ExistingBucket]}]
                Condition:
                  StringLike: {"s3:prefix": [machines/*, fleets/*]}
              - Effect: Allow
                Action: [secretsmanager:GetSecretValue, secretsmanager:PutSecretValue, secretsmanager:UpdateSecretVersionStage]
                Resource: !Ref KeyRing
              # To warn of a secret that does not exist. This gives no value.
              - Effect: Allow
                Action: secretsmanager:DescribeSecret
                Resource: !Sub "arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:kindling/${AWS::StackName}/*"
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt AdminLogs.Arn
              - !If
                - HasKey
                - Effect: Allow
                  Action: [kms:Decrypt, kms:GenerateDataKey]
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringLike: {"kms:ViaService": [dynamodb.*, s3.*, secretsmanager.*]}
                - !Ref AWS::NoValue

  PurgeRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      Policies:
        - PolicyName: purge
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query]
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub "${Table.Arn}/index/due"
              - Effect: Allow
                Action: [s3:DeleteObject, s3:DeleteObjectVersion]
                Resource:
                  - !Sub ["arn:${AWS::Partition}:s3:::${B}/machines/*", {B: !If [OwnBucket, !Ref Bucket, !Ref ExistingBucket]}]
                  - !Sub ["arn:${AWS::Partition}:s3:::${B}/fleets/*", {B: !If [OwnBucket, !Ref Bucket, !Ref ExistingBucket]}]
              - Effect: Allow
                Action: s3:ListBucketVersions
                Resource: !Sub ["arn:${AWS::Partition}:s3:::${B}", {B: !If [OwnBucket, !Ref Bucket, !Ref ExistingBucket]}]
                Condition:
                  StringLike: {"s3:prefix": [machines/*, fleets/*]}
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt FailedEvents.Arn
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt PurgeLogs.Arn
              - !If
                - HasKey
                - Effect: Allow
                  Action: kms:Decrypt
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringLike: {"kms:ViaService": [dynamodb.*]}
                - !Ref AWS::NoValue

  PublishRole:
    Type: AWS::IAM::Role
    Condition: HasBus
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      Policies:
        - PolicyName: publish
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:DescribeStream, dynamodb:GetRecords, dynamodb:GetShardIterator, dynamodb:ListStreams]
                Resource: !Sub "${Table.Arn}/stream/*"
              - Effect: Allow
                Action: events:PutEvents
                Resource: !Ref EventBusArn
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt FailedEvents.Arn
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt PublishLogs.Arn
              - !If
                - HasKey
                - Effect: Allow
                  Action: kms:Decrypt
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringLike: {"kms:ViaService": [dynamodb.*]}
                - !Ref AWS::NoValue

  # ---- Who may call the API

  OperatorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Every Kindling admin route.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: execute-api:Invoke
            Resource: !Sub "arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*/*/v1/admin/*"
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Ref AWS::StackId
          # kindling doctor reads the trust policy of each required role.
          - Effect: Allow
            Action: iam:GetRole
            Resource: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*"

  NodePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Kindling's signed check-in, and nothing else.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: execute-api:Invoke
            Resource:
              - !Sub "arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*/POST/v1/checkin/aws"
              - !Sub "arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*/POST/v1/refresh/aws"

  ViewerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Kindling's admin routes that change nothing and return no pointer.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: execute-api:Invoke
            Resource: !Sub "arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*/GET/v1/admin/*"
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Ref AWS::StackId

  # ---- Logs and alarms. docs/runbook.md says what to do about each alarm.

  # Outside /aws/vendedlogs/, each group takes a line of one policy of the account. When that is full, a deploy fails.
  AccessLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain
    Properties:
      LogGroupName: !Sub
        - /aws/vendedlogs/kindling/${AWS::StackName}-${Id}
        - Id: !Select [2, !Split [/, !Ref AWS::StackId]]
      RetentionInDays: !Ref LogRetentionDays
  RegisterLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}
  AdminLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}
  PurgeLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}
  PublishLogs:
    Type: AWS::Logs::LogGroup
    Condition: HasBus
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  OverduePurgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A bundle that should be gone is not, or the sweep has stopped. Run kindling doctor.
      Namespace: Kindling
      MetricName: OverduePurges
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Minimum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: breaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  ConflictAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Two parties claimed one machine. kindling machine list notes the conflict.
      Namespace: Kindling
      MetricName: Refusals
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}, {Name: Reason, Value: conflict}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  LateReplayAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A pointer was used after its machine had checked in. kindling machine list notes the replay.
      Namespace: Kindling
      MetricName: Refusals
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}, {Name: Reason, Value: spent}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  AbandonedBootAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A machine fetched its config and never checked in. Run kindling machine list --state expired.
      Namespace: Kindling
      MetricName: AbandonedBoots
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  FailedBootAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A machine reported that its config failed. Run kindling machine list --outcome failed.
      Namespace: Kindling
      MetricName: FailedBoots
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  FailedRefreshAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A machine could not take a rotated secret, and keeps the old one. kindling machine list notes the failure.
      Namespace: Kindling
      MetricName: FailedRefreshes
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  ServerErrorAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The API is answering 5xx. The functions' logs have the cause.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{Name: ApiId, Value: !Ref Api}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 5
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  FailedEventAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An event for the purge function, or a batch for the publish function, failed for good. The queue says which.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt FailedEvents.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  PublishLagAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasBus
    Properties:
      AlarmDescription: Events are over 15 minutes late. The publish function's log has the cause.
      Namespace: AWS/Lambda
      MetricName: IteratorAge
      Dimensions: [{Name: FunctionName, Value: !Ref Publish}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 900000
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

  SkippedWriteAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasBus
    Properties:
      AlarmDescription: A write to the table could not be read, so its events are lost. The publish function's log names the item.
      Namespace: Kindling
      MetricName: SkippedWrites
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [HasTopic, [!Ref AlarmTopicArn], !Ref AWS::NoValue]

Outputs:
  Endpoint:
    Description: Where machines and the CLI reach Kindling.
    Value: !If [HasDomain, !Sub "https://${DomainName}", !Sub "https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}"]
  OperatorPolicyArn:
    Description: Attach this to whoever creates machines and fleets.
    Value: !Ref OperatorPolicy
  ViewerPolicyArn:
    Description: Attach this to whoever only reads records.
    Value: !Ref ViewerPolicy
  NodePolicyArn:
    Description: Attach this to a role that --require-role names.
    Value: !Ref NodePolicy
  SecretPrefix:
    Description: What the name of every secret in a --secret-file begins with.
    Value: !Sub "kindling/${AWS::StackName}/"
  DomainTarget:
    Condition: HasDomain
    Description: What DomainName must point at.
    Value: !GetAtt Domain.RegionalDomainName
  TableName:
    Description: The records. Kept when the stack is deleted.
    Value: !Ref Table
  AuditTableName:
    Description: The audit trail. Kept when the stack is deleted.
    Value: !Ref AuditTable
  KeyRingArn:
    Description: The signing keys. Kept when the stack is deleted.
    Value: !Ref KeyRing
  BucketName:
    Description: Where bundles wait for their machines.
    Value: !If [OwnBucket, !Ref Bucket, !Ref ExistingBucket]
  FailedEventsQueueUrl:
    Description: What the purge function or the publish function could not handle.
    Value: !Ref FailedEvents
  PublishRoleArn:
    Condition: HasBus
    Description: The role that puts the events. A bus in another account must allow it.
    Value: !GetAtt PublishRole.Arn
