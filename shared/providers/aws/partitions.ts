import type { ConnectOptions } from "../descriptor.ts";

const PARTITIONS = {
  "cn-": "aws-cn",
  "us-gov-": "aws-us-gov",
  "eusc-": "aws-eusc",
  "us-iso-": "aws-iso",
  "us-isob-": "aws-iso-b",
  "eu-isoe-": "aws-iso-e",
  "us-isof-": "aws-iso-f",
};

export const partitionOf = (region: string): string =>
  Object.entries(PARTITIONS).find(([prefix]) => region.startsWith(prefix))?.[1] ?? "aws";

/** The role that infra/member-account.yaml makes in an audited account. */
export const memberRoleArn = ({ name, region, accountId, role }: NonNullable<ConnectOptions["stack"]>): string =>
  `arn:${partitionOf(region)}:iam::${accountId}:role/${name}-${role}`;
