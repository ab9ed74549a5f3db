import type { Config } from "../shared/config/schema.ts";
import { webUrlParameter } from "../shared/config/stack.ts";
import { attribute, type Resources } from "./cloudformation.ts";

// This file defines the HTTP API's access logs, throttling and custom domain. The Serverless Framework creates the API
// itself.

export const webUrlOf = ({ stack: { api } }: Config): string | object =>
  api.domain ? `https://${api.domain.name}` : attribute("HttpApi", "ApiEndpoint");

/** The API's access logs leave out the URL path and query string, because those contain the tokens of signed links. */
const ACCESS_LOG_FORMAT = {
  requestId: "$context.requestId",
  time: "$context.requestTime",
  ip: "$context.identity.sourceIp",
  userAgent: "$context.identity.userAgent",
  method: "$context.httpMethod",
  route: "$context.routeKey",
  status: "$context.status",
  ms: "$context.responseLatency",
  error: "$context.error.responseType",
};

export const stageSettings = ({ stack: { api } }: Config): Record<string, unknown> => ({
  DefaultRouteSettings: { ThrottlingRateLimit: api.requestsPerSecond, ThrottlingBurstLimit: 2 * api.requestsPerSecond },
  AccessLogSettings: api.accessLogs
    ? { DestinationArn: attribute("AccessLogs", "Arn"), Format: JSON.stringify(ACCESS_LOG_FORMAT) }
    : undefined,
});

export const apiResources = (config: Config): Resources => ({
  WebUrl: {
    Type: "AWS::SSM::Parameter",
    Properties: { Name: webUrlParameter(config), Type: "String", Value: webUrlOf(config) },
  },
  ...accessLogs(config),
  ...domain(config),
});

function accessLogs({ stack: { name, api, logRetentionDays, kmsKey } }: Config): Resources {
  const Properties = {
    LogGroupName: `/aws/vendedlogs/${name}-api`,
    RetentionInDays: logRetentionDays,
    KmsKeyId: kmsKey,
  };
  return api.accessLogs ? { AccessLogs: { Type: "AWS::Logs::LogGroup", Properties } } : {};
}

function domain({ stack: { api } }: Config): Resources {
  if (!api.domain) return {};
  const { name, certificate, hostedZoneId } = api.domain;
  const AliasTarget = {
    DNSName: attribute("Domain", "RegionalDomainName"),
    HostedZoneId: attribute("Domain", "RegionalHostedZoneId"),
  };
  return {
    Domain: {
      Type: "AWS::ApiGatewayV2::DomainName",
      Properties: {
        DomainName: name,
        DomainNameConfigurations: [
          { CertificateArn: certificate, EndpointType: "REGIONAL", SecurityPolicy: "TLS_1_2" },
        ],
      },
    },
    DomainMapping: {
      Type: "AWS::ApiGatewayV2::ApiMapping",
      Properties: { DomainName: { Ref: "Domain" }, ApiId: { Ref: "HttpApi" }, Stage: { Ref: "HttpApiStage" } },
    },
    ...(hostedZoneId && {
      DomainRecord: {
        Type: "AWS::Route53::RecordSet",
        Properties: { HostedZoneId: hostedZoneId, Name: name, Type: "A", AliasTarget },
      },
    }),
  };
}
