// What the config and the command line both accept as names and addresses.

export const PROJECT_ID = /^([a-z0-9.-]+:)?[a-z][a-z0-9-]{2,28}[a-z0-9]$/;
export const GUID = /^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$/;
export const GROUP_NAME = /^[\w().-]{0,89}[\w()-]$/;

/** The resource group for Azure's safety snapshots. */
export const DEFAULT_SNAPSHOT_GROUP = "pv-auditor-snapshots";

/** Whether what is sent there crosses no network in the clear. */
export const isSafeUrl = ({ protocol, hostname }: URL): boolean =>
  protocol === "https:" || (protocol === "http:" && ["127.0.0.1", "localhost", "[::1]"].includes(hostname));

/** Links and cookies carry approvals, and pages are served from the root. */
export const isPublicUrl = (text: string): boolean =>
  URL.canParse(text) && isSafeUrl(new URL(text)) && new URL(text).href === `${new URL(text).origin}/`;
export const PUBLIC_URL_HINT = "expected an https:// address with no path, or http:// on 127.0.0.1";
