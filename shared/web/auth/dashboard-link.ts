import type { Tokens } from "../../actions/tokens.ts";
import type { Config } from "../../config/schema.ts";

export interface LinkRequest {
  /**
   * The name of the person who creates the dashboard link. Whatever is done with the link is recorded under this name.
   */
  by: string;
  approver: boolean;
  expiresAt: number;
}

export interface DashboardLink {
  url: string;
  /** False if the deployment uses OIDC sign-in. The link is then only the dashboard's address, and carries no token. */
  grantsAccess: boolean;
}

export async function dashboardLink(
  { by, approver, expiresAt }: LinkRequest,
  { config, tokens, webUrl }: { config: Config; tokens: Tokens; webUrl: string },
): Promise<DashboardLink> {
  if (config.access?.mode === "oidc") return { url: `${webUrl}/`, grantsAccess: false };
  const grant = { name: `the holder of a link made by ${by}`, approver };
  return { url: `${webUrl}/d/${await tokens.sign("dashboard", grant, expiresAt)}`, grantsAccess: true };
}
