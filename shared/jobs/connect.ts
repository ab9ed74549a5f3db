import type { Duty, Scope } from "../config/scopes.ts";
import type { Deployment } from "../deployment.ts";
import type { Timeouts } from "../kubernetes/transport.ts";
import type { ScopeConnections } from "../scope/connections.ts";
import { deployedConnections } from "../scope/deployed.ts";

/** The stack's way is the default here, and is not in its Deployment, so that `web` loads no client of a cluster or a cloud. */
export function connectTo(
  scope: Scope,
  duty: Duty,
  timeouts: Timeouts,
  deployment: Deployment,
): Promise<ScopeConnections> {
  const { config, secrets, connect } = deployment;
  if (connect) return connect(scope, duty, timeouts);
  if (scope.cloud === "any") throw new Error("only pv-auditor serve audits top-level clusters");
  return deployedConnections(scope, { config, secrets, duty, timeouts });
}
