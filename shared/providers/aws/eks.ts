import { DescribeClusterCommand, EKSClient, paginateListClusters } from "@aws-sdk/client-eks";
import { STSClient } from "@aws-sdk/client-sts";
import { SignatureV4 } from "@smithy/signature-v4";
import pMap from "p-map";
import type { ManagedCluster } from "../provider.ts";
import { type AwsSession, clientConfig, isNamed } from "./session.ts";

export async function listEksClusters(region: string, session: AwsSession): Promise<ManagedCluster[]> {
  const client = new EKSClient(clientConfig(region, session));
  const call = { abortSignal: session.signal };
  const names: string[] = [];
  for await (const page of paginateListClusters({ client }, {}, call)) {
    if (!page.clusters) throw new Error("the answer is not a list of clusters");
    names.push(...page.clusters);
  }
  const describe = async (name: string): Promise<ManagedCluster[]> => {
    try {
      const { cluster } = await client.send(new DescribeClusterCommand({ name }), call);
      return [
        {
          name,
          token: () => eksToken(name, region, session),
          fullName: cluster?.arn,
          endpoint: cluster?.endpoint,
          neverStarted: !cluster?.endpoint && ["CREATING", "PENDING", "FAILED"].includes(cluster?.status ?? ""),
          authority: async () => cluster?.certificateAuthority?.data,
        },
      ];
    } catch (error) {
      if (isNamed(error, "ResourceNotFoundException")) return [];
      throw error;
    }
  };
  return (await pMap(names, describe, { concurrency: 4 })).flat();
}

/**
 * Creates a bearer token for an EKS cluster, valid for 15 minutes. The token is a presigned GetCallerIdentity request,
 * which the cluster sends to AWS STS to identify the caller.
 */
export async function eksToken(
  cluster: string,
  region: string,
  session: AwsSession,
  at = new Date(Date.now()),
): Promise<string> {
  const { credentials, sha256 } = new STSClient(clientConfig(region, session)).config;
  const hostname = `sts.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`;
  const { query } = await new SignatureV4({ service: "sts", region, credentials, sha256 }).presign(
    {
      method: "GET",
      protocol: "https:",
      hostname,
      path: "/",
      query: { Action: "GetCallerIdentity", Version: "2011-06-15" },
      headers: { host: hostname, "x-k8s-aws-id": cluster },
    },
    { expiresIn: 60, signingDate: at },
  );
  const url = `https://${hostname}/?${new URLSearchParams(query as Record<string, string>)}`;
  return `k8s-aws-v1.${Buffer.from(url).toString("base64url")}`;
}
