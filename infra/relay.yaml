# Deploy this in each VPC that has private clusters, in their own account and region. The relay passes one request at a
# time to the API servers in Endpoints, and to nothing else. It holds no credentials and needs no NAT.
AWSTemplateFormatVersion: "2010-09-09"
Description: Lets pv-auditor reach the private Kubernetes API servers of one VPC.

Parameters:
  Name:
    Type: String
    AllowedPattern: ^[a-z0-9][a-z0-9-]{0,16}$
    Description: What these clusters have as their relay in the config.
  Endpoints:
    Type: CommaDelimitedList
    AllowedPattern: ^https://[^/@\s]+/?$
    Description: Each cluster's API server endpoint.
  SubnetIds:
    Type: List<AWS::EC2::Subnet::Id>
  SecurityGroupIds:
    Type: List<AWS::EC2::SecurityGroup::Id>
    Description: Groups that the clusters admit on port 443, such as their own cluster security groups.
  StackName:
    Type: String
    Default: pv-auditor
    Description: stack.name in the config.
  PermissionsBoundary:
    Type: String
    Default: ""
    Description: The ARN of a policy to set as the permissions boundary.

Conditions:
  HasBoundary: { Fn::Not: [{ Fn::Equals: [{ Ref: PermissionsBoundary }, ""] }] }

Resources:
  # The role cannot write logs, so no token can ever reach one. Failures are reported to the caller.
  Role:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: { Fn::If: [HasBoundary, { Ref: PermissionsBoundary }, { Ref: AWS::NoValue }] }
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: { Service: lambda.amazonaws.com }
      Policies:
        - PolicyName: relay
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: LambdaJoinsTheVpc
                Effect: Allow
                Action:
                  - ec2:CreateNetworkInterface
                  - ec2:DeleteNetworkInterface
                  - ec2:DescribeNetworkInterfaces
                  - ec2:DescribeSubnets
                  - ec2:AssignPrivateIpAddresses
                  - ec2:UnassignPrivateIpAddresses
                Resource: "*"
              - Sid: TheCodeMayNot
                Effect: Deny
                Action: ec2:*
                Resource: "*"
                Condition: { "Null": { lambda:SourceFunctionArn: "false" } }

  Relay:
    Type: AWS::Lambda::Function
    Properties:
      FunctionName: { Fn::Sub: "${StackName}-relay-${Name}" }
      Role: { Fn::GetAtt: [Role, Arn] }
      Runtime: nodejs24.x
      Architectures: [arm64]
      Handler: index.handler
      MemorySize: 512
      Timeout: 30
      Environment:
        Variables:
          ENDPOINTS: { Fn::Join: [",", { Ref: Endpoints }] }
      VpcConfig:
        SubnetIds: { Ref: SubnetIds }
        SecurityGroupIds: { Ref: SecurityGroupIds }
      Code:
        # `npm run generate` writes this from functions/relay.ts.
        ZipFile: |
          const { once } = require("node:events");
          const { request } = require("node:https");
          const { pipeline } = require("node:stream/promises");
          const { createGzip } = require("node:zlib");
          const MOST_BYTES = 44e5;
          const originOf = (address) => URL.canParse(address) && new URL(address).protocol === "https:" ? new URL(address).origin : void 0;
          async function handler(event) {
            try {
              const origin = originOf(event.url);
              const isOwn = origin !== void 0 && (process.env.ENDPOINTS ?? "").split(",").map(originOf).includes(origin);
              return isOwn ? await pass(event) : { failure: "not-its-cluster" };
            } catch (error) {
              return { failure: "no-answer", code: error.code };
            }
          }
          async function pass({ url, method, headers, body, tls, timeoutMs }) {
            const sent = request(url, {
              method,
              headers: {
                ...headers,
                host: new URL(url).host,
                "accept-encoding": "gzip",
                "content-length": Buffer.byteLength(body ?? "")
              },
              // Copy only these four of the caller's TLS options. Spreading the whole object would let a caller change the host
              // or turn off certificate checks.
              ca: tls.ca,
              cert: tls.cert,
              key: tls.key,
              servername: tls.servername,
              rejectUnauthorized: true,
              // Connections are not reused, because one that is kept while the Lambda is frozen would be dead at the next
              // request.
              agent: false,
              signal: AbortSignal.timeout(timeoutMs)
            });
            sent.end(body);
            const [response] = await once(sent, "response");
            sent.on("error", () => {
            });
            const chunks = [];
            let size = 0;
            const collect = async (source) => {
              for await (const chunk of source) {
                size += chunk.length;
                if (size > MOST_BYTES) throw new Error("too large");
                chunks.push(chunk);
              }
            };
            try {
              if (response.headers["content-encoding"] === "gzip") await pipeline(response, collect);
              else await pipeline(response, createGzip(), collect);
            } catch (error) {
              if (size > MOST_BYTES) return { failure: "too-large" };
              throw error;
            }
            return {
              status: response.statusCode ?? 502,
              statusText: response.statusMessage,
              retryAfter: response.headers["retry-after"],
              gzipped: Buffer.concat(chunks).toString("base64")
            };
          }
          exports.handler = handler;
