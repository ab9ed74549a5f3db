import { hostname, userInfo } from "node:os";

/** The person at this command line, for receipts and the trail. A container's user may have no name. */
export function identifyUser(): string {
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    return `user ${process.getuid?.()}@${hostname()}`;
  }
}
