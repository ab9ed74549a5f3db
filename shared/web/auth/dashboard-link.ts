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
  /** Whether the link carries an access token. With OIDC sign-in, the link is just the dashboard's address. */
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
