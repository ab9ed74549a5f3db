import pMap from "p-map";
import type { Kind } from "../objects/kinds.ts";
import type { KubernetesApi } from "./api.ts";

interface Permission {
  verb: string;
  group: string;
  resource: string;
}

const TO_ACT: readonly Permission[] = [
  ...["persistentvolumes", "persistentvolumeclaims"].flatMap((resource) =>
    ["get", "create", "patch", "delete"].map((verb) => ({ verb, group: "", resource })),
  ),
  ...["namespaces", "nodes"].map((resource) => ({ verb: "get", group: "", resource })),
];

/**
 * The RBAC permission that a user or ServiceAccount needs in order to end a PV's quarantine (the waiting period before
 * its data is deleted). pv-auditor's Kubernetes admission policy checks for this permission.
 */
export const TO_END_QUARANTINE: Permission = { verb: "end", group: "pv-auditor", resource: "quarantine" };

/**
 * Lists the required RBAC permissions that the client's credentials lack. Each permission is checked with a
 * SelfSubjectAccessReview, so no real read or write is attempted.
 */
export async function deniedTo(
  api: KubernetesApi,
  kinds: readonly Kind[],
  toAct: boolean,
  also: readonly Permission[] = [],
): Promise<string[]> {
  const needed = [
    ...kinds.map(({ group, plural }) => ({ verb: "list", group, resource: plural })),
    ...(toAct ? TO_ACT : []),
    ...also,
  ];
  const review = async (resourceAttributes: Permission): Promise<string[]> => {
    const { status } = await api.call<{ status?: { allowed?: boolean } }>(
      "POST",
      "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
      {
        apiVersion: "authorization.k8s.io/v1",
        kind: "SelfSubjectAccessReview",
        spec: { resourceAttributes },
      },
    );
    return status?.allowed ? [] : [`${resourceAttributes.verb} ${resourceAttributes.resource}`];
  };
  return (await pMap(needed, review, { concurrency: 4 })).flat();
}

/** Asks the cluster for the caller's user name. Returns "this identity" if that fails, as before Kubernetes 1.28. */
export const whoAmI = (api: KubernetesApi): Promise<string> =>
  api
    .call<{ status: { userInfo: { username: string } } }>("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {
      apiVersion: "authentication.k8s.io/v1",
      kind: "SelfSubjectReview",
    })
    .then(({ status }) => status.userInfo.username)
    .catch(() => "this identity");
