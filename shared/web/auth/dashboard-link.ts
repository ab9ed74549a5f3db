import type { Tokens } from "../../actions/tokens.ts";
import type { Config } from "../../config/schema.ts";

export interface LinkRequest {
  /** The person who asks for the link. */
  by: string;
  approver: boolean;
  expiresAt: number;
}

export interface DashboardLink {
  url: string;
  /** False where people sign in, and the link is only an address. */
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
