// Helpers and types that all parts of the CloudFormation template share.

export interface Resource {
  Type: string;
  Properties: Record<string, unknown>;
  [attribute: string]: unknown;
}

/** CloudFormation resources, by logical id. */
export type Resources = Record<string, Resource>;

export const arn = (service: string, resource: string, region = `\${AWS::Region}`): object => ({
  "Fn::Sub": `arn:\${AWS::Partition}:${service}:${region}:\${AWS::AccountId}:${resource}`,
});

export const attribute = (logicalId: string, name: string): object => ({ "Fn::GetAtt": [logicalId, name] });
