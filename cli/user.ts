import { hostname, userInfo } from "node:os";

/** Names the user, for receipts and for the record of who did what. In a container, the user may have only a uid. */
export function identifyUser(): string {
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    return `user ${process.getuid?.()}@${hostname()}`;
  }
}
