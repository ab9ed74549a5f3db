import { dump } from "js-yaml";
import { memberPolicy } from "../infra/roles.ts";
import * as azure from "../shared/providers/azure/provider.ts";
import * as google from "../shared/providers/google/provider.ts";

const PURPOSES = {
  reader: "Lists disks, snapshots and clusters",
  actor: "Also snapshots, deletes, restores and marks disks",
};

/** Builds the AWS IAM policy for `pv-auditor serve`. The Lambda stack builds its own roles from the same statements. */
function inAws(role: string): string {
  const Statement = [
    ...memberPolicy("ReadPolicy"),
    { Sid: "Prices", Effect: "Allow", Action: "pricing:GetProducts", Resource: "*" },
    ...(role === "actor" ? memberPolicy("ActPolicy") : []),
  ];
  const resolved = (_: string, value: Record<string, string>): unknown =>
    value["Fn::Sub"]?.replace(/\$\{AWS::Partition\}/, "aws") ?? value;
  return `${JSON.stringify({ Version: "2012-10-17", Statement }, resolved, 2)}\n`;
}

function azureRole(name: string, description: string, actions: readonly string[]): [string, string] {
  const role = {
    Name: `pv-auditor-${name}`,
    Description: description,
    Actions: actions,
    AssignableScopes: ["/subscriptions/SUBSCRIPTION_ID"],
  };
  return [`infra/azure/${name}.json`, `${JSON.stringify(role, null, 2)}\n`];
}

const READERS_AND_ACTORS = Object.entries(PURPOSES).flatMap(([role, description]): [string, string][] => {
  const granted = ({ TO_READ, TO_ACT }: typeof google | typeof azure): string[] =>
    [...TO_READ, ...(role === "actor" ? TO_ACT : [])].sort();
  const title = `pv-auditor-${role}`;
  return [
    [`infra/aws/${role}.json`, inAws(role)],
    [`infra/google/${role}.yaml`, dump({ title, description, stage: "GA", includedPermissions: granted(google) })],
    azureRole(role, description, granted(azure)),
  ];
});

/**
 * The role definition files for each cloud, by path, in the format that the cloud's CLI accepts. The roles grant the
 * permissions that `pv-auditor doctor` checks.
 */
export const CLOUD_ROLES = [
  ...READERS_AND_ACTORS,
  azureRole(
    "cluster-user",
    "Fetches a cluster's certificate authority. Assign it only on single clusters that use Entra ID",
    azure.TO_CONNECT,
  ),
];
