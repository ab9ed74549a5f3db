import { dump } from "js-yaml";
import { memberPolicy } from "../infra/roles.ts";
import * as azure from "../shared/providers/azure/provider.ts";
import * as google from "../shared/providers/google/provider.ts";

const PURPOSES = {
  reader: "Lists disks, snapshots and clusters",
  actor: "Also snapshots, deletes, restores and marks disks",
};

/** For `serve`. The stack makes its own roles, from the same statements. */
function inAws(duty: string): string {
  const Statement = [
    ...memberPolicy("ReadPolicy"),
    { Sid: "Prices", Effect: "Allow", Action: "pricing:GetProducts", Resource: "*" },
    ...(duty === "actor" ? memberPolicy("ActPolicy") : []),
  ];
  const resolved = (_: string, value: Record<string, string>): unknown =>
    value["Fn::Sub"]?.replace(/\$\{AWS::Partition\}/, "aws") ?? value;
  return `${JSON.stringify({ Version: "2012-10-17", Statement }, resolved, 2)}\n`;
}

/** By path, each cloud's roles, as its own command line takes them. They hold what `doctor` tests. */
export const CLOUD_ROLES = Object.entries(PURPOSES).flatMap(([duty, description]): [string, string][] => {
  const granted = ({ TO_READ, TO_ACT }: typeof google | typeof azure): string[] =>
    [...TO_READ, ...(duty === "actor" ? TO_ACT : [])].sort();
  const title = `pv-auditor-${duty}`;
  const inAzure = {
    Name: title,
    Description: description,
    Actions: granted(azure),
    AssignableScopes: ["/subscriptions/SUBSCRIPTION_ID"],
  };
  return [
    [`infra/aws/${duty}.json`, inAws(duty)],
    [`infra/google/${duty}.yaml`, dump({ title, description, stage: "GA", includedPermissions: granted(google) })],
    [`infra/azure/${duty}.json`, `${JSON.stringify(inAzure, null, 2)}\n`],
  ];
});
